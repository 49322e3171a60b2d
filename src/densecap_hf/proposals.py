"""Candidate events: windows whose lengths are learnt shares of the video, slid along it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

POSITIVE_TIOU = 0.7
NEGATIVE_TIOU = 0.5


def fit_window_proportions(shares: ArrayLike, count: int = 20) -> list[float]:
    """K-means centres of the true events' lengths, each given as a share of its video."""
    values = np.sort(np.asarray(shares, dtype=np.float64).clip(max=1))
    # An even start needs no seed, and leaves few of the short windows that give most of the candidates.
    centres = np.unique(values[0] + (values[-1] - values[0]) * (np.arange(count) + 0.5) / count)
    for _ in range(1000):
        clusters = np.split(values, np.searchsorted(values, (centres[1:] + centres[:-1]) / 2))
        previous, centres = centres, np.array([cluster.mean() for cluster in clusters if len(cluster)])
        if np.array_equal(previous, centres):
            break
    return centres.round(5).tolist()


def sliding_windows(segments: int, proportions: Sequence[float]) -> NDArray[np.int64]:
    """Each window slid in steps of a quarter of its length, as distinct `(n, 2)` ranges of segments."""
    windows = []
    for proportion in proportions:
        length = max(1.0, proportion * segments)
        # The last window is flush with the end, where many events end.
        starts = np.append(np.arange(0, segments - length, length / 4), segments - length)
        windows.append(np.floor(np.stack([starts, starts + length], axis=1) + 0.5 + 1e-9))
    start, end = np.concatenate(windows).astype(np.int64).T
    return np.stack(np.divmod(np.unique(start * (segments + 1) + end), segments + 1), axis=1)
