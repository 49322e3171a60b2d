"""The text metrics of a corpus of captions, from tallies that add up over any part of it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from densecap_hf.metrics import bleu, meteor
from densecap_hf.metrics.rouge import rouge_l

TEXT_METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr")

# A tally's columns: METEOR's counts, BLEU's counts, ROUGE-L, CIDEr, and a 1 that counts the captions.
METEOR_COLUMNS = slice(meteor.COUNTS)
_BLEU = meteor.COUNTS
_ROUGE = _BLEU + bleu.COUNTS
CIDER_COLUMN = _ROUGE + 1
COLUMNS = CIDER_COLUMN + 2


def word_tallies(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> NDArray[np.float64]:
    """`(captions, COLUMNS)` for tokenised text. The caller fills in METEOR and CIDEr."""
    tallies = np.zeros((len(hypotheses), COLUMNS))
    for tally, hypothesis, group in zip(tallies, hypotheses, references, strict=True):
        tally[_BLEU:] = [*bleu.bleu_counts(hypothesis, group), rouge_l(hypothesis, group), 0, 1]
    return tallies


def text_scores(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """`(..., 7)` scores in the order of `TEXT_METRICS`, times 100, from `(..., COLUMNS)` summed tallies."""
    parts = [
        bleu.bleu_from_counts(totals[..., _BLEU:_ROUGE]),
        meteor.meteor_from_counts(totals[..., METEOR_COLUMNS])[..., None],
        totals[..., _ROUGE:-1] / np.maximum(1, totals[..., -1:]),
    ]
    return 100 * np.concatenate(parts, axis=-1)


def named_text_scores(totals: NDArray[np.float64]) -> dict[str, float]:
    return dict(zip(TEXT_METRICS, text_scores(totals).tolist(), strict=True))
