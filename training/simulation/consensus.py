"""The typical sentences for a picture: those that agree best with all that might be written about it.

One annotator's sentence says much that no frame shows. A model that must guess at all of it learns slowly,
and ends up vague or reciting. A typical sentence depends on the picture alone, so it can be learnt.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import Tensor

from densecap_hf.errors import InputError
from densecap_hf.metrics.cider import LENGTH_SIGMA
from densecap_hf.metrics.ngrams import ORDERS
from training.simulation.neighbours import Neighbours, Sights
from training.simulation.wording import Wording, reworded

_SIGHTS_AT_ONCE = 128
_SHORTLIST = 5


class Consensus:
    """Chooses among those of the sources' sentences that read well alone."""

    def __init__(self, sources: Sequence[Neighbours], wording: Wording) -> None:
        self.sources, self.wording = sources, wording
        stories = [
            [sentence for event in record.references for sentence in event]
            for source in sources
            for record in source.records
        ]
        written = [sentence for story in stories for sentence in story]
        mended = [sentence for story in stories for sentence in reworded(story)]
        self.choices = wording.fluent(mended)
        if not self.choices:
            raise InputError("simulation.typical: there are too few captions to tell which are typical")
        # As in CIDEr: the cosine of weighted n-grams, for each n, lowered by a difference in length.
        grams = [_ngram_vectors(written, self.choices, order) for order in range(1, ORDERS + 1)]
        written_grams, choice_grams = (hstack(each, format="csr") for each in zip(*grams, strict=True))
        used = np.unique(choice_grams.indices)
        self.written_grams, self.choice_grams = written_grams[:, used], choice_grams[:, used]
        numbers = {sentence: number for number, sentence in enumerate(self.choices)}
        self.choice_of = np.array([numbers.get(sentence, -1) for sentence in mended])
        likeness = self.written_grams.multiply(self.choice_grams[self.choice_of]).sum(axis=1)
        self.self_agreement = np.asarray(likeness)[:, 0] * (self.choice_of >= 0)
        lengths, self.choice_length = np.unique(_lengths(self.choices), return_inverse=True)
        gaps = _lengths(written)[:, None] - lengths
        self.like_length = np.exp(-(gaps**2) / (2 * LENGTH_SIGMA**2), dtype=np.float32)

    def shortlists(self, sights: Sights, shares: Sequence[float]) -> dict[str, Tensor]:
        """Each sight's best "choices", best first, and their "agreements": nearly their expected CIDEr.

        Args:
            shares: How much each source's sentences count.
        """
        best = []
        for first in range(0, len(sights.events), _SIGHTS_AT_ONCE):
            some = Sights._make(column[first : first + _SIGHTS_AT_ONCE] for column in sights)
            agreement = torch.from_numpy(self.agreement(some, shares))
            best.append(agreement.topk(min(_SHORTLIST, len(self.choices))))
        agreements, choices = map(torch.cat, zip(*best, strict=True))
        return {"choices": choices, "agreements": agreements}

    def agreement(self, sights: Sights, shares: Sequence[float]) -> NDArray[np.float32]:
        """`(sights, choices)`."""
        nothing = (csr_matrix((len(sights.events), len(s.sentences)), dtype=np.float32) for s in self.sources)
        parts = zip(self.sources, shares, nothing, strict=True)
        weights = hstack(
            [share * each.weights(sights) if share else none for each, share, none in parts], "csr"
        )
        expected = (weights @ self.written_grams).T.toarray(order="C")
        # A sentence gets no vote from the annotator who wrote it.
        own_votes, votes = np.zeros((len(sights.events), len(self.choices)), np.float32), weights.tocoo()
        np.maximum.at(
            own_votes, (votes.row, self.choice_of[votes.col]), votes.data * self.self_agreement[votes.col]
        )
        agreement = ((self.choice_grams @ expected).T - own_votes).clip(min=0)
        return agreement * (weights @ self.like_length)[:, self.choice_length]


def _lengths(sentences: Sequence[str]) -> NDArray[np.int64]:
    return np.array([len(sentence.split()) for sentence in sentences])


def _ngram_vectors(written: Sequence[str], choices: Sequence[str], order: int) -> list[csr_matrix]:
    grams = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(order, order), binary=True, dtype=np.float32)
    grams.fit(written)
    # Sklearn adds one to each weight, so that "a" would count for a fifth of a rare word.
    grams.idf_ = grams.idf_ - 1
    return [grams.transform(written), grams.transform(choices)]
