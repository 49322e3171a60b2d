"""What each of the page's controls does."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr

from densecap_hf.demo import views
from densecap_hf.demo.layout import TITLE, Page
from densecap_hf.demo.limits import Limits, in_words
from densecap_hf.demo.local_only import LocalBlocks
from densecap_hf.demo.visit import OWN_SPANS, Visit
from densecap_hf.errors import DenseCapError, InputError
from densecap_hf.pipeline import DenseCaptionPipeline
from densecap_hf.writers.page import event_list

HINTS = {
    "story": "In time order. Click an event to play it.",
    "ranked": "The best-scoring events first. They may overlap.",
    OWN_SPANS: "Choose the part of the video to describe.",
}
NO_CAMERA = "No camera could be opened. Allow this page to use one, or upload a video."
# Gradio replaces this default with the bar of the request at hand.
PROGRESS = gr.Progress()

Updates = dict[Any, Any]


class Demo:
    """`blocks` is the Gradio app. All that belongs to a visitor is in the `Visit` of their session."""

    def __init__(
        self, captioner: DenseCaptionPipeline, uploads: Path, examples: Mapping[str, Path], limits: Limits
    ) -> None:
        self.captioner, self.uploads, self.examples, self.limits = captioner, uploads, examples, limits
        with LocalBlocks(title=TITLE, analytics_enabled=False) as self.blocks:
            self.page = Page(examples, limits)
            self._connect(self.page)
        self.blocks.queue(max_size=limits.max_waiting, api_open=False)

    def _connect(self, page: Page) -> None:
        shown = [page.status, page.timeline, page.hint, page.span, page.events, page.downloads]
        fresh = [
            page.visit,
            page.upload,
            page.results,
            page.player,
            page.chart,
            page.view,
            page.start,
            page.end,
        ]
        # One video is read at a time. The rest queues apart, so that it doesn't wait behind one.
        slow = {"concurrency_id": "reading", "show_progress_on": page.status, "trigger_mode": "multiple"}
        quick = {"concurrency_id": "quick", "show_progress": "hidden", "trigger_mode": "always_last"}
        for trigger, handler, inputs, outputs, options in [
            (page.upload.upload, self._open_upload, [page.upload], shown + fresh, slow),
            (page.recorder.recorded, self._open_recording, [], shown + fresh, slow),
            (page.examples.chosen, self._open_example, [], shown + fresh, slow),
            (page.terms.too_large, self._refuse_size, [], page.status, quick),
            (page.recorder.no_camera, lambda: views.notice(NO_CAMERA, "alert"), [], page.status, quick),
            (page.view.input, self._switch, [page.visit, page.view], shown, quick),
            (page.add.click, self._add, [page.visit, page.start, page.end], shown, quick),
        ]:
            trigger(handler, inputs, outputs, api_visibility="undocumented", **options)

    def _refuse_size(self, file: gr.EventData) -> str:
        limit = f"{self.limits.max_megabytes} MB"
        return views.notice(f"{file.name}: larger than this demo's limit of {limit}", "alert")

    def _open_upload(self, file: str | None, progress: gr.Progress = PROGRESS) -> Updates:
        path = Path(file or "").resolve()
        return self._open(path if file and path.is_relative_to(self.uploads) else None, progress)

    def _open_recording(self, file: gr.EventData, progress: gr.Progress = PROGRESS) -> Updates:
        return self._open_upload(file.path, progress)

    def _open_example(self, chosen: gr.EventData, progress: gr.Progress = PROGRESS) -> Updates:
        return self._open(self.examples.get(chosen.title), progress)

    def _open(self, file: Path | None, progress: gr.Progress) -> Updates:
        def report(seconds: float, length: float | None) -> None:
            progress(min(seconds / length, 1) if length else None, desc="Watching the video")

        page = self.page
        updates = {
            page.visit: None,
            page.upload: None,
            page.results: gr.update(visible=False),
            page.player: "",
        }
        with self._explaining(updates, file):
            if file is None:
                raise InputError("No video arrived. Please try again.")
            visit = Visit.open(self.captioner, file, self.uploads, self.limits, report)
            progress(1, desc="Writing the captions")
            duration = visit.features.duration
            last = max(round(duration, 1), 0.1)
            updates |= self._shown(visit, "story") | {
                page.visit: visit,
                page.results: gr.update(visible=True),
                page.player: views.player(visit.playable, file.name),
                page.chart: views.score_chart(*self.captioner.proposal_scores(visit.features), duration),
                page.view: "story",
                page.start: gr.update(value=0, maximum=last),
                page.end: gr.update(value=last, maximum=last),
            }
        return updates

    def _switch(self, visit: Visit | None, view: str) -> Updates:
        updates: Updates = {}
        with self._explaining(updates, visit.source if visit else None):
            updates |= self._shown(self._still_here(visit), view)
        return updates

    def _add(self, visit: Visit | None, start: float, end: float) -> Updates:
        updates: Updates = {}
        with self._explaining(updates, visit.source if visit else None):
            visit = self._still_here(visit)
            visit.add_span(start, end, self.limits)
            updates |= self._shown(visit, OWN_SPANS)
        return updates

    def _shown(self, visit: Visit, view: str) -> Updates:
        page, video = self.page, visit.view(view)
        return {
            page.status: "",
            page.timeline: views.timeline_with_subtitles(video),
            page.hint: views.notice(HINTS[view]),
            page.span: gr.update(visible=view == OWN_SPANS),
            page.events: event_list(video),
            page.downloads: views.downloads(video) if video.events else "",
        }

    def _still_here(self, visit: Visit | None) -> Visit:
        if visit is None or not visit.source.exists():
            raise InputError(
                f"Videos are deleted after {in_words(self.limits.keep_seconds)}. Upload it again."
            )
        return visit

    @contextmanager
    def _explaining(self, updates: Updates, file: Path | None) -> Iterator[None]:
        """Show what the visitor can mend, naming the file as they know it."""
        try:
            yield
        except DenseCapError as error:
            message = str(error).replace(str(file), file.name) if file else str(error)
            updates[self.page.status] = views.notice(message, "alert")
