"""A video as a run of equal segments: the one place that maps seconds to segments and back."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

SEGMENT_SECONDS = 64 / 30


@dataclass(frozen=True)
class Backbone:
    """One modality's encoder. `name` is a Hub id or a folder; None marks features imported from elsewhere."""

    kind: Literal["image", "motion", "audio"]
    name: str | None
    dim: int


@dataclass(frozen=True)
class FeatureSettings:
    """What a segment's feature vector is: each backbone's output, joined in this order."""

    backbones: tuple[Backbone, ...]
    segment_seconds: float = SEGMENT_SECONDS

    @property
    def dim(self) -> int:
        return sum(backbone.dim for backbone in self.backbones)


@dataclass(frozen=True)
class VideoFeatures:
    """All that is kept of a video.

    Attributes:
        features: `(segments, dim)`, as the backbones give them.
        duration: The picture's length.
        edges: `(segments + 1,)`, rising from 0 to `duration`. Edge `i` is where an event that opens with
            segment `i` starts: the cut between the frames sampled for segments `i - 1` and `i`, if there
            is one, and otherwise the segment's own start.
        blank: `(segments,)`, true where the picture is one flat colour.
    """

    features: NDArray[np.float32]
    duration: float
    edges: NDArray[np.float64]
    blank: NDArray[np.bool_]

    @classmethod
    def on_grid(cls, features: NDArray[np.float32], duration: float, segment_seconds: float) -> VideoFeatures:
        """Features of which nothing else is known: no cuts, and nothing blank."""
        edges = np.append(np.arange(len(features)) * segment_seconds, duration)
        return cls(features, duration, edges, np.zeros(len(features), dtype=bool))


def count_segments(duration: float, segment_seconds: float) -> int:
    """A remainder is a segment if the video reaches its middle; otherwise it joins the last one."""
    return max(1, int(np.ceil(duration / segment_seconds - 0.5)))


def to_segments(spans: ArrayLike, count: int, segment_seconds: float) -> NDArray[np.int64]:
    """`(n, 2)` spans in seconds as half-open ranges of the segments whose middles they hold.

    A span that holds no middle gets the segment around its own.
    """
    position = np.asarray(spans, dtype=np.float64).reshape(-1, 2) / segment_seconds
    ranges = np.ceil(position - 0.5).clip(0, count).astype(np.int64)
    nearest = position.mean(axis=1).clip(0, count - 1).astype(np.int64)
    return np.where(ranges[:, 1:] > ranges[:, :1], ranges, nearest[:, None] + [0, 1])
