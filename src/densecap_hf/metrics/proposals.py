"""Precision and recall of predicted spans, as the official evaluator computes them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from densecap_hf.annotations import Annotation, Prediction
from densecap_hf.errors import InputError
from densecap_hf.events import tiou
from densecap_hf.metrics.videos import join

TIOUS = (0.3, 0.5, 0.7, 0.9)
MAX_PROPOSALS = 1000
"""The official evaluator reads this many predictions a video, in the file's order."""


def check_tious(tious: Sequence[float]) -> tuple[float, ...]:
    if len(tious) == 0 or not all(0 <= threshold <= 1 for threshold in tious):
        raise InputError(f"tIoU thresholds lie between 0 and 1, such as 0.5; got {list(tious)}")
    return tuple(dict.fromkeys(map(float, tious)))


def precision_recall(
    spans: ArrayLike, truths: Sequence[Annotation], tious: Sequence[float]
) -> NDArray[np.float64]:
    """One video's `(thresholds, 2)`, times 100. Precision and recall each take their best reference file."""
    best = np.zeros((len(tious), 2))
    for truth in truths:
        if (overlaps := tiou(spans, truth.spans)).size:
            for column, axis in enumerate((1, 0)):
                shares = (overlaps.max(axis=axis) > np.array(tious)[:, None]).mean(axis=1)
                best[:, column] = np.maximum(best[:, column], shares)
    return 100 * best


def proposal_scores(
    spans_by_video: Mapping[str, ArrayLike],
    references: Sequence[Any],
    tious: Sequence[float] = TIOUS,
    max_proposals: int = MAX_PROPOSALS,
) -> dict[str, float]:
    """Means over the references' videos and the thresholds, times 100. A video without spans scores 0."""
    tious = check_tious(tious)
    spans = {video: np.reshape(given, (-1, 2))[:max_proposals] for video, given in spans_by_video.items()}
    submission = {
        video: [Prediction(timestamp=span, sentence="") for span in given.tolist()]
        for video, given in spans.items()
    }
    scores = [
        precision_recall([event["timestamp"] for event in video.predictions], video.truths, tious)
        for video in join(submission, references).videos
    ]
    return dict(zip(("Precision", "Recall"), np.mean(scores, axis=(0, 1)).tolist(), strict=True))
