"""Precision and recall of temporal event proposals, as an `evaluate` module."""

from typing import Any

import datasets
import evaluate

from densecap_hf.metrics import proposal_scores
from densecap_hf.metrics.evaluate_support import as_files

_DESCRIPTION = "Precision and recall of spans as the ActivityNet Captions evaluator computes them, times 100."
_INPUTS = """
Args:
    predictions: for each video, a list of [start, end].
    references: for each video, one list of [start, end] an annotation set.
    tious: thresholds (default 0.3, 0.5, 0.7, 0.9).
    max_proposals: how many of a video's spans count (default 1000).
Returns:
    Precision and Recall: means over the videos and the thresholds.
"""


class EventProposals(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        spans = datasets.List(datasets.List(datasets.Value("float64")))
        features = datasets.Features({"predictions": spans, "references": datasets.List(spans)})
        return evaluate.MetricInfo(
            description=_DESCRIPTION, citation="", inputs_description=_INPUTS, features=features
        )

    def _compute(self, predictions: list[Any], references: list[Any], **options: Any) -> dict[str, float]:
        uncaptioned = [
            [{"timestamps": spans, "sentences": [""] * len(spans)} for spans in sets] for sets in references
        ]
        return proposal_scores(*as_files(predictions, uncaptioned), **options)
