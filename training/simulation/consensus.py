"""Typical sentences for events that have only their own.

One sentence says much that no frame shows. A model that must guess at all of it spreads its probability
thinly, and beam search then returns something vague. What the sentences of similar events agree on is a
target that it can reach.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, hstack
from sklearn.feature_extraction.text import TfidfVectorizer

from densecap_hf.errors import InputError
from densecap_hf.metrics.ngrams import ORDERS
from training.simulation.corpus import SimulatedCorpus
from training.simulation.footage import unit

_LEANING_WORDS = {"then", "continues", "continue", "again", "another", "afterwards", "same"}
_NEIGHBOURS = 40
_FLATTENING = 0.25
"""Sentences differ along a few directions far more than frames do. This power of each one's variance goes."""
_QUERIES_AT_ONCE = 2048


def with_typical_references(
    corpus: SimulatedCorpus,
    sentences: Sequence[str],
    embeddings: NDArray[np.float32],
    never_first: Collection[str],
) -> SimulatedCorpus:
    """Give each event typical ones of `sentences` as references, beside those of its own that stand alone."""

    def stands_alone(sentence: str) -> bool:
        words = sentence.split()
        return words[0] not in never_first and _LEANING_WORDS.isdisjoint(words)

    usable = [index for index, sentence in enumerate(sentences) if stands_alone(sentence)]
    if not usable:
        raise InputError("simulation.typical: every caption leans on an earlier one")
    looks = [
        corpus.looks([references.mean(axis=0) for references in video], np.eye(len(video), dtype=np.float32))
        for video in corpus.meanings
    ]
    pool = [sentences[index] for index in usable]
    typical = iter(
        typical_sentences(np.concatenate(looks), pool, embeddings[usable], corpus.settings.typical)
    )
    records = [
        replace(
            record, references=[[*filter(stands_alone, own), *next(typical)] for own in record.references]
        )
        for record in corpus.records
    ]
    return replace(corpus, records=records)


def typical_sentences(
    looks: NDArray[np.float32], sentences: Sequence[str], embeddings: NDArray[np.float32], count: int
) -> list[list[str]]:
    """For each of `looks`, the `count` sentences among its nearest that share most with the others."""
    keys = unit(embeddings - embeddings.mean(axis=0))
    variances, directions = np.linalg.eigh(keys.T @ keys)
    flatten = (directions * (variances / variances.mean() + 0.05) ** -_FLATTENING) @ directions.T
    # As in CIDEr: the cosine of weighted n-grams, for each n.
    grams = [_ngram_vectors(sentences, order) for order in range(1, ORDERS + 1)]
    vectors = hstack(grams, format="csr")
    chosen = []
    for queries in torch.from_numpy(looks @ flatten).split(_QUERIES_AT_ONCE):
        for nearest in (queries @ torch.from_numpy(keys).T).topk(min(_NEIGHBOURS, len(keys))).indices.numpy():
            best = np.argsort(-_agreement(vectors[nearest]), kind="stable")[:count]
            chosen.append([sentences[index] for index in nearest[best]])
    return chosen


def _agreement(vectors: csr_matrix) -> NDArray[np.float64]:
    """Each row's product with the sum of the other rows."""
    _, gram = np.unique(vectors.indices, return_inverse=True)
    others = np.bincount(gram, vectors.data)[gram] - vectors.data
    return np.add.reduceat(vectors.data * others, vectors.indptr[:-1])


def _ngram_vectors(sentences: Sequence[str], order: int) -> csr_matrix:
    # The end counts as a word, as in the reward, and the padding gives every sentence an n-gram.
    ended = [f"{sentence}{' </s>' * max(1, order - len(sentence.split()))}" for sentence in sentences]
    return TfidfVectorizer(token_pattern=r"\S+", ngram_range=(order, order), dtype=np.float32).fit_transform(
        ended
    )
