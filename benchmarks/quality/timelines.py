"""How well predicted spans fit known boundaries."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from benchmarks.quality.sets import Item
from densecap_hf.annotations import Annotation
from densecap_hf.events import Span
from densecap_hf.metrics import Report
from densecap_hf.metrics.proposals import precision_recall

PARTS = range(1, 13)
"""The even splits that the blind baselines try."""
TIOU = 0.7
NEAR_SECONDS = 0.5


def timeline_report(items: Sequence[Item], predicted: Sequence[Sequence[Span]]) -> Report:
    tallies = []
    for item, spans in zip(items, predicted, strict=True):
        ((precision, recall),) = precision_recall(spans, [Annotation(item.duration, item.spans, [])], [TIOU])
        f1 = precision and 2 * precision * recall / (precision + recall)
        cuts = np.array([start for start, _ in item.spans[1:]])
        errors = np.abs(cuts[:, None] - np.append(spans, [0, item.duration])).min(axis=1)
        near = (errors <= NEAR_SECONDS).sum()
        tallies.append([1, f1, precision, recall, len(spans), len(cuts), errors.sum(), near])
    return Report([item.id for item in items], np.array(tallies), _summarise)


def _summarise(totals: NDArray[np.float64]) -> dict[str, float]:
    videos, f1, precision, recall, events, cuts, error, near = totals.tolist()
    return {
        "F1": f1 / videos,
        "Precision": precision / videos,
        "Recall": recall / videos,
        "events a video": events / videos,
        "boundary error (s)": error / cuts,
        f"cuts found within {NEAR_SECONDS} s (%)": 100 * near / cuts,
    }
