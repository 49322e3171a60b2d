"""From a recipe's simulated sources to corpora."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from training.corpus import Record
from training.recipe import Simulation, Source
from training.simulation.anchoring import CaptionSpace
from training.simulation.consensus import Consensus
from training.simulation.corpus import SimulatedCorpus
from training.simulation.footage import Camera
from training.simulation.meanings import WordVectors
from training.simulation.text_encoder import TextEncoder, read_embeddings


@dataclass
class Studio:
    encoder: TextEncoder
    image_mean: NDArray[np.float32]
    segment_seconds: float
    seed: int
    never_first: Collection[str]

    def corpora(
        self, sources: Sequence[tuple[Source, dict[str, list[Record]]]]
    ) -> tuple[list[dict[str, SimulatedCorpus]], CaptionSpace]:
        """Each source's corpora by split, and the space that the sources' captions share."""
        records = [[record for split in splits.values() for record in split] for _, splits in sources]
        events = [[event for record in each for event in record.references] for each in records]
        firsts = [self._embed(source, each) for (source, _), each in zip(sources, records, strict=True)]
        vectors = WordVectors([event[0] for each in events for event in each], np.concatenate(firsts))
        built = []
        for (source, splits), references, embeddings in zip(sources, events, firsts, strict=True):
            meanings = vectors.meanings(references, embeddings)
            camera, remaining = Camera(meanings, self.image_mean, self.seed), iter(meanings)
            corpora = {}
            for name, split in splits.items():
                by_record = [list(islice(remaining, len(record.spans))) for record in split]
                corpora[name] = SimulatedCorpus(
                    split, by_record, camera, _settings(source), self.segment_seconds
                )
            if _settings(source).typical:
                consensus = Consensus(corpora["train"], self.never_first)
                corpora = {name: consensus.added_to(corpus) for name, corpus in corpora.items()}
            built.append(corpora)
        return built, CaptionSpace([corpora["train"] for corpora in built], vectors.by_word())

    def _embed(self, source: Source, records: Sequence[Record]) -> NDArray[np.float32]:
        """The embedding of each event's first reference."""
        sentences = [written[0].strip() for record in records for written in record.written]
        ready = _settings(source).embeddings
        known = read_embeddings(ready, source.annotations.train) if ready else {}
        if missing := [sentence for sentence in dict.fromkeys(sentences) if sentence not in known]:
            known.update(zip(missing, self.encoder.embed(missing).numpy(), strict=True))
        return np.stack([known[sentence] for sentence in sentences])


def _settings(source: Source) -> Simulation:
    assert source.simulation is not None
    return source.simulation
