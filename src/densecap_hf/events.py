"""Plain data that every stage shares. Times are in seconds."""

from collections.abc import Callable
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

Span = tuple[float, float]

Progress = Callable[[float, float | None], None]
"""Called with the seconds of video read so far, and the video's length if the file states it."""


class Event(TypedDict):
    start: float
    end: float
    caption: str
    score: float
    proposal_score: float
    caption_score: float


def tiou(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Temporal intersection over union of `(n, 2)` spans with `(m, 2)` spans, as `(n, m)`.

    The arithmetic is the official evaluator's, whose epsilon puts an exact half just below 0.5.
    """
    a = np.asarray(first, dtype=np.float64).reshape(-1, 1, 2)
    b = np.asarray(second, dtype=np.float64).reshape(1, -1, 2)
    overlap = np.maximum(0, np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0]))
    hull = np.maximum(a[..., 1], b[..., 1]) - np.minimum(a[..., 0], b[..., 0])
    return overlap / (np.minimum(hull, a[..., 1] - a[..., 0] + b[..., 1] - b[..., 0]) + 1e-8)
