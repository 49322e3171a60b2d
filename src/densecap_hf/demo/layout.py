"""The page's components, and where they stand."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import gradio as gr

from densecap_hf.demo import views
from densecap_hf.demo.limits import Limits, in_words
from densecap_hf.demo.visit import OWN_SPANS

TITLE = "Dense video captioning"
VIEWS = [("Story", "story"), ("Ranked", "ranked"), ("Your own span", OWN_SPANS)]
RECORDER = "<video autoplay muted playsinline hidden></video><button>Start recording</button>"
ON_EXAMPLE = """element.addEventListener("click", ({target}) => {
  const button = target.closest("[data-example]");
  if (button) trigger("chosen", {title: button.dataset.example});
});"""
ON_STATUS = 'watch("value", () => element.querySelector("p")?.scrollIntoView({block: "nearest"}));'
ON_RESULT = 'watch("value", () => window.showSubtitles());'

_html = partial(gr.HTML, js_on_load=None, apply_default_css=False)


def asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


class Page:
    """Build it inside a `gr.Blocks`. It has no `gr.Video`, which would hand files to the system's ffmpeg."""

    def __init__(self, examples: Mapping[str, Path], limits: Limits) -> None:
        _html(
            f"<h1>{TITLE}</h1><p>Find the events in a video, and get a sentence for each.</p>",
            elem_id="title",
        )
        self.visit = gr.State(time_to_live=limits.keep_seconds)
        with gr.Row(elem_id="inputs"):
            with gr.Column(scale=3), gr.Tabs():
                with gr.Tab("Upload"):
                    self.upload = gr.File(show_label=False, height=116, elem_id="upload")
                with gr.Tab("Record"):
                    self.recorder = _html(
                        RECORDER,
                        js_on_load=asset("recorder.js"),
                        elem_id="recorder",
                        max_seconds=limits.max_seconds,
                    )
            with gr.Column(scale=2), gr.Tabs(), gr.Tab("Examples"):
                self.examples = _html(views.example_buttons(examples), js_on_load=ON_EXAMPLE)
        terms = (
            f"Up to {limits.max_megabytes} MB and {in_words(limits.max_seconds)}. "
            f"No other visitor sees your video, and it is deleted after {in_words(limits.keep_seconds)}."
        )
        self.terms = _html(
            views.notice(terms, "note"),
            js_on_load=asset("size_limit.js"),
            max_bytes=limits.max_megabytes * 2**20,
        )
        self.status = _html(js_on_load=ON_STATUS, elem_id="status")

        with gr.Row(visible=False, elem_id="results") as self.results:
            with gr.Column(scale=3, elem_id="watch"):
                self.player = _html(js_on_load=ON_RESULT)
                self.timeline = _html(js_on_load=ON_RESULT)
                self.chart = _html()
            with gr.Column(scale=2, elem_id="read"):
                self.view = gr.Radio(VIEWS, value="story", label="View", container=False, elem_id="view")
                self.hint = _html()
                with gr.Group(visible=False) as self.span:
                    self.start = gr.Slider(0, 1, step=0.1, label="Start (s)", buttons=[])
                    self.end = gr.Slider(0, 1, step=0.1, label="End (s)", buttons=[])
                    self.add = gr.Button("Caption this span", variant="primary")
                self.events = _html(elem_id="events")
                self.downloads = _html()
