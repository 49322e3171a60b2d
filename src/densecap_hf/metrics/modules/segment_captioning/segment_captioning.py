"""The COCO caption metrics, for captions of true segments or whole clips, as an `evaluate` module."""

import datasets
import evaluate

from densecap_hf.metrics import Scorer

_DESCRIPTION = "Corpus BLEU, METEOR 1.5, ROUGE-L and CIDEr as pycocoevalcap computes them, times 100."
_INPUTS = """
Args:
    predictions: one caption a segment, as raw text.
    references: a list of true captions a segment.
Returns:
    Bleu_1 to Bleu_4, METEOR, ROUGE_L and CIDEr.
"""


class SegmentCaptioning(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        features = datasets.Features({"predictions": text, "references": datasets.List(text)})
        return evaluate.MetricInfo(
            description=_DESCRIPTION, citation="", inputs_description=_INPUTS, features=features
        )

    def _compute(self, predictions: list[str], references: list[list[str]]) -> dict[str, float]:
        with Scorer() as scorer:
            return scorer.captions(predictions, references)
