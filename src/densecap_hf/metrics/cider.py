"""CIDEr-D, as pycocoevalcap computes it, with the corpus apart from the sentences that are scored."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from operator import mul

import numpy as np
from numpy.typing import NDArray

from densecap_hf.metrics.ngrams import ORDERS, ngrams

LENGTH_SIGMA = 6.0


class CiderD:
    """`corpus` has each document's tokenised references; an n-gram weighs less the more documents hold it."""

    def __init__(self, corpus: Iterable[Sequence[str]]) -> None:
        frequencies, documents = Counter[str](), 0
        for references in corpus:
            frequencies.update(set().union(*chain.from_iterable(map(ngrams, references))))
            documents += 1
        if not documents:
            raise ValueError("CIDEr needs a corpus of one or more documents")
        squares = {count: math.log(documents / count) ** 2 for count in {1, *frequencies.values()}}
        # Most n-grams are in one document, and those weigh the same as unseen ones.
        self._rare = squares[1]
        self._squared_weights = {gram: squares[count] for gram, count in frequencies.items() if count > 1}

    def score(self, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> NDArray[np.float64]:
        """Each hypothesis's score, from 0 to 10: the mean over its references."""
        if any(isinstance(group, str) or len(group) == 0 for group in references):
            raise ValueError("each hypothesis needs a list of one or more references")
        sizes = {sentence: self._size(sentence) for sentence in {*hypotheses, *chain(*references)}}
        weight, rare = self._squared_weights.get, self._rare
        scores = []
        for hypothesis, group in zip(hypotheses, references, strict=True):
            total, said, (length, norms) = 0.0, ngrams(hypothesis), sizes[hypothesis]
            for reference in group:
                similarity, (true_length, true_norms) = 0.0, sizes[reference]
                for ours, true, norm, true_norm in zip(
                    said, ngrams(reference), norms, true_norms, strict=True
                ):
                    if not (shared := ours.keys() & true.keys()):
                        break
                    # fsum makes the result independent of the set's order, which changes from run to run.
                    overlap = math.fsum([min(ours[g], true[g]) * true[g] * weight(g, rare) for g in shared])
                    similarity += overlap and overlap / (norm * true_norm)
                total += similarity * math.exp(-((length - true_length) ** 2) / (2 * LENGTH_SIGMA**2))
            scores.append(10 * total / ORDERS / len(group))
        return np.array(scores)

    def _size(self, sentence: str) -> tuple[int, list[float]]:
        """The length, which the original counts in bigrams, and each order's Euclidean norm."""
        counts, norms = ngrams(sentence), []
        for grams in counts:
            weights = map(self._squared_weights.get, grams, repeat(self._rare), strict=False)
            squares = map(mul, grams.values(), grams.values(), strict=True)
            norms.append(math.sqrt(math.sumprod(squares, weights)))
        return counts[1].total(), norms
