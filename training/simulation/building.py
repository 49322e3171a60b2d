"""From a recipe's simulated sources to corpora."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from training.corpus import Record
from training.recipe import Simulation, Source
from training.simulation.anchoring import CaptionSpace
from training.simulation.consensus import Consensus
from training.simulation.corpus import SimulatedCorpus
from training.simulation.footage import Camera
from training.simulation.meanings import WordVectors, with_associations
from training.simulation.neighbours import Neighbours
from training.simulation.people import directions
from training.simulation.takes import Takes
from training.simulation.text_encoder import TextEncoder, read_embeddings
from training.simulation.wording import Wording


@dataclass
class Studio:
    encoder: TextEncoder
    image_mean: NDArray[np.float32]
    segment_seconds: float
    seed: int
    wording: Wording
    cache: Path

    def corpora(
        self, sources: Sequence[tuple[Source, dict[str, list[Record]]]]
    ) -> tuple[list[dict[str, SimulatedCorpus]], CaptionSpace]:
        """Each source's corpora by split, and the space that the sources' captions share."""
        records = [[record for split in splits.values() for record in split] for _, splits in sources]
        events = [[event for record in each for event in record.references] for each in records]
        firsts = [self._embed(source, each) for (source, _), each in zip(sources, records, strict=True)]
        vectors = WordVectors([event[0] for each in events for event in each], np.concatenate(firsts))
        own = list(map(vectors.meanings, events, firsts, strict=True))
        camera, built = Camera(own, self.image_mean, self.seed), []
        for (source, splits), meanings in zip(sources, own, strict=True):
            others = [event for each in own if each is not meanings for event in each]
            borrows = others and _settings(source).borrowed
            remaining = iter(with_associations(meanings, others) if borrows else meanings)
            corpora = {}
            for name, split in splits.items():
                by_record = [list(islice(remaining, len(record.spans))) for record in split]
                corpora[name] = SimulatedCorpus(
                    split, by_record, camera, _settings(source), self.segment_seconds
                )
            built.append(corpora)
        space = CaptionSpace(
            [corpora["train"] for corpora in built], vectors.by_word(), directions(self.encoder)
        )
        if any(_settings(source).typical for source, _ in sources):
            self._add_typical(built)
        return built, space

    def _add_typical(self, built: list[dict[str, SimulatedCorpus]]) -> None:
        lenders = [Neighbours(corpora["train"].records, corpora["train"].meanings) for corpora in built]
        consensus = Consensus(lenders, self.wording)
        for number, corpora in enumerate(built):
            settings, others = corpora["train"].settings, len(built) - 1
            shares = [settings.borrowed / max(1, others)] * len(built)
            shares[number] = 1 - settings.borrowed
            for name, corpus in corpora.items() if settings.typical else ():
                takes = settings.takes if name == "train" else 1
                corpora[name] = Takes.of(corpus, takes, consensus, shares, self.cache)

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
