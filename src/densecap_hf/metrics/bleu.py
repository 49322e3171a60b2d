"""BLEU 1 to 4, as pycocoevalcap computes it."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from densecap_hf.metrics.ngrams import ORDERS, ngrams

COUNTS = 2 * ORDERS + 1


def bleu_counts(hypothesis: str, references: Sequence[str]) -> list[int]:
    """Matched n-grams by order, all n-grams by order, and the closest reference length. They add up."""
    said, true = ngrams(hypothesis), [ngrams(reference) for reference in references]
    matches = []
    for grams, true_grams in zip(said, zip(*true, strict=True), strict=True):
        most = reduce(or_, true_grams)
        matches.append(sum([min(grams[gram], most[gram]) for gram in grams.keys() & most.keys()]))
    totals = [grams.total() for grams in said]
    closest = min((counts[0].total() for counts in true), key=lambda n: (abs(n - totals[0]), n))
    return [*matches, *totals, closest]


def bleu_from_counts(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """`(..., 4)` scores from `(..., 9)` counts. The small terms are the original's."""
    matches, totals, true_length = np.split(counts, [ORDERS, 2 * ORDERS], axis=-1)
    precision = np.cumprod((matches + 1e-15) / (totals + 1e-9), axis=-1) ** (1 / np.arange(1, ORDERS + 1))
    ratio = (totals[..., :1] + 1e-15) / (true_length + 1e-9)
    return precision * np.exp(np.minimum(0, 1 - 1 / ratio))
