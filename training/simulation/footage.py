"""Captions' meanings made to drift and cut as real frames' embeddings do."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_BANK = 16_384
_NOISE_COLOUR = 1 / 3
"""In real clips, what the captions don't explain varies in each direction as this power of their variance."""
_ASIDE = 0.7
"""A picture also shows things that its captions pass over, so noise holds up to this much of another one."""
# Chosen to match real clips, in which a frame's cosine is about 0.85 with the next, and with the clip's mean.
_MAX_CUT_RATE = 0.5
_SHOT_SPREAD = (0.35, 1.15)
_FRAME_SPREAD = 0.35
_FLATTENING = 0.25


def unit(vectors: NDArray[np.floating]) -> NDArray[np.float32]:
    values = vectors.astype(np.float32, copy=False)
    return values / np.sqrt(np.einsum("...i,...i", values, values) + 1e-12)[..., None]


def flattened(meanings: NDArray[np.float32]) -> NDArray[np.float32]:
    """Keys to search by. Captions differ along a few directions far more than frames do, so those shrink."""
    keys = unit(meanings)
    variances, directions = np.linalg.eigh(keys.T @ keys)
    return unit(keys @ ((directions * (variances / variances.mean() + 0.05) ** -_FLATTENING) @ directions.T))


class Camera:
    """Films scenes. One serves all sources, or a model would tell them apart by their noise."""

    def __init__(
        self, sources: Sequence[Sequence[NDArray[np.float16]]], image_mean: NDArray[np.float32], seed: int
    ) -> None:
        """
        Args:
            sources: For each, its events' `(references, dim)` meanings.
            image_mean: The mean of real frames' embeddings, each of unit length.
        """
        random = np.random.default_rng(seed)
        drawn = (events[i] for events in sources for i in random.integers(len(events), size=4096).tolist())
        sample = unit(np.stack([event.mean(axis=0, dtype=np.float32) for event in drawn]))
        spreads, directions = np.linalg.eigh(sample.T @ sample)
        colouring = (directions * spreads.clip(min=0) ** (_NOISE_COLOUR / 2)) @ directions.T
        # Drawing from a bank is many times cheaper than drawing afresh.
        haze = unit(random.standard_normal((_BANK, len(image_mean)), dtype=np.float32) @ colouring)
        asides = sample[random.integers(len(sample), size=_BANK)] * random.uniform(0, _ASIDE, (_BANK, 1))
        self.bank = unit(haze + asides)
        self.image_mean, self.seed = image_mean, seed

    def noise(self, count: int, random: np.random.Generator) -> NDArray[np.float32]:
        return self.bank[random.integers(_BANK, size=count)]

    def shoot(
        self,
        meanings: NDArray[np.float32],
        changes: NDArray[np.bool_],
        noise: float,
        random: np.random.Generator,
    ) -> NDArray[np.float32]:
        """One scene's embeddings, `(segments, dim)`.

        Args:
            meanings: What each segment shows.
            changes: True at the segments where an event starts or ends, and a cut is likelier.
            noise: How far the whole scene is from what its captions say.
        """
        count = len(meanings)
        offset = np.subtract(*self.noise(2, random)) * (noise * random.uniform(0.6, 1.3) / 2**0.5)
        cuts = random.random(count) < random.uniform(0, _MAX_CUT_RATE) + 0.5 * changes
        scene = unit(unit(meanings) + offset)
        shots = self.noise(int(cuts.sum()) + 1, random)[cuts.cumsum()] * random.uniform(*_SHOT_SPREAD)
        return self._as_image(unit(scene + shots + _FRAME_SPREAD * self.noise(count, random)))

    def _as_image(self, directions: NDArray[np.float32]) -> NDArray[np.float32]:
        """The unit vectors that lie in these directions from the image mean, where real frames would."""
        along = directions @ self.image_mean
        distance = np.sqrt(along**2 + 1 - self.image_mean @ self.image_mean) - along
        return self.image_mean + distance[:, None] * directions
