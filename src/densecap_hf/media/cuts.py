"""Cheap looks at the picture: where it cuts, where it stands still and where it is blank."""

from array import array
from functools import lru_cache
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from densecap_hf.media.frames import TIME_TOLERANCE

# Differences are in levels of 255.
_CUT_DIFFERENCE = 18
_CUT_OVER_NEIGHBOURS = 2
_REPEAT_DIFFERENCE = 1
_STILL_DIFFERENCE = 5
_BLANK_DIFFERENCE = 8
_MOMENT_SECONDS = 0.25
_BLOCKS, _POINTS = 8 * 16, 4 * 4


class CutFinder:
    """Watches the frames of `frames_at` go by, and keeps how much each differs from the one before."""

    def __init__(self, keyframe_times: NDArray[np.float64]) -> None:
        # An encoder places a keyframe out of its rhythm where it sees a new scene.
        intervals = np.diff(keyframe_times)
        on_time = intervals >= 0.98 * intervals.max(initial=0)
        self._early_keyframes = keyframe_times[1:][~on_time | (on_time.sum() == 1)]
        self._reformatter = VideoReformatter()
        self._previous: tuple[float, int, NDArray[np.int32]] | None = None
        self._times, self._steps, self._gaps = array("d"), array("d"), array("b")

    def watch(self, time: float, frame: av.VideoFrame) -> None:
        if frame.format.name not in ("yuv420p", "yuvj420p") or frame.planes[0].line_size < 0:
            frame = self._reformatter.reformat(frame, 128, 64, "yuv420p", interpolation="POINT", threads=1)
        current = time, frame.pts or 0, _block_sums(frame)
        (last_time, last_number, last), (_, number, tiny) = self._previous or current, current
        self._previous = current
        step = int(np.abs(tiny - last).sum()) / (_BLOCKS * _POINTS)
        # Between repeated frames, as after a change of frame rate, any motion would stand out.
        if step < _REPEAT_DIFFERENCE and self._times and time < self._times[-1] + _MOMENT_SECONDS:
            return
        self._times.append(time)
        self._steps.append(step)
        self._gaps.append(number > last_number + 1 and time > last_time + _MOMENT_SECONDS)

    def edges(self, samples: NDArray[np.float64], grid: NDArray[np.float64]) -> NDArray[np.float64]:
        """The `grid`, with each inner edge moved to the clearest cut between the `samples` around it."""
        times, steps, gaps = np.array(self._times), np.array(self._steps), np.array(self._gaps, dtype=bool)
        # A step over frames that were not decoded holds their motion too. It is a cut if the encoder
        # thought so, or if it is far more than the motion on either side could have added up to.
        speeds = steps / np.diff(times, prepend=-1).clip(TIME_TOLERANCE)
        is_cut = gaps & (np.isin(times, self._early_keyframes) | _stands_out(speeds))
        for kind in (gaps, ~gaps):
            is_cut[kind] |= _stands_out(steps[kind])
        strength = np.where(gaps, steps / 1.5, steps)
        cuts = np.flatnonzero(is_cut & (strength >= _CUT_DIFFERENCE))
        edges = grid.copy()
        for cut in cuts[np.argsort(strength[cuts], kind="stable")]:
            following = np.searchsorted(samples + TIME_TOLERANCE, times[cut])
            if 0 < following < len(samples):
                edges[following] = times[cut]
        return edges


def _stands_out(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Motion and flashes change several frames in a row; a cut changes one."""
    around = np.pad(values, 1)
    return values >= _CUT_OVER_NEIGHBOURS * np.maximum(around[:-2], around[2:])


@lru_cache(maxsize=16)
def _grid(width: int, height: int, line_size: int) -> NDArray[np.int64]:
    """`(points, blocks)` offsets into a plane."""
    rows, columns = np.arange(1, 64, 2) * height // 64, np.arange(1, 128, 2) * width // 128
    offsets = (rows[:, None] * line_size + columns).reshape(8, 4, 16, 4)
    return offsets.transpose(1, 3, 0, 2).reshape(_POINTS, _BLOCKS)


def _block_sums(frame: av.VideoFrame) -> NDArray[np.int32]:
    """A tiny picture from a few points of each plane. Scaling the frame would cost as much as decoding it."""
    points = [
        np.asarray(plane).take(_grid(plane.width, plane.height, plane.line_size)) for plane in frame.planes
    ]
    return np.concatenate(points, axis=1).sum(axis=0, dtype=np.int32)


def signature(picture: Image.Image) -> NDArray[np.int16]:
    """`(32, 32, 3)` means of blocks, in which grain and compression noise cancel."""
    return np.asarray(picture.resize((32, 32), Image.Resampling.BOX), dtype=np.int16)


def look_the_same(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return first.shape == second.shape and bool(np.abs(first - second).max(initial=0) <= _STILL_DIFFERENCE)


def is_blank(blocks: NDArray[np.int16]) -> bool:
    return bool(np.abs(blocks - blocks.mean(axis=(0, 1))).max() <= _BLANK_DIFFERENCE)
