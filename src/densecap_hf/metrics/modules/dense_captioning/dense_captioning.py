"""The ActivityNet challenge's dense captioning metrics, and SODA_c, as an `evaluate` module."""

from typing import Any

import datasets
import evaluate

from densecap_hf.metrics import Scorer
from densecap_hf.metrics.evaluate_support import as_files

_DESCRIPTION = (
    "BLEU, METEOR 1.5, ROUGE-L, CIDEr, precision and recall of predicted events as the ActivityNet Captions "
    "evaluator computes them, and SODA_c. All are times 100."
)
_INPUTS = """
Args:
    predictions: for each video, a list of {"timestamp": [start, end], "sentence": str}.
    references: for each video, one {"timestamps": [[start, end]], "sentences": [str]} an annotation set.
    protocol: 2018 (default) or 2021.
    tious: thresholds (default 0.3, 0.5, 0.7, 0.9).
    max_proposals: how many of a video's predictions count (default 1000).
    soda: "mean" (default), "merged", "best" or "none".
Returns:
    What `densecap score --json` prints.
"""


class DenseCaptioning(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        span, text = datasets.List(datasets.Value("float64")), datasets.Value("string")
        features = {
            "predictions": datasets.List({"timestamp": span, "sentence": text}),
            "references": datasets.List(
                {"timestamps": datasets.List(span), "sentences": datasets.List(text)}
            ),
        }
        return evaluate.MetricInfo(
            description=_DESCRIPTION,
            citation="",
            inputs_description=_INPUTS,
            features=datasets.Features(features),
        )

    def _compute(self, predictions: list[Any], references: list[Any], **options: Any) -> dict[str, Any]:
        with Scorer() as scorer:
            return scorer.events(*as_files(predictions, references), **options).scores
