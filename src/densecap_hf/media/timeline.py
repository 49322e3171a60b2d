"""One pass over a file's packets, with no decoding: when each frame is shown, and whether all are there."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from densecap_hf.media import limits
from densecap_hf.media.container import VideoFile, stated_duration

# Broadcast streams are joined end to end, so their clocks may restart or jump.
_SPLICED_FORMATS = {"mpegts", "mpeg"}
_MAX_CLOCK_STEP = 10.0


@dataclass(frozen=True)
class Timeline:
    """The picture's packets in the file's order. Times are seconds on a player's clock."""

    times: NDArray[np.float64]
    sizes: NDArray[np.int64]
    keyframes: NDArray[np.bool_]
    shown: NDArray[np.bool_]  # false for what an edit list trims away
    duration: float
    pixel_aspect: float


class Clock:
    """Gives each packet of one stream the time at which a player presents it."""

    def __init__(self, container: InputContainer, stream: av.stream.Stream, default_step: float) -> None:
        self.tick = float(stream.time_base)
        self.origin = None if container.start_time is None else container.start_time / av.time_base
        self.spliced = container.format.name in _SPLICED_FORMATS
        self.default_step = default_step
        self.previous: float | None = None
        self.end = 0.0

    def time(self, packet: av.Packet) -> float:
        stamp = packet.pts if packet.pts is not None else packet.dts
        if stamp is None:
            time = self.end
        else:
            if self.origin is None:
                self.origin = stamp * self.tick
            order = (stamp if packet.dts is None else packet.dts) * self.tick
            if (
                self.spliced
                and self.previous is not None
                and not -1 < order - self.previous < _MAX_CLOCK_STEP
            ):
                self.origin = stamp * self.tick - self.end
            self.previous = order
            time = stamp * self.tick - self.origin
        if not packet.is_discard:
            self.end = max(self.end, time + ((packet.duration or 0) * self.tick or self.default_step))
        return time


def picture_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """The packets that a `Timeline` describes."""
    return (packet for packet in container.demux(stream) if packet.size)


def scan(file: VideoFile) -> Timeline:
    """Refuses a file that is cut short or past a limit, before any work is spent on it."""
    times, sizes, keyframes, shown = array("d"), array("q"), array("b"), array("b")
    with file.open() as (container, stream):
        clock = Clock(container, stream, 1 / float(stream.guessed_rate or 25))
        index, stated, reached = stream.index, stated_duration(container), 0.0
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        for packet in container.demux():
            if packet.pts is not None:
                reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream_index != index or not packet.size:
                continue
            times.append(clock.time(packet))
            sizes.append(packet.size)
            keyframes.append(packet.is_keyframe)
            shown.append(not packet.is_discard)
            file.check_length(clock.end)
            if len(times) > limits.MAX_FRAMES:
                raise file.error(f"has more than the limit of {limits.MAX_FRAMES:,} frames")
    if not any(shown) or clock.end <= 0:
        raise file.error("truncated or damaged: no frame could be read")
    if stated and max(reached, clock.end) < stated - 1:
        raise file.error(f"truncated or damaged: only {clock.end:.1f} s of {stated:.1f} s could be read")
    if clock.end > limits.SPARSE_SECONDS and len(times) < limits.MIN_FRAMES_A_MINUTE * clock.end / 60:
        raise file.error(
            f"claims a duration of {clock.end / 3600:.1f} hours with only {len(times)} frames; "
            f"past one hour the limit is at least {limits.MIN_FRAMES_A_MINUTE} frame a minute"
        )
    flags = np.array([keyframes, shown], dtype=bool)
    return Timeline(np.array(times), np.array(sizes), flags[0], flags[1], round(clock.end, 6), pixel_aspect)
