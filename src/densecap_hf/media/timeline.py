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
from densecap_hf.media.integrity import first_break, nal_prefix_size, units_fill

# Broadcast streams are joined end to end, so their clocks may restart or jump.
_SPLICED_FORMATS = {"mpegts", "mpeg"}
_MAX_CLOCK_STEP = 10.0
# Encoders start the picture this little after the sound. It must not change which frames are sampled.
_MAX_CODEC_DELAY = 0.2
_MAX_SHORTFALL = 1.0


@dataclass(frozen=True)
class Timeline:
    """The picture's packets in the file's order. Times are seconds on a player's clock."""

    times: NDArray[np.float64]
    sizes: NDArray[np.int64]
    keyframes: NDArray[np.bool_]
    shown: NDArray[np.bool_]  # false for what an edit list trims, or what precedes the first keyframe
    duration: float
    delay: float  # what was taken off the times of a `Clock`
    pixel_aspect: float


class Clock:
    """Gives each packet of one stream its time from the start of the file."""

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
            order = (stamp if packet.dts is None else packet.dts) * self.tick
            jumped = self.previous is not None and not -1 < order - self.previous < _MAX_CLOCK_STEP
            if self.origin is None or (self.spliced and jumped):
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
    """Refuses a file that is cut short, garbled or past a limit, before any work is spent on it."""
    times, sizes, keyframes, shown = array("d"), array("q"), array("b"), array("b")
    with file.open() as (container, stream):
        clock = Clock(container, stream, 1 / float(stream.guessed_rate or 25))
        stated, index, reached = stated_duration(container), stream.index, 0.0
        broken_at = first_break(file.path, container.format.name)
        ticks = [float(each.time_base or 0) for each in container.streams]
        prefix_size = nal_prefix_size(stream.codec_context)
        try:
            for packet in container.demux():
                if packet.pts is not None and packet.stream_index < len(ticks):
                    reached = max(reached, (packet.pts + (packet.duration or 0)) * ticks[packet.stream_index])
                if packet.stream_index != index or not packet.size:
                    continue
                if broken_at is not None and (packet.pos or 0) + packet.size > broken_at:
                    break
                if prefix_size and not units_fill(packet, prefix_size):
                    raise file.damage(clock.end, stated)
                times.append(clock.time(packet))
                sizes.append(packet.size)
                keyframes.append(packet.is_keyframe)
                shown.append(not packet.is_discard)
                file.check_length(clock.end)
                if len(times) > limits.MAX_FRAMES:
                    raise file.error(f"has more than the limit of {limits.MAX_FRAMES:,} frames")
        except av.FFmpegError:
            raise file.damage(clock.end, stated) from None
        short = stated is not None and max(reached, clock.end) < stated - _MAX_SHORTFALL
        if broken_at is not None or short or not any(shown) or clock.end <= 0:
            raise file.damage(clock.end, stated)
        if clock.end > limits.SPARSE_SECONDS and len(times) < limits.MIN_FRAMES_A_MINUTE * clock.end / 60:
            raise file.error(
                f"claims a duration of {clock.end / 3600:.1f} hours with only {len(times)} frames; "
                f"past one hour the limit is at least {limits.MIN_FRAMES_A_MINUTE} frame a minute"
            )
        starts, is_key, is_shown = np.array(times), np.array(keyframes, bool), np.array(shown, bool)
        first_key = int(is_key.argmax())
        if is_shown[first_key]:
            is_shown &= (np.arange(len(starts)) >= first_key) & (starts >= starts[first_key])
        ordered = np.sort(starts[is_shown])
        delay = float(ordered[0]) if ordered[0] < _MAX_CODEC_DELAY else 0.0
        duration = round(_end(ordered, clock.end, container, stream) - delay, 6)
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
    return Timeline(starts - delay, np.array(sizes), is_key, is_shown, duration, delay, pixel_aspect)


def _end(starts: NDArray[np.float64], end: float, container: InputContainer, stream: av.VideoStream) -> float:
    """When the last frame leaves the screen. Packets often state only the stream's nominal frame length."""
    if (stated := stated_duration(container)) is None:
        return end
    if stream.duration and "mp4" in container.format.name:
        stated_end = float(starts[0] + stream.duration * stream.time_base)
        return min(end, stated_end) if stated_end > starts[-1] else end
    held = float(2 * starts[-1] - starts[-2]) if len(starts) > 1 else end
    return max(end, min(held, stated)) if held > end + 0.01 else end
