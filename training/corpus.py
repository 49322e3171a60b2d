"""Annotated videos as the stages read them, wherever their features come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray

from densecap_hf.tokenization import split_words
from training.data.notices import notice
from training.data.store import FeatureStore

NO_TOPIC = -1


@dataclass
class Record:
    """One video's events. A reference is its words joined by spaces; `written` has them as annotated."""

    video_id: str
    duration: float
    spans: NDArray[np.float64]
    references: list[list[str]]
    written: list[list[str]]
    topic: int = NO_TOPIC


@dataclass
class Example:
    """`features` is `(segments, dim)`. The other sequences have an entry for each event."""

    features: NDArray[np.float32]
    duration: float
    spans: NDArray[np.float64]
    references: list[list[str]]
    topics: list[int]

    @classmethod
    def of(cls, record: Record, features: NDArray[np.float32]) -> Example:
        topics = [record.topic] * len(record.spans)
        return cls(features, record.duration, record.spans, record.references, topics)


class Corpus(Protocol):
    records: Sequence[Record]

    def seconds(self, index: int) -> float:
        """Roughly how long the example is, so that like can be batched with like."""

    def example(self, index: int, random: np.random.Generator) -> Example: ...


@dataclass
class StoredCorpus:
    records: Sequence[Record]
    store: FeatureStore

    def seconds(self, index: int) -> float:
        return self.records[index].duration

    def example(self, index: int, random: np.random.Generator) -> Example:
        return Example.of(self.records[index], self.store[self.records[index].video_id])


def to_records(rows: Dataset, name: str) -> list[Record]:
    records, wordless = [], []
    for row in rows.to_list():
        spans, references, written = [], [], []
        for span, sentences in zip(row["spans"], row["sentences"], strict=True):
            pairs = [(" ".join(split_words(sentence)), sentence) for sentence in sentences]
            wordless += [f"{row['video_id']} {sentence!r}" for words, sentence in pairs if not words]
            if pairs := [pair for pair in pairs if pair[0]]:
                spans.append(span)
                references.append([words for words, _ in pairs])
                written.append([sentence for _, sentence in pairs])
        if spans:
            records.append(
                Record(row["video_id"], row["duration"], np.array(spans), references, written, row["topic"])
            )
    notice(f"{name}: captions without a word left out", wordless)
    return records
