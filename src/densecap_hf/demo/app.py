"""The page's layout, and what each control does."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from densecap_hf.demo import views
from densecap_hf.demo.limits import Limits, in_words
from densecap_hf.demo.local_only import LocalBlocks
from densecap_hf.demo.visit import OWN_SPANS, Visit
from densecap_hf.errors import DenseCapError, InputError
from densecap_hf.pipeline import DenseCaptionPipeline
from densecap_hf.writers.page import event_list

TITLE = "Dense video captioning"
VIEWS = [("Story", "story"), ("Ranked", "ranked"), ("Your own span", OWN_SPANS)]
HINTS = {
    "story": "In time order, without overlaps. Click an event to play it.",
    "ranked": "The best-scoring events first. They may overlap.",
    OWN_SPANS: "Choose a start and an end, and the model describes what lies between.",
}
ON_EXAMPLE = """element.addEventListener("click", ({target}) => {
  const button = target.closest("[data-example]");
  if (button) trigger("select", {index: 0, value: button.dataset.example});
});"""
ON_TIMELINE = 'watch("value", () => window.showSubtitles());'

Updates = dict[Any, Any]

_html = partial(gr.HTML, js_on_load=None, apply_default_css=False)


class Demo:
    """`blocks` is the Gradio app. All that belongs to a visitor is in the `Visit` of their session."""

    def __init__(
        self, captioner: DenseCaptionPipeline, folder: Path, examples: Mapping[str, Path], limits: Limits
    ) -> None:
        self.captioner, self.folder, self.examples, self.limits = captioner, folder, examples, limits
        with LocalBlocks(title=TITLE, analytics_enabled=False) as self.blocks:
            _html(
                f"<h1>{TITLE}</h1><p>Find the events in a video, and get a sentence for each.</p>",
                elem_id="title",
            )
            self.visit = gr.State(time_to_live=limits.keep_seconds)
            self._lay_out_inputs()
            self._lay_out_results()
            self._connect()
        self.blocks.queue(max_size=limits.max_waiting, api_open=False)

    def _lay_out_inputs(self) -> None:
        limits = self.limits
        with gr.Row(elem_id="inputs"):
            with gr.Column(scale=3), gr.Tabs():
                # With these settings neither component hands a file to a system ffmpeg.
                with gr.Tab("Upload"):
                    self.upload = gr.File(show_label=False, height=116, elem_id="upload")
                with gr.Tab("Record"):
                    self.camera = gr.Video(
                        sources=["webcam"],
                        include_audio=True,
                        webcam_options=gr.WebcamOptions(mirror=False),
                        show_label=False,
                        height=300,
                        elem_id="camera",
                    )
            with gr.Column(scale=2), gr.Tabs(), gr.Tab("Examples"):
                self.example = _html(views.example_buttons(self.examples), js_on_load=ON_EXAMPLE)
        terms = (
            f"Up to {limits.max_megabytes} MB and {in_words(limits.max_seconds)}. "
            f"Only you see your video, and it is deleted after {in_words(limits.keep_seconds)}."
        )
        _html(views.notice(terms, "note"))
        self.status = _html(elem_id="status")

    def _lay_out_results(self) -> None:
        with gr.Row(visible=False, elem_id="results") as self.results:
            with gr.Column(scale=3, elem_id="watch"):
                self.player = _html(js_on_load=ON_TIMELINE)
                self.timeline = _html(js_on_load=ON_TIMELINE)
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

    def _connect(self) -> None:
        shown = [self.status, self.timeline, self.hint, self.span, self.events, self.downloads]
        outputs = [*shown, self.visit, self.results, self.player, self.chart, self.view, self.start, self.end]
        # One video is read at a time. Changes of view queue apart, so that they don't wait behind one.
        reading = {"concurrency_id": "reading", "show_progress_on": self.status, "trigger_mode": "multiple"}
        quick = {"concurrency_id": "quick", "show_progress": "hidden", "trigger_mode": "always_last"}
        for trigger, handler, inputs in [
            (self.upload.upload, self._open, [self.upload]),
            (self.camera.stop_recording, self._open, [self.camera]),
            (self.example.select, self._open_example, []),
        ]:
            trigger(handler, inputs, outputs, api_visibility="undocumented", **reading)
        self.view.input(self._switch, [self.visit, self.view], shown, api_visibility="private", **quick)
        self.add.click(
            self._add, [self.visit, self.start, self.end], shown, api_visibility="private", **quick
        )

    def _open_example(self, chosen: gr.SelectData, progress: gr.Progress = gr.Progress()) -> Updates:  # noqa: B008
        return self._open(self.examples.get(chosen.value), progress)

    def _open(self, file: str | Path | None, progress: gr.Progress = gr.Progress()) -> Updates:  # noqa: B008
        def report(seconds: float, length: float | None) -> None:
            progress(min(seconds / length, 1) if length else None, desc="Watching the video")

        updates: Updates = {self.visit: None, self.results: gr.update(visible=False), self.player: ""}
        with self._explaining(updates, file):
            if file is None:
                raise InputError("No video arrived. Please try again.")
            visit = Visit.open(self.captioner, Path(file), self.folder, self.limits, report)
            progress(1, desc="Writing the captions")
            duration = visit.features.duration
            last = round(duration, 1)
            updates |= self._shown(visit, "story") | {
                self.visit: visit,
                self.results: gr.update(visible=True),
                self.player: views.player(visit.playable),
                self.chart: views.score_chart(*self.captioner.proposal_scores(visit.features), duration),
                self.view: "story",
                self.start: gr.update(value=0, maximum=max(last, 0.1)),
                self.end: gr.update(value=last, maximum=max(last, 0.1)),
            }
        return updates

    def _switch(self, visit: Visit | None, view: str) -> Updates:
        updates: Updates = {}
        with self._explaining(updates, visit and visit.source):
            updates |= self._shown(self._still_here(visit), view)
        return updates

    def _add(self, visit: Visit | None, start: float, end: float) -> Updates:
        updates: Updates = {}
        with self._explaining(updates, visit and visit.source):
            visit = self._still_here(visit)
            visit.add_span(start, end, self.limits)
            updates |= self._shown(visit, OWN_SPANS)
        return updates

    def _shown(self, visit: Visit, view: str) -> Updates:
        video = visit.view(view)
        found = video.events or view == OWN_SPANS
        return {
            self.status: "",
            self.timeline: views.timeline_with_subtitles(video),
            self.hint: views.notice(HINTS[view] if found else "No events were found in this video."),
            self.span: gr.update(visible=view == OWN_SPANS),
            self.events: event_list(video),
            self.downloads: views.downloads(video) if video.events else "",
        }

    def _still_here(self, visit: Visit | None) -> Visit:
        if visit is None or not visit.source.exists():
            raise InputError(
                f"Videos are deleted after {in_words(self.limits.keep_seconds)}. Upload it again."
            )
        return visit

    @contextmanager
    def _explaining(self, updates: Updates, file: str | Path | None) -> Iterator[None]:
        """Show what the visitor can mend, naming the file as they know it."""
        try:
            yield
        except DenseCapError as error:
            message = str(error).replace(str(file), Path(file).name) if file else str(error)
            updates[self.status] = views.notice(message, "alert")
