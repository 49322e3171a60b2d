"""A corpus whose videos are made up anew each time that they are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from densecap_hf.segments import count_segments, to_segments
from training.corpus import Example, Record
from training.recipe import Simulation
from training.simulation.footage import Camera, unit

_REFERENCES_SEEN = 6
"""A picture shows more than one caption says, and less than all of them. Only those shown are targets, so
that a model learns to say what it sees."""
_CLIP_SEGMENTS = (2, 14)
_PROLONGING, _PROLONGING_NOISE = 30, 0.7


@dataclass
class SimulatedCorpus:
    """`meanings` has, for each record, each event's `(references, dim)`."""

    records: Sequence[Record]
    meanings: Sequence[Sequence[NDArray[np.float16]]]
    camera: Camera
    settings: Simulation
    segment_seconds: float

    def seconds(self, index: int) -> float:
        known, guessed = self.records[index].duration, _PROLONGING if self._is_prolonged(index) else 6
        return self._clips(index) * (known if np.isfinite(known) else guessed * self.segment_seconds)

    def example(self, index: int, random: np.random.Generator) -> Example:
        others = random.integers(len(self.records), size=self._clips(index) - 1)
        parts = [self.film(each, random) for each in random.permutation([index, *others])]
        if self._is_prolonged(index):
            return self._prolonged(parts[0], random)
        starts = np.cumsum([0, *(len(part.features) for part in parts[:-1])]) * self.segment_seconds
        return Example(
            np.concatenate([part.features for part in parts]),
            starts[-1] + parts[-1].duration,
            np.concatenate([part.spans + start for part, start in zip(parts, starts, strict=True)]),
            [references for part in parts for references in part.references],
            [topic for part in parts for topic in part.topics],
        )

    @cached_property
    def event_looks(self) -> NDArray[np.float32]:
        """What each event of each record shows on average, `(events, dim)`."""
        means = ([references.mean(axis=0) for references in video] for video in self.meanings)
        return np.concatenate([self._looks(video, np.eye(len(video), dtype=np.float32)) for video in means])

    def _looks(
        self, meanings: Sequence[NDArray[np.floating]], covers: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """What moments of one video show, from its events' meanings and `(moments, events)` coverage."""
        events = unit(np.stack(meanings))
        shares = self.settings.event_weight * covers / covers.sum(axis=1, keepdims=True).clip(min=1)
        # A frame shows its whole scene, which all the video's captions describe together.
        return shares @ events + self.settings.video_weight * unit(events.mean(axis=0))

    def _clips(self, index: int) -> int:
        """Every other example is one clip alone, and the rest have from 2 to `stitch`."""
        return 1 if self.settings.stitch == 1 or index % 2 else 2 + index // 2 % (self.settings.stitch - 1)

    def _is_prolonged(self, index: int) -> bool:
        return self.settings.stitch > 1 and index % 8 in (1, 3, 5)

    def _prolonged(self, clip: Example, random: np.random.Generator) -> Example:
        """The clip amid more footage of its subject, which no long video would otherwise show."""
        before, after = random.integers(1, _PROLONGING, size=2).tolist()
        look = np.tile(unit(clip.features - self.camera.image_mean).mean(axis=0), (before + after, 1))
        more = self.camera.shoot(look, np.zeros(len(look), dtype=bool), _PROLONGING_NOISE, random)
        features, seconds = np.insert(more, before, clip.features, axis=0), self.segment_seconds
        return replace(
            clip, features=features, duration=len(features) * seconds, spans=clip.spans + before * seconds
        )

    def film(self, index: int, random: np.random.Generator) -> Example:
        """One record alone."""
        record = self.records[index]
        if not np.isfinite(record.duration):
            ends = record.spans[np.isfinite(record.spans)]
            duration = max(random.integers(*_CLIP_SEGMENTS) * self.segment_seconds, ends.max())
            record = replace(record, duration=duration, spans=record.spans.clip(max=duration))
        count = count_segments(record.duration, self.segment_seconds)
        start, end = to_segments(record.spans, count, self.segment_seconds).T
        place = np.arange(count)[:, None]
        covers = ((start <= place) & (place < end)).astype(np.float32)
        seen = [random.permutation(len(event))[:_REFERENCES_SEEN] for event in self.meanings[index]]
        shown = zip(self.meanings[index], seen, strict=True)
        meanings = self._looks([event[some].mean(axis=0, dtype=np.float32) for event, some in shown], covers)
        told = zip(record.references, seen, strict=True)
        record = replace(record, references=[[event[i] for i in some] for event, some in told])
        changes = ((place == start) | (place == end)).any(axis=1)
        return Example.of(record, self.camera.shoot(meanings, changes, self.settings.noise, random))
