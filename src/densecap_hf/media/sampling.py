"""What the backbones are shown of each segment."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from densecap_hf.media.container import VideoFile
from densecap_hf.media.cuts import CutFinder
from densecap_hf.media.frames import frames_at
from densecap_hf.media.pictures import Painter
from densecap_hf.media.sound import sound_between
from densecap_hf.media.timeline import scan
from densecap_hf.segments import count_segments


@dataclass(frozen=True)
class Needs:
    """What to take from each segment. Sizes bound a picture's short side; a zero asks for nothing."""

    picture_size: int = 512
    clip_frames: int = 0
    clip_size: int = 0
    sample_rate: int = 0


@dataclass(frozen=True)
class Sample:
    """One segment: the picture at its middle, frames spread evenly over it, and its sound."""

    picture: Image.Image
    clip: list[Image.Image]
    sound: NDArray[np.float32]


class SegmentReader:
    """Reads a video once, as a stream of samples."""

    def __init__(self, file: VideoFile, segment_seconds: float) -> None:
        self.file = file
        self.timeline = scan(file)
        self.duration = self.timeline.duration
        starts = np.arange(count_segments(self.duration, segment_seconds)) * segment_seconds
        self.spans = np.stack([starts, np.minimum(starts + segment_seconds, self.duration)], axis=1)
        self._cuts = CutFinder(self.timeline.times[self.timeline.keyframes])

    def samples(self, needs: Needs) -> Iterator[Sample]:
        shares = (np.arange(needs.clip_frames) + 0.5) / max(1, needs.clip_frames)
        middle = int(np.searchsorted(shares, 0.5))
        shares = np.insert(shares, middle, 0.5)
        times = self.spans[:, :1] + shares * np.diff(self.spans)
        frames = frames_at(self.file, self.timeline, times.ravel(), self._cuts.watch)
        paint = Painter(self.timeline.pixel_aspect, needs.picture_size)
        paint_clip = Painter(self.timeline.pixel_aspect, needs.clip_size)
        sounds: Iterator[NDArray[np.float32]] = repeat(np.zeros(0, dtype=np.float32))
        if needs.sample_rate:
            sounds = sound_between(self.file, self.spans + self.timeline.delay, needs.sample_rate)
        pictures: list[Image.Image] = []
        for frame in frames:
            pictures.append(paint(frame) if len(pictures) == middle else paint_clip(frame))
            if len(pictures) == len(shares):
                yield Sample(pictures.pop(middle), pictures, next(sounds))
                pictures = []

    def edges(self) -> NDArray[np.float64]:
        """The segments' edges, moved to the cuts that `samples` came across."""
        return self._cuts.edges(self.spans.mean(axis=1), np.append(self.spans[:, 0], self.duration))
