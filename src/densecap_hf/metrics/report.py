"""Scores together with what they were made from, so that any video, or any resampling, can be scored too."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000


@dataclass(frozen=True)
class Report:
    """Figures are times 100.

    Attributes:
        ids: The videos.
        tallies: `(videos, columns)`, which add up over videos.
        summarise: The figures of a sum of tallies. Its plain numbers are the headline metrics.
        facts: The settings, and the counts of videos.
        notes: What a reader of the figures should know about the input, a line each.
    """

    ids: list[str]
    tallies: NDArray[np.float64]
    summarise: Callable[[NDArray[np.float64]], dict[str, Any]]
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def scores(self) -> dict[str, Any]:
        return self.summarise(self.tallies.sum(axis=0)) | self.facts

    @property
    def per_video(self) -> dict[str, dict[str, Any]]:
        return {video: self.summarise(row) for video, row in zip(self.ids, self.tallies, strict=True)}

    def intervals(self, resamples: int = RESAMPLES) -> dict[str, tuple[float, float]]:
        """Each headline metric's 95% percentile interval, from drawing the videos with replacement."""
        random, videos = np.random.default_rng(0), len(self.ids)
        draws: dict[str, list[float]] = {}
        for _ in range(resamples):
            times_drawn = np.bincount(random.integers(videos, size=videos), minlength=videos)
            for name, value in self.summarise(times_drawn @ self.tallies).items():
                if isinstance(value, float):
                    draws.setdefault(name, []).append(value)
        bounds = {name: np.percentile(values, [2.5, 97.5]).tolist() for name, values in draws.items()}
        return {name: (low, high) for name, (low, high) in bounds.items()}
