"""One visitor's video: read once, then captioned in as many ways as they like."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from densecap_hf.annotations import check_spans
from densecap_hf.demo.limits import Limits, in_words
from densecap_hf.errors import InputError, VideoError
from densecap_hf.events import Event, Progress
from densecap_hf.media import probe, write_preview
from densecap_hf.pipeline import DenseCaptionPipeline
from densecap_hf.segments import VideoFeatures
from densecap_hf.writers import CaptionedVideo

OWN_SPANS = "spans"


@dataclass
class Visit:
    """`playable` is `source` itself, or a copy that browsers play."""

    captioner: DenseCaptionPipeline
    source: Path
    playable: Path
    features: VideoFeatures
    events: dict[str, list[Event]] = field(default_factory=lambda: {OWN_SPANS: []})

    @classmethod
    def open(
        cls, captioner: DenseCaptionPipeline, source: Path, folder: Path, limits: Limits, progress: Progress
    ) -> Visit:
        """Read a local file. A preview, if it needs one, goes in `folder`."""

        def within_limit(seconds: float, stated: float | None) -> None:
            # A recording states no length, and another file may state a false one.
            if max(seconds, stated or 0) > limits.max_seconds:
                raise VideoError(f"{source}: longer than this demo's limit of {in_words(limits.max_seconds)}")
            progress(seconds, stated)

        info = probe(str(source))
        within_limit(0, info.duration)
        features = captioner.extractor.extract(str(source), progress=within_limit)
        within_limit(features.duration, features.duration)
        playable = source
        if not info.browser_playable or info.duration is None:  # Players can't seek without a length.
            playable = Path(tempfile.mkdtemp(dir=folder)) / "preview.mp4"
            write_preview(str(source), playable)
        return cls(captioner, source, playable, features)

    def view(self, name: str) -> CaptionedVideo:
        """The events of a selection, or of the visitor's own spans."""
        if name not in self.events:
            self.events[name] = self.captioner(self.features, select=name)
        return CaptionedVideo(str(self.source), self.features.duration, self.events[name])

    def add_span(self, start: float, end: float, limits: Limits) -> None:
        if not start < end:
            raise InputError("The span must end after it starts.")
        spans = check_spans([(start, end)], self.features.duration)
        [event] = self.captioner(self.features, segments=spans)
        others = [known for known in self.events[OWN_SPANS] if known != event]
        self.events[OWN_SPANS] = [*others, event][-limits.max_spans :]
