"""A run of `densecap caption` over one video or many, in which no video's failure stops another."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from densecap_hf.annotations import check_spans, read_segments, video_key
from densecap_hf.cli.console import quieten_libraries, report
from densecap_hf.cli.destination import Destination, choose_format
from densecap_hf.cli.journal import Journal
from densecap_hf.cli.processes import Processes
from densecap_hf.errors import InputError, VideoError
from densecap_hf.events import Span
from densecap_hf.media import find_videos, is_url, probe
from densecap_hf.segments import VideoFeatures
from densecap_hf.writers import CaptionedVideo
from densecap_hf.writers.captioned import file_name
from densecap_hf.writers.text import printable

if TYPE_CHECKING:
    from densecap_hf.pipeline import DenseCaptionPipeline


class Batch:
    """Building one checks all that can be checked without the model."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.sources = _without_repeats(find_videos(args.videos))
        if not self.sources:
            raise InputError(f"{', '.join(args.videos)}: no video files there")
        format_name = choose_format(args.format, args.output)
        if args.segments and (args.top_k or args.select != "story"):
            raise InputError("--segments captions every given span, so it takes no --select or --top-k")
        if args.segments or format_name == "activitynet":
            _refuse_shared_ids(self.sources)
        segments = read_segments(args.segments) if args.segments else {}
        self.segments = {video_key(video_id): spans for video_id, spans in segments.items()}
        self.destination = Destination(args.output, format_name, self.sources, args.videos)
        self.destination.refuse_overwriting(
            [*self.sources, *_files_of(args.segments), *_files_of(args.model)]
        )
        self.journal = Journal(self.destination.journal_folder)
        self.processes = Processes(args.device)
        self.finished: dict[str, CaptionedVideo] = {}

    def run(self) -> int:
        """Returns the exit status."""
        try:
            if usable := self._usable(self.processes.share(self.sources)):
                self.destination.prepare()
                self._caption_all(usable)
        except KeyboardInterrupt:
            if self.finished and self.processes.count == 1:
                self._write(self.finished)
                if self.journal.folder:
                    report(f"{self._tally(self.finished)}; the same command resumes")
            raise
        finished = self.processes.merge(self.finished)
        if not self.processes.is_main:
            return 0  # The launcher would answer a failure by killing the main process before it has written.
        self._write(finished)
        if len(finished) == len(self.sources):
            self.journal.clear()
            return 0
        if len(self.sources) > 1:
            report(self._tally(finished))
        return 1

    def _usable(self, sources: list[str]) -> list[str]:
        """Loading the model takes seconds, so first drop what is missing, and see that one file opens."""
        usable: list[str] = []
        for source in sources:
            with _reporting_failure():
                if not is_url(source) and not (usable and os.path.isfile(source)):  # noqa: PTH113
                    probe(source)
                self._spans(source)
                usable.append(source)
        return usable

    def _caption_all(self, sources: list[str]) -> None:
        from densecap_hf.pipeline import load_pipeline

        quieten_libraries()
        captioner = load_pipeline(self.args.model, self.processes.device)
        entries = self.journal.entries(captioner, {source: self._options(source) for source in sources})
        remaining = []
        for source in sources:
            if video := self.journal.read(entries.get(source), source):
                with _reporting_failure():
                    self._finish(video)
            else:
                remaining.append(source)
        if self.finished:
            report(f"resuming, with {len(self.finished)} of {len(sources)} videos already captioned")
        for source, features in self._extract(captioner, remaining):
            with _reporting_failure():
                if isinstance(features, VideoError):
                    raise features
                events = captioner(features, **self._options(source, features.duration))
                video = CaptionedVideo(source, features.duration, events)
                self.journal.write(entries.get(source), video)
                self._finish(video)

    def _extract(
        self, captioner: DenseCaptionPipeline, sources: list[str]
    ) -> Iterator[tuple[str, VideoFeatures | VideoError]]:
        """Each video's features, under a bar of videos and one of seconds."""
        hidden = not (self.processes.is_main and sys.stderr.isatty())
        videos = tqdm(sources, unit="video", leave=False, disable=hidden or len(sources) == 1)
        with videos, tqdm(unit="s", leave=False, disable=hidden) as seconds:

            def progress(done: float, total: float | None) -> None:
                seconds.total = round(max(done, total)) if total else None
                seconds.update(round(done) - seconds.n)

            stream = captioner.extractor.stream(sources, progress=progress)
            for source in videos:
                seconds.set_description(printable(str(file_name(source)))[-40:], refresh=False)
                seconds.reset()
                features = next(stream)
                seconds.clear()
                yield source, features

    def _options(self, source: str, duration: float | None = None) -> dict[str, Any]:
        return {
            "select": self.args.select,
            "top_k": self.args.top_k,
            "segments": self._spans(source, duration),
        }

    def _spans(self, source: str, duration: float | None = None) -> list[Span] | None:
        if not self.args.segments:
            return None
        if (spans := self.segments.get(_id(source))) is None:
            raise InputError(f"{source}: {self.args.segments} has no video {file_name(source).stem!r}")
        return check_spans(spans, duration, source=f"{source}: in {self.args.segments}")

    def _finish(self, video: CaptionedVideo) -> None:
        if self._writes_each:
            self.destination.write([video])
        self.finished[video.source] = video

    def _write(self, finished: dict[str, CaptionedVideo]) -> None:
        if finished and not self._writes_each:
            self.destination.write([finished[source] for source in self.sources if source in finished])

    @property
    def _writes_each(self) -> bool:
        return self.destination.is_folder or (self.destination.is_running_text and self.processes.count == 1)

    def _tally(self, finished: dict[str, CaptionedVideo]) -> str:
        return f"captioned {len(finished)} of {len(self.sources)} videos"


@contextmanager
def _reporting_failure() -> Iterator[None]:
    try:
        yield
    except (VideoError, InputError) as error:
        report(error)


def _id(source: str) -> str:
    return video_key(file_name(source).stem)


def _without_repeats(sources: list[str]) -> list[str]:
    """A file named twice, or named and also inside a named folder, counts once."""
    first: dict[object, str] = {}
    for source in sources:
        first.setdefault(source if is_url(source) else Path(source).absolute(), source)
    return list(first.values())


def _refuse_shared_ids(sources: list[str]) -> None:
    first: dict[str, str] = {}
    for source in sources:
        if (twin := first.setdefault(_id(source), source)) != source:
            raise InputError(f"{twin} and {source} have the same id, as an id is the file's stem; rename one")


def _files_of(path: str | None) -> list[str]:
    """A file, or the files of a checkpoint folder that loading reads."""
    if path is None:
        return []
    return [
        path,
        *(
            str(file)
            for name in ("*config.json", "tokenizer*", "*.safetensors")
            for file in Path(path).glob(name)
        ),
    ]
