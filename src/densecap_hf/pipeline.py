"""`pipeline("dense-video-captioning")`."""

import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from functools import cached_property
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoTokenizer, Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from densecap_hf.annotations import MAX_SPANS, check_spans
from densecap_hf.configuration import CAPTIONERS
from densecap_hf.errors import BatchError, CheckpointError, DenseCapError, InputError, VideoError
from densecap_hf.events import Event, Progress, Span
from densecap_hf.features import FeatureExtractor
from densecap_hf.hub import Publishable
from densecap_hf.models import DenseCaptionModel
from densecap_hf.narration import Narrator
from densecap_hf.segments import VideoFeatures
from densecap_hf.selection import shorten_story

TASK = "dense-video-captioning"
DEFAULT_CHECKPOINT = Path(__file__).resolve().parent / "checkpoint"

Video = str | os.PathLike[str] | VideoFeatures


class DenseCaptionPipeline(Publishable, Pipeline):
    """Finds the events in a video and writes a sentence for each."""

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        words, expected = len(self.tokenizer), self.model.config.vanilla_config.vocab_size
        if words != expected:
            raise CheckpointError(
                f"{self.model.name_or_path}: the tokenizer has {words} words and the model {expected}"
            )
        self.model.eval()

    @cached_property
    def extractor(self) -> FeatureExtractor:
        """Gives `VideoFeatures`, which the pipeline takes in place of a video, as often as you like."""
        return FeatureExtractor(self.model.config.feature_settings, self.device)

    def __call__(self, inputs: Video | Iterable[Video], **options: Any) -> Any:
        """A video's events; a list of those for a list of videos; an iterator of them for a generator.

        Args:
            inputs: Paths, http(s) URLs or `VideoFeatures`.
            select: "story" (default), in time order without overlaps, or "ranked", the best scores first.
            top_k: Keep at most this many events. The default is 10 for "ranked", and all for "story".
            segments: Caption these `(start, end)` spans, in this order, instead of finding events.
            captioners: The ensemble's members, from "vanilla", "attention" and "topic".
            progress: Called with the seconds of video read so far, and its length if known.

        Raises:
            BatchError: Some of a list's videos failed. It holds the others' results.
        """
        reading, captioning, _ = self._sanitize_parameters(**options)
        reading, captioning = self._preprocess_params | reading, self._forward_params | captioning
        if isinstance(inputs, str | bytes) or not isinstance(inputs, Iterable):
            return self.run_single(_checked(inputs), reading, captioning, {})
        outcomes = self._stream(inputs, reading.get("progress"), captioning)
        return _all_or_error(list(outcomes)) if isinstance(inputs, Sized) else map(_raised, outcomes)

    def _sanitize_parameters(
        self,
        select: str | None = None,
        top_k: int | None = None,
        segments: Iterable[Any] | None = None,
        captioners: Sequence[str] | None = None,
        progress: Progress | None = None,
        batch_size: int | None = None,  # Every pipeline takes these two. Here the extractor batches frames.
        num_workers: int | None = None,
        local_files_only: bool | None = None,  # `pipeline()` hands it on after loading.
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if select not in (None, "story", "ranked"):
            raise InputError(f"select is 'story' or 'ranked', not {select!r}")
        if top_k is not None and not (isinstance(top_k, int | np.integer) and 0 < top_k <= MAX_SPANS):
            raise InputError(f"top_k is a whole number from 1 to {MAX_SPANS:,}, not {top_k!r}")
        if captioners is not None and not (captioners and set(captioners) <= set(CAPTIONERS)):
            raise InputError(f"captioners is a list of some of {', '.join(CAPTIONERS)}, not {captioners!r}")
        if segments is not None:
            if top_k or select == "ranked":
                raise InputError("segments captions every given span, so it takes no select or top_k")
            segments = check_spans(segments)
        options = {"select": select, "top_k": top_k, "segments": segments, "captioners": captioners}
        given = {name: value for name, value in options.items() if value is not None}
        return {"progress": progress} if progress else {}, given, {}

    def preprocess(self, video: Video, progress: Progress | None = None) -> tuple[str, VideoFeatures]:
        features = video if isinstance(video, VideoFeatures) else self.extractor.extract(video, progress)
        return _name(video), features

    def _forward(
        self,
        named: tuple[str, VideoFeatures],
        select: str = "story",
        top_k: int | None = None,
        segments: list[Span] | None = None,
        captioners: Sequence[str] = CAPTIONERS,
    ) -> list[Event]:
        name, video = named
        narrator = self._narrator(video, captioners)
        if segments is not None:
            return narrator.given(check_spans(segments, video.duration, source=f"{name}: segments"))
        if select == "ranked":
            return narrator.ranked(top_k or 10)
        return shorten_story(narrator.story(), top_k) if top_k else narrator.story()

    def postprocess(self, events: list[Event]) -> list[Event]:
        return events

    @torch.no_grad()
    def proposal_scores(self, video: VideoFeatures) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """Every candidate's span in seconds, `(n, 2)`, and the ranker's score for it, `(n,)`."""
        windows, scores = self._narrator(video).candidates()
        return video.edges[windows], scores

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        # The inherited method would write this machine's path to the default checkpoint into the config.
        self.model.save_pretrained(save_directory, **kwargs)
        self.tokenizer.save_pretrained(save_directory)

    def _narrator(self, video: VideoFeatures, captioners: Sequence[str] = CAPTIONERS) -> Narrator:
        if (found := video.features.shape[-1]) != (expected := self.model.config.feature_settings.dim):
            raise InputError(f"the features have {found} dimensions, and this checkpoint reads {expected}")
        return Narrator(self.model, self.tokenizer, video, captioners)

    def _stream(
        self, videos: Iterable[Video], progress: Progress | None, options: dict[str, Any]
    ) -> Iterator[list[Event] | DenseCapError]:
        """All files go through one stream, so that the next is decoded while this one is captioned."""
        videos, ahead = tee(map(_checked, videos))
        files = self.extractor.stream(
            (file for file in ahead if not isinstance(file, VideoFeatures)), progress
        )
        for video in videos:
            features = video if isinstance(video, VideoFeatures) else next(files)
            try:
                yield self.forward((_name(video), _raised(features)), **options)
            except (VideoError, InputError) as error:
                yield error


PIPELINE_REGISTRY.register_pipeline(
    TASK,
    pipeline_class=DenseCaptionPipeline,
    pt_model=DenseCaptionModel,
    default={"model": (str(DEFAULT_CHECKPOINT), None)},
    type="video",
)


def load_pipeline(model: str | os.PathLike[str] | None = None, device: Any = None) -> DenseCaptionPipeline:
    """What `transformers.pipeline` gives for the task, with every failure to load as a one-line error."""
    name = str(model or DEFAULT_CHECKPOINT)
    try:
        loaded, tokenizer = DenseCaptionModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    except DenseCapError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise CheckpointError(f"{name}: can't load the checkpoint: {_first_line(error)}") from error
    try:
        return DenseCaptionPipeline(loaded, tokenizer, task=TASK, device=device)
    except (RuntimeError, AssertionError) as error:  # Torch asserts when it was built without the device.
        raise InputError(f"can't use the device {device!r}: {_first_line(error)}") from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _checked(video: Any) -> Video:
    if not isinstance(video, str | os.PathLike | VideoFeatures):
        raise InputError(f"a video is a path, a URL or VideoFeatures, not {type(video).__name__}")
    return video


def _name(video: Video) -> str:
    return "the video" if isinstance(video, VideoFeatures) else os.fspath(video)


def _raised(outcome: Any) -> Any:
    if isinstance(outcome, DenseCapError):
        raise outcome
    return outcome


def _all_or_error(outcomes: list[Any]) -> list[list[Event]]:
    if errors := [outcome for outcome in outcomes if isinstance(outcome, DenseCapError)]:
        raise BatchError(f"{errors[0]} ({len(errors)} of {len(outcomes)} videos failed)", outcomes)
    return outcomes
