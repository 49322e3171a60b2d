"""Typical sentences for events that have only their own.

One sentence says much that no frame shows. A model that must guess at all of it spreads its probability
thinly, and beam search then returns something vague. What the sentences of similar events agree on is a
target that it can reach. Events are similar if they look alike and lie at like places in their videos:
how an activity opens, goes on and ends is told differently.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, hstack
from sklearn.feature_extraction.text import TfidfVectorizer

from densecap_hf.errors import InputError
from densecap_hf.metrics.cider import LENGTH_SIGMA
from densecap_hf.metrics.ngrams import ORDERS
from training.corpus import Record
from training.simulation.corpus import SimulatedCorpus
from training.simulation.footage import flattened, unit
from training.simulation.wording import reworded, stands_alone

_NEIGHBOURS = 50
_MAX_WORDS = 14
"""Longer sentences agree on their padding, such as "speaking to the camera while holding up a ..."."""
_PLACE_WEIGHT = 0.15
"""The likeness, as a cosine, that is lost when an event's start or end moves by the video's whole length."""
_QUERIES_AT_ONCE = 1024


class Consensus:
    """Lends the sentences of one corpus, the training split."""

    def __init__(self, lender: SimulatedCorpus, never_first: Collection[str]) -> None:
        self.never_first = never_first
        self.sentences = [event[0] for record in lender.records for event in _reworded(record)]
        self.lengths = np.array([len(sentence.split()) for sentence in self.sentences])
        alone = np.array([stands_alone(sentence, never_first) for sentence in self.sentences])
        if not alone.any():
            raise InputError("simulation.typical: every caption leans on an earlier one")
        self.flaws = 2 * ~alone + (self.lengths > _MAX_WORDS)
        self.keys, self.places = torch.from_numpy(flattened(lender.event_looks)), _places(lender.records)
        # As in CIDEr: the cosine of weighted n-grams, for each n.
        grams = [_ngram_vectors(self.sentences, order) for order in range(1, ORDERS + 1)]
        self.vectors = hstack(grams, format="csr")

    def added_to(self, corpus: SimulatedCorpus) -> SimulatedCorpus:
        """Give each event typical sentences as references, beside those of its own that stand alone."""
        typical, records = self._typical(corpus), []
        for record in corpus.records:
            own = [[s for s in event if stands_alone(s, self.never_first)] for event in _reworded(record)]
            records.append(replace(record, references=[[*event, *next(typical)] for event in own]))
        return replace(corpus, records=records)

    def _typical(self, corpus: SimulatedCorpus) -> Iterator[list[str]]:
        """For each event, the sentences among its nearest that share most with the others."""
        looks = torch.from_numpy(unit(corpus.event_looks)).split(_QUERIES_AT_ONCE)
        for queries, places in zip(looks, _places(corpus.records).split(_QUERIES_AT_ONCE), strict=True):
            likeness = queries @ self.keys.T - _PLACE_WEIGHT * torch.cdist(places, self.places, p=1)
            for nearest in likeness.topk(min(_NEIGHBOURS, len(self.keys))).indices.numpy():
                best = nearest[np.lexsort([-self._agreement(nearest), self.flaws[nearest]])]
                yield [self.sentences[index] for index in best[: corpus.settings.typical]]

    def _agreement(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """Nearly each sentence's CIDEr with the others as its references."""
        vectors, lengths = self.vectors[rows], self.lengths[rows]
        _, gram = np.unique(vectors.indices, return_inverse=True)
        others = np.bincount(gram, vectors.data)[gram] - vectors.data
        like_length = np.exp(-((lengths[:, None] - lengths) ** 2) / (2 * LENGTH_SIGMA**2)).mean(axis=1)
        return np.add.reduceat(vectors.data * others, vectors.indptr[:-1]) * like_length


def _reworded(record: Record) -> list[list[str]]:
    sentences = reworded([sentence for event in record.references for sentence in event])
    return [[next(sentences) for _ in event] for event in record.references]


def _places(records: Sequence[Record]) -> torch.Tensor:
    """Each event's start and end as shares of its video. A clip of unknown length is all one event."""
    shares = np.concatenate([record.spans / record.duration for record in records])
    return torch.from_numpy(np.where(np.isfinite(shares), shares, [0, 1]).clip(0, 1)).float()


def _ngram_vectors(sentences: Sequence[str], order: int) -> csr_matrix:
    # The end counts as a word, as in the reward, and the padding gives every sentence an n-gram.
    ended = [f"{sentence}{' </s>' * max(1, order - len(sentence.split()))}" for sentence in sentences]
    return TfidfVectorizer(token_pattern=r"\S+", ngram_range=(order, order), dtype=np.float32).fit_transform(
        ended
    )
