"""The text metrics of a corpus of captions, from tallies that add up over any part of it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from densecap_hf.metrics import bleu, meteor
from densecap_hf.metrics.cider import CiderD
from densecap_hf.metrics.rouge import rouge_l

TEXT_METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr")

# A tally's columns: METEOR's counts, BLEU's counts, ROUGE-L, CIDEr, and a 1 that counts the captions.
_BLEU = meteor.COUNTS
_ROUGE = _BLEU + bleu.COUNTS
CIDER_COLUMN = _ROUGE + 1
COLUMNS = CIDER_COLUMN + 2


def pair_tallies(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], meteor_counts: NDArray[np.float64]
) -> NDArray[np.float64]:
    """`(captions, COLUMNS)` for tokenised text, with CIDEr left at zero as it depends on the corpus."""
    rows = [
        [*bleu.bleu_counts(hypothesis, group), rouge_l(hypothesis, group), 0, 1]
        for hypothesis, group in zip(hypotheses, references, strict=True)
    ]
    return np.hstack([meteor_counts, np.array(rows).reshape(-1, COLUMNS - _BLEU)])


def corpus_tallies(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], meteor_counts: NDArray[np.float64]
) -> NDArray[np.float64]:
    """As `pair_tallies`, with the CIDEr of these captions as the corpus."""
    tallies = pair_tallies(hypotheses, references, meteor_counts)
    tallies[:, CIDER_COLUMN] = CiderD(references).score(hypotheses, references)
    return tallies


def text_scores(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """`(..., 7)` scores in the order of `TEXT_METRICS`, times 100, from `(..., COLUMNS)` summed tallies."""
    parts = [
        bleu.bleu_from_counts(totals[..., _BLEU:_ROUGE]),
        meteor.meteor_from_counts(totals[..., :_BLEU])[..., None],
        totals[..., _ROUGE:-1] / np.maximum(1, totals[..., -1:]),
    ]
    return 100 * np.concatenate(parts, axis=-1)


def named_text_scores(totals: NDArray[np.float64]) -> dict[str, float]:
    return dict(zip(TEXT_METRICS, text_scores(totals).tolist(), strict=True))
