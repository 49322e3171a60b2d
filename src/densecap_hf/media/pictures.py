"""A decoded frame as a player shows it: upright, in square pixels, in 8-bit RGB."""

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, Interpolation, VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from densecap_hf.media.hdr import HLG, PQ, tone_map

_SCALING = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
# A sliver would grow without bound when a backbone scales its short side up.
_MAX_ASPECT = 16


def display_size(frame: av.VideoFrame, pixel_aspect: float) -> tuple[int, int]:
    width = max(1, round(frame.width * pixel_aspect))
    return (frame.height, width) if _is_sideways(_display_matrix(frame)) else (width, frame.height)


def _display_matrix(frame: av.VideoFrame) -> NDArray[np.int64]:
    """`(x, y) @ matrix` points to where a pixel is shown. Unlike an angle, it also holds mirroring."""
    data = frame.side_data.get("DISPLAYMATRIX")
    matrix = np.eye(3) if data is None else np.frombuffer(bytes(data), dtype=np.int32).reshape(3, 3)
    return matrix[:2, :2].astype(np.int64)


def _is_sideways(matrix: NDArray[np.int64]) -> bool:
    return bool(abs(matrix[0, 1]) > abs(matrix[0, 0]))


class Painter:
    """Turns one stream's frames into pictures whose short side is at most `short_side`."""

    def __init__(self, pixel_aspect: float, short_side: int) -> None:
        self.pixel_aspect = pixel_aspect
        self.short_side = short_side
        self._reformatter = VideoReformatter()
        self._matrix: NDArray[np.int64] | None = None
        self._last: tuple[av.VideoFrame, Image.Image] | None = None

    def __call__(self, frame: av.VideoFrame) -> Image.Image:
        if self._last is None or self._last[0] is not frame:
            self._last = frame, Image.fromarray(self._upright(self._pixels(frame), frame))
        return self._last[1]

    def _pixels(self, frame: av.VideoFrame) -> NDArray[np.uint8]:
        size = np.array([frame.width * self.pixel_aspect, frame.height])
        size *= min(1, self.short_side / size.min())
        width, height = size.clip(1, max(1, size.min()) * _MAX_ASPECT).round().astype(int).tolist()
        is_hdr = frame.color_trc in (PQ, HLG)
        pixels = self._reformatter.reformat(
            frame,
            width,
            height,
            "rgb48le" if is_hdr else "rgb24",
            interpolation=_SCALING,
            src_color_range=frame.color_range,
            threads=1,
        ).to_ndarray()
        if is_hdr:
            return tone_map(
                np.asarray(pixels, np.uint16), frame.color_trc, frame.color_primaries != ColorPrimaries.BT709
            )
        return np.asarray(pixels, np.uint8)

    def _upright(self, pixels: NDArray[np.uint8], frame: av.VideoFrame) -> NDArray[np.uint8]:
        if self._matrix is None:
            self._matrix = _display_matrix(frame)
        matrix = self._matrix
        if _is_sideways(matrix):
            pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
        return pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1]
