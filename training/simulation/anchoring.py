"""What a model takes from the captions' meanings without training: `Anchors`, embeddings and `Grounding`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from densecap_hf.models.captioners import Captioner
from densecap_hf.models.grounding import Grounding
from densecap_hf.tokenization import split_words
from training.simulation.corpus import SimulatedCorpus
from training.simulation.footage import flattened, unit
from training.simulation.people import Directions, people
from training.simulation.subjects import subject_sentences

_CLUSTERING_ROUNDS = 20


@dataclass
class CaptionSpace:
    """`corpora` are the sources' training splits. `words` has what each word adds to a caption's meaning."""

    corpora: Sequence[SimulatedCorpus]
    words: Mapping[str, NDArray[np.float32]]
    directions: Directions

    @property
    def prototypes(self) -> int:
        return sum(map(_clusters, self.corpora))

    @torch.no_grad()
    def anchor(self, captioner: Captioner, vocabulary: Mapping[str, int], seed: int) -> None:
        """Captioners with different seeds get different prototypes, and so make different mistakes."""
        anchors = captioner.anchors
        assert anchors is not None
        centres = [_centres(corpus, seed) for corpus in self.corpora if _clusters(corpus)]
        anchors.prototypes.copy_(torch.from_numpy(unit(np.concatenate(centres))))

        known = [word for word in vocabulary if word in self.words]
        vectors = torch.from_numpy(unit(np.stack([self.words[word] for word in known])))
        axes = torch.linalg.eigh(vectors.T @ vectors).eigenvectors.T[-len(anchors.word_axes) :]
        anchors.word_axes[: len(axes)] = axes
        captioner.embedding.weight[[vocabulary[word] for word in known]] = vectors @ anchors.word_axes.T

    def grounding(self, vocabulary: Mapping[str, int]) -> Grounding:
        unseen = np.zeros_like(next(iter(self.words.values())))
        vectors = [self.words.get(word, unseen) for word in sorted(vocabulary, key=vocabulary.__getitem__)]
        events = (event for corpus in self.corpora for record in corpus.records for event in record.written)
        plain = subject_sentences(split_words(sentence) for event in events for sentence in event)
        captions = {
            vocabulary[subject]: [vocabulary[word] for word in words]
            for subject, words in plain.items()
            if all(word in vocabulary for word in words)
        }
        return Grounding.of(
            torch.from_numpy(np.stack(vectors)), captions, people(vocabulary, self.directions)
        )


def _clusters(corpus: SimulatedCorpus) -> int:
    return min(corpus.settings.prototypes, len(corpus.records))


def _centres(corpus: SimulatedCorpus, seed: int) -> NDArray[np.float32]:
    """Of whole videos. One of events, such as "a man stands in a yard", would tie a place to an activity."""
    firsts = np.cumsum([0, *(len(record.spans) for record in corpus.records[:-1])])
    videos = flattened(np.add.reduceat(corpus.event_looks, firsts))
    search = KMeans(_clusters(corpus), n_init=1, max_iter=_CLUSTERING_ROUNDS, random_state=seed)
    return search.fit(videos).cluster_centers_
