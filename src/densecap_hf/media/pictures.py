"""A decoded frame as a player shows it: upright, in square pixels, in 8-bit RGB."""

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

_SCALING = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_MAX_ASPECT = 8


def display_size(frame: av.VideoFrame, pixel_aspect: float) -> tuple[int, int]:
    width = max(1, round(frame.width * pixel_aspect))
    return (frame.height, width) if _quarter_turns(frame) % 2 else (width, frame.height)


def _quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


class Painter:
    """Turns one stream's frames into pictures whose short side is at most `short_side`."""

    def __init__(self, pixel_aspect: float, short_side: int) -> None:
        self.pixel_aspect = pixel_aspect
        self.short_side = short_side
        self._reformatter = VideoReformatter()
        self._last: tuple[av.VideoFrame, Image.Image] | None = None

    def __call__(self, frame: av.VideoFrame) -> Image.Image:
        if self._last is None or self._last[0] is not frame:
            self._last = frame, self._paint(frame)
        return self._last[1]

    def _paint(self, frame: av.VideoFrame) -> Image.Image:
        size = np.array([frame.width * self.pixel_aspect, frame.height])
        size *= min(1, self.short_side / size.min())
        # A sliver would grow without bound when a backbone scales its short side up.
        width, height = size.clip(1, max(1, size.min()) * _MAX_ASPECT).round().astype(int).tolist()
        scaled = self._reformatter.reformat(
            frame,
            width,
            height,
            "rgb24",
            interpolation=_SCALING,
            src_color_range=frame.color_range,
            threads=1,
        )
        return Image.fromarray(np.rot90(scaled.to_ndarray(), _quarter_turns(frame)))
