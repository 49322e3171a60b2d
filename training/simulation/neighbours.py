"""Which of a source's sentences might have been written about a picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from training.corpus import Record
from training.simulation.footage import unit

# A sentence's log-weight, for each unit of cosine or of distance between places.
_EVENT_SHARPNESS, _VIDEO_SHARPNESS, _PLACE_SHARPNESS = 20.0, 12.0, 3.0
_SENTENCES = 1000


class Sights(NamedTuple):
    """A row an event: how it and its whole video look, centred and of unit length, and its `places`."""

    events: NDArray[np.float32]
    videos: NDArray[np.float32]
    places: NDArray[np.float32]
    video_ids: NDArray[np.str_]


def places(record: Record) -> NDArray[np.float32]:
    """Each event's start and end as shares of its video. A clip of unknown length is all one event."""
    shares = record.spans / record.duration
    return np.where(np.isfinite(shares), shares, [0, 1]).clip(0, 1).astype(np.float32)


class Neighbours:
    """`meanings` has, for each record, each event's `(references, dim)`."""

    def __init__(self, records: Sequence[Record], meanings: Sequence[Sequence[NDArray[np.float16]]]) -> None:
        self.records = records
        events = [event for video in meanings for event in video]
        self.sentences = unit(np.concatenate(events))
        self.counts = np.array([len(event) for event in events])
        self.firsts = self.counts.cumsum() - self.counts
        self.events = unit(np.add.reduceat(self.sentences, self.firsts))
        lengths = np.array([len(video) for video in meanings])
        self.videos = unit(np.add.reduceat(self.events, lengths.cumsum() - lengths))
        self.video_of = np.repeat(np.arange(len(records)), lengths)
        self.numbers = {record.video_id: number for number, record in enumerate(records)}
        self.places = torch.from_numpy(np.concatenate([places(record) for record in records]))

    def weights(self, sights: Sights) -> csr_matrix:
        """`(sights, sentences)`, each row summing to one.

        A simulated video's own sentences are left out: a real one's are not among them either.
        """
        videos = _VIDEO_SHARPNESS * sights.videos @ self.videos.T
        for row, video_id in zip(videos, sights.video_ids, strict=True):
            if video_id in self.numbers:
                row[self.numbers[video_id]] = -1000
        distances = torch.cdist(torch.from_numpy(sights.places), self.places, p=1).numpy()
        settings = videos[:, self.video_of] - _PLACE_SHARPNESS * distances
        overall = settings + _EVENT_SHARPNESS * sights.events @ self.events.T
        # Events are compared first, as one with many references would make every search that much longer.
        count = min(len(self.events), int(np.ceil(_SENTENCES / self.counts.mean())))
        columns, values = [], []
        for look, setting, row in zip(sights.events, settings, overall, strict=True):
            nearest = np.argpartition(row, -count)[-count:]
            counts = self.counts[nearest]
            told = np.repeat(self.firsts[nearest] - counts.cumsum() + counts, counts) + np.arange(
                counts.sum()
            )
            logits = np.repeat(setting[nearest], counts) + _EVENT_SHARPNESS * (self.sentences[told] @ look)
            weights = np.exp(logits - logits.max())
            columns.append(told)
            values.append(weights / weights.sum())
        starts = np.cumsum([0, *map(len, columns)])
        shape = len(overall), len(self.sentences)
        return csr_matrix((np.concatenate(values), np.concatenate(columns), starts), shape)
