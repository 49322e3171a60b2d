"""A simulated corpus whose events are labelled with the typical sentences for how they came out.

Finding those costs as much as a training step, and three captioners need them. So each video is filmed a
fixed number of times, and what is found for each take is kept.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from densecap_hf.segments import to_segments
from training.corpus import Example
from training.simulation.consensus import Consensus
from training.simulation.corpus import SimulatedCorpus
from training.simulation.footage import unit
from training.simulation.neighbours import Sights, places
from training.simulation.remembering import remembered
from training.simulation.wording import Wording, reworded

_VIDEOS_AT_ONCE = 1024
_FAVOUR_BEST = 16
"""A sentence is drawn in proportion to this power of its agreement: the best, about two times in three."""


@dataclass
class Takes(SimulatedCorpus):
    """`shortlists` and `agreements` are `(takes, events, n)`; a record's events start at its `firsts`."""

    wording: Wording
    choices: Sequence[str]
    shortlists: NDArray[np.int64]
    agreements: NDArray[np.float32]
    firsts: NDArray[np.int64]

    @classmethod
    def of(
        cls, corpus: SimulatedCorpus, count: int, consensus: Consensus, shares: Sequence[float], cache: Path
    ) -> Takes:
        videos = [(index, take) for take in range(count) for index in range(len(corpus.records))]
        sentences = json.dumps([consensus.choices, shares]).encode()
        found = []
        for first in tqdm(range(0, len(videos), _VIDEOS_AT_ONCE), "takes", unit_scale=_VIDEOS_AT_ONCE):
            each = [_sights(corpus, *video) for video in videos[first : first + _VIDEOS_AT_ONCE]]
            sights = Sights(*map(np.concatenate, zip(*each, strict=True)))
            inputs = sentences + sights.events.tobytes()
            found.append(remembered(cache, inputs, partial(consensus.shortlists, sights, shares)))
        firsts = np.cumsum([0, *(len(record.spans) for record in corpus.records)])
        shortlists, agreements = (
            torch.cat([part[name] for part in found]).unflatten(0, (count, -1)).numpy()
            for name in ("choices", "agreements")
        )
        fields = corpus.records, corpus.meanings, corpus.camera, corpus.settings, corpus.segment_seconds
        return cls(*fields, consensus.wording, consensus.choices, shortlists, agreements, firsts)

    def film(self, index: int, random: np.random.Generator) -> Example:
        """Each event has `settings.typical` typical references, and one of its own if that stands alone."""
        take = int(random.integers(len(self.shortlists)))
        example = super().film(index, _seeded(self, index, take))
        events = take, slice(self.firsts[index], self.firsts[index + 1])
        agreements = self.agreements[events] + 1e-9
        chances = ((agreements / agreements[:, :1]) ** _FAVOUR_BEST).cumsum(axis=1)
        draws = random.random((len(chances), self.settings.typical, 1)) * chances[:, None, -1:]
        drawn = np.take_along_axis(self.shortlists[events], (draws > chances[:, None]).sum(axis=2), axis=1)
        # Its own teach the words that are too rare to be typical.
        own = reworded([event[random.integers(len(event))] for event in example.references])
        references = [
            [*(self.choices[choice] for choice in typical), *filter(self.wording.stands_alone, [sentence])]
            for typical, sentence in zip(drawn, own, strict=True)
        ]
        return replace(example, references=references)


def _seeded(corpus: SimulatedCorpus, index: int, take: int) -> np.random.Generator:
    return np.random.default_rng([corpus.camera.seed, index, take])


def _sights(corpus: SimulatedCorpus, index: int, take: int) -> Sights:
    example, record = corpus.film(index, _seeded(corpus, index, take)), corpus.records[index]
    frames = unit(example.features - corpus.camera.image_mean)
    ranges = to_segments(example.spans, len(frames), corpus.segment_seconds)
    events = unit(np.stack([frames[start:end].mean(axis=0) for start, end in ranges]))
    videos = np.broadcast_to(unit(frames.mean(axis=0)), events.shape)
    return Sights(events, videos, places(record), np.full(len(events), record.video_id))
