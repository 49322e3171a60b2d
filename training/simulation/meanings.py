"""What each caption would look like: its embedding, less the part that no picture shows."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

from training.simulation.footage import unit

_VISIBLE = {
    "he",
    "his",
    "him",
    "she",
    "her",
    "they",
    "two",
    "three",
    "four",
    "five",
    "several",
    "many",
    "fire",
}
FILLER_WORDS = (ENGLISH_STOP_WORDS - _VISIBLE) | {"seen", "shown", "shows", "continues", "begins", "leads"}
_WORDS = 6000
_RIDGE = 0.5
_TYPICAL_WEIGHT = 6
_ASSOCIATION_SHARPNESS, _ASSOCIATION_WEIGHT = 20.0, 0.6


class WordVectors:
    """A ridge regression from a sentence's words to its embedding.

    It tells what filler words such as "then" add to an embedding, and it stands in for the text tower on
    an event's second and later references, which are far more numerous than the first.
    """

    def __init__(self, sentences: Sequence[str], embeddings: NDArray[np.float32]) -> None:
        self.vectorizer = TfidfVectorizer(analyzer=str.split, binary=True, dtype=np.float32)
        frequencies = np.diff(self.vectorizer.fit_transform(sentences).tocsc().indptr)
        self.columns = np.argsort(-frequencies, kind="stable")[:_WORDS]
        self.filler = np.isin(self.vectorizer.get_feature_names_out()[self.columns], list(FILLER_WORDS))
        words = self.vectorizer.transform(sentences)[:, self.columns]
        self.mean = embeddings.mean(axis=0)
        gram = torch.from_numpy((words.T @ words).toarray())
        gram.diagonal().add_(_RIDGE)
        targets = torch.from_numpy(words.T @ (embeddings - self.mean))
        self.vectors = torch.cholesky_solve(targets, torch.linalg.cholesky(gram)).contiguous().numpy()

    def by_word(self) -> dict[str, NDArray[np.float32]]:
        """What each visible word adds to a sentence's embedding, in units of a typical word's weight."""
        words = self.vectorizer.get_feature_names_out()[self.columns]
        weights = (self.vectorizer.idf_[self.columns] / _TYPICAL_WEIGHT).astype(np.float32)
        return dict(zip(words[~self.filler], (self.vectors * weights[:, None])[~self.filler], strict=True))

    def meanings(
        self, events: Sequence[Sequence[str]], firsts: NDArray[np.float32]
    ) -> list[NDArray[np.float16]]:
        """For each event, its references' meanings, `(references, dim)`, less the mean of them all.

        Args:
            firsts: The true embedding of each event's first reference.
        """
        starts = np.cumsum([0, *map(len, events)])[:-1]
        words = self.vectorizer.transform([text for event in events for text in event])[:, self.columns]
        meanings = words @ (self.vectors * ~self.filler[:, None])
        meanings[starts] += firsts - self.mean - words[starts] @ self.vectors
        meanings -= meanings.mean(axis=0, dtype=np.float64)
        return np.split(meanings.astype(np.float16), starts[1:])


def with_associations(
    events: Sequence[NDArray[np.float16]], others: Sequence[NDArray[np.float16]]
) -> list[NDArray[np.float16]]:
    """Each event's meanings, drawn towards those of the `others` that it resembles.

    A real picture also shows what another data set's annotators would have said of it.
    """
    looks, known = (
        torch.from_numpy(unit(np.stack([event.mean(axis=0) for event in each]))) for each in (events, others)
    )
    similar = [(_ASSOCIATION_SHARPNESS * some @ known.T).softmax(dim=1) @ known for some in looks.split(1024)]
    added = _ASSOCIATION_WEIGHT * unit(torch.cat(similar).numpy())
    return [(unit(event) + more).astype(np.float16) for event, more in zip(events, added, strict=True)]
