"""Cheap looks at the picture: where it cuts, where it stands still and where it is blank."""

from array import array
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image

# Differences are in levels of 255.
_CUT_DIFFERENCE = 16
_CUT_DIFFERENCE_ACROSS_GAP = 32
_CUT_OVER_NEIGHBOURS = 2
_GAP_SECONDS = 0.5
_STILL_DIFFERENCE = 5
_BLANK_DIFFERENCE = 8


class CutFinder:
    """Watches frames go by, and keeps how much each differs from the one before."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._previous: NDArray[np.int16] | None = None
        self._times, self._steps = array("d"), array("d")

    def watch(self, time: float, frame: av.VideoFrame) -> None:
        sparse = self._reformatter.reformat(frame, 64, 32, "rgb24", interpolation="POINT", threads=1)
        tiny = np.asarray(Image.fromarray(sparse.to_ndarray()).reduce(4), dtype=np.int16)
        self._times.append(time)
        self._steps.append(0 if self._previous is None else np.abs(tiny - self._previous).sum() / tiny.size)
        self._previous = tiny

    def edges(self, samples: NDArray[np.float64], grid: NDArray[np.float64]) -> NDArray[np.float64]:
        """The `grid`, with each inner edge moved to the clearest cut between the `samples` around it."""
        times, steps = np.array(self._times), np.array(self._steps)
        padded = np.pad(steps, 1)
        gaps = np.diff(times, prepend=0) > _GAP_SECONDS
        # Motion and flashes change several frames in a row; a cut changes one.
        cuts = np.flatnonzero(
            (steps >= np.where(gaps, _CUT_DIFFERENCE_ACROSS_GAP, _CUT_DIFFERENCE))
            & (steps >= _CUT_OVER_NEIGHBOURS * np.maximum(padded[:-2], padded[2:]))
        )
        edges = grid.copy()
        for cut in cuts[np.argsort(steps[cuts], kind="stable")]:
            following = np.searchsorted(samples + 1e-3, times[cut])
            if 0 < following < len(samples):
                edges[following] = times[cut]
        return edges


def signature(picture: Image.Image) -> NDArray[np.int16]:
    """`(32, 32, 3)` means of blocks, in which grain and compression noise cancel."""
    return np.asarray(picture.resize((32, 32), Image.Resampling.BOX), dtype=np.int16)


def look_the_same(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return first.shape == second.shape and bool(np.abs(first - second).max(initial=0) <= _STILL_DIFFERENCE)


def is_blank(blocks: NDArray[np.int16]) -> bool:
    return bool(np.abs(blocks - blocks.mean(axis=(0, 1))).max() <= _BLANK_DIFFERENCE)
