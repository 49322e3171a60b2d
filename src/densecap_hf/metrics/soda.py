"""SODA_c (Fujita et al., 2020): how well predictions tell the true story, in order and without repeats."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from densecap_hf.annotations import Annotation, Prediction
from densecap_hf.events import tiou
from densecap_hf.metrics.videos import Video

SodaReferences = Literal["mean", "merged", "best", "none"]
"""With several reference files: their mean score, one story of all their events, or each video's best."""


class StoryMatch:
    """One video's predictions against one true story. `pairs` are the sentences that METEOR must compare."""

    def __init__(
        self, predictions: list[Prediction], truth: Annotation, words: Mapping[str, str], sort: bool
    ) -> None:
        predicted = sorted(predictions, key=lambda event: event["timestamp"][0])
        true = list(zip(truth.spans, truth.sentences, strict=True))
        if sort:
            true.sort(key=lambda event: event[0][0])
        self._overlaps = tiou([span for span, _ in true], [event["timestamp"] for event in predicted])
        # The published figures give METEOR the true sentence as its hypothesis.
        self.pairs = [
            (words[true[row][1]], words[predicted[column]["sentence"]])
            for row, column in np.argwhere(self._overlaps > 0).tolist()
        ]

    def score(self, meteor: NDArray[np.float64]) -> tuple[float, float, float]:
        """Precision, recall and F, times 100, given the METEOR of each of `pairs`."""
        gains = np.zeros_like(self._overlaps)
        gains[self._overlaps > 0] = meteor
        total = 100 * best_ordered_matching(gains * self._overlaps)
        events, predictions = gains.shape
        return total / predictions, total / events, 2 * total / (events + predictions)


def story_matches(video: Video, words: Mapping[str, str], mode: SodaReferences) -> list[StoryMatch | None]:
    """One entry a true story: None where either side has no event, which the official program leaves out."""
    truths = [] if mode == "none" else video.annotations
    if mode == "merged":
        spans = [span for truth in video.truths for span in truth.spans]
        sentences = [sentence for truth in video.truths for sentence in truth.sentences]
        truths = [Annotation(video.truths[0].duration, spans, sentences)]
    # With its multi-reference option, the official program leaves true events in the file's order.
    sort = mode != "best"
    return [
        StoryMatch(video.predictions, truth, words, sort)
        if video.predictions and truth and truth.spans
        else None
        for truth in truths
    ]


def best_ordered_matching(gains: NDArray[np.float64]) -> float:
    """The largest sum of gains that uses each row and column at most once and keeps both in order."""
    best = np.zeros(gains.shape[1] + 1)
    for row in gains:
        best[1:] = np.maximum.accumulate(np.maximum(best[1:], best[:-1] + row))
    return float(best[-1])
