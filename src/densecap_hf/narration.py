"""From one video's features to its events: the steps of the method after the backbones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from densecap_hf import selection
from densecap_hf.configuration import CAPTIONERS
from densecap_hf.decoding import Rules
from densecap_hf.events import Event, Span
from densecap_hf.models import DenseCaptionModel
from densecap_hf.models.pooling import mean_inside
from densecap_hf.proposals import sliding_windows
from densecap_hf.repeats import tell_apart
from densecap_hf.segments import VideoFeatures, to_segments
from densecap_hf.tokenization import to_sentence

BLANK_CAPTION = "The screen is blank."
_BLANK_SCORE = 0.001
"""Low, so that a blank stretch never takes a real event's place among the best."""


@dataclass
class Narrator:
    model: DenseCaptionModel
    tokenizer: PreTrainedTokenizerBase
    video: VideoFeatures
    captioners: Sequence[str] = CAPTIONERS

    def candidates(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Every window, as a range of segments, and its s_p."""
        windows = sliding_windows(len(self.video.features), self.model.config.window_proportions)
        return windows, self._rank(self.video.features, windows)

    def ranked(self, top_k: int) -> list[Event]:
        windows, scores = self.candidates()
        kept = selection.shortlist(scores, self.model.config.proposal_threshold, top_k)
        events = self._describe(slice(None), windows[kept], self.video.edges[windows[kept]], scores[kept])
        return selection.best_events(events, top_k)

    def given(self, spans: Sequence[Span]) -> list[Event]:
        ranges = to_segments(spans, len(self.video.features), self.model.config.segment_seconds)
        return self._describe(slice(None), ranges, np.array(spans), self._rank(self.video.features, ranges))

    def story(self) -> list[Event]:
        config, video = self.model.config, self.video
        features = self.model.normalize(self._tensor(video.features)).float().cpu().numpy()
        features /= features.shape[1] ** 0.5
        longest = max(2, int(config.chapter_seconds / config.segment_seconds))
        events = []
        for start, end in selection.chapters(features, video.blank, longest):
            chapter, ranges = slice(start, end), selection.every_range(end - start)
            scores = self._rank(video.features[chapter], ranges)
            cost = config.event_cost + config.event_cost_per_second * (video.edges[end] - video.edges[start])
            kept = selection.partition(features[chapter], scores, cost)
            times = video.edges[start + ranges[kept]]
            events += self._describe(chapter, ranges[kept], times, scores[kept], in_turn=True)
        return selection.join_repeats(events)

    @cached_property
    def _rules(self) -> Rules:
        return self.model.rules(self.tokenizer)

    def _rank(self, features: NDArray[np.float32], ranges: NDArray[np.int64]) -> NDArray[np.float32]:
        return self.model(*self._batch(features, ranges)).scores.cpu().numpy()

    def _describe(
        self,
        chapter: slice,
        ranges: NDArray[np.int64],
        times: NDArray[np.float64],
        scores: NDArray[np.float32],
        in_turn: bool = False,
    ) -> list[Event]:
        """Caption ranges of a chapter. The captioners see no blank segment: they'd invent a scene.

        `in_turn` says that the ranges follow one another, and will be read together.
        """
        visible = ~self.video.blank[chapter]
        ranges = np.pad(visible.cumsum(), (1, 0))[ranges]
        shown = np.flatnonzero(ranges[:, 1] > ranges[:, 0])
        captions = [(BLANK_CAPTION, _BLANK_SCORE)] * len(ranges)
        if len(shown):
            distinct, copies = np.unique(ranges[shown], axis=0, return_inverse=True)
            features, lengths, spans = self._batch(self.video.features[chapter][visible], distinct)
            features, lengths, context = self.model.read(features, lengths)
            found = self.model.caption(features, lengths, context, spans, self._rules, self.captioners)
            if in_turn and self.model.grounding:
                found = tell_apart(found, mean_inside(features, spans), self.model.grounding)
            for index, copy in zip(shown, copies, strict=True):
                words = self.tokenizer.convert_ids_to_tokens(found[copy].words)
                captions[index] = to_sentence(words), found[copy].score
        return [
            selection.make_event(start, end, text, proposal_score, caption_score)
            for (start, end), proposal_score, (text, caption_score) in zip(
                times, scores, captions, strict=True
            )
        ]

    def _batch(
        self, features: NDArray[np.float32], ranges: NDArray[np.int64]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A batch of one video: its features, its length, and the spans."""
        spans = np.pad(ranges, ((0, 0), (1, 0)))
        return self._tensor(features[None]), self._tensor(np.array([len(features)])), self._tensor(spans)

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.tensor(array, device=self.model.device)
