"""The frames that a player shows at given times, with as little decoding as the file allows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise, repeat

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from densecap_hf.media.container import VideoFile
from densecap_hf.media.timeline import Timeline, picture_packets

# In pixels a second. Small videos are decoded whole, which places their cuts exactly; middling ones
# less the frames that no other is built on; large ones only as far as each wanted frame.
_SMALL_RATE, _MIDDLING_RATE = 2.5e6, 1e7
_MIN_KEYFRAME_SPACING = 0.25
# These state each packet's display time; in others only the decoder knows the order.
_TIMED_FORMATS = ("mov", "matroska", "mpegts", "flv")
_CODECS_WITH_UNREFERENCED_FRAMES = {"h264", "hevc"}
_PROGRESSIVE = 1
# Matroska rounds times to a millisecond.
TIME_TOLERANCE = 2e-3
# Threads cost more than they save on smaller pictures.
_THREADED_PIXELS = 500_000

Mask = NDArray[np.bool_]
Watcher = Callable[[float, av.VideoFrame], None]


def frames_at(
    file: VideoFile, timeline: Timeline, times: NDArray[np.float64], watch: Watcher | None = None
) -> Iterator[av.VideoFrame]:
    """One frame for each of the rising `times`; the same object where a frame stays on screen.

    `watch` sees every frame that is decoded on the way, and those at which the scene may change.
    """
    order = np.flatnonzero(timeline.shown)
    order = order[np.argsort(timeline.times[order], kind="stable")]
    starts = timeline.times[order]
    ranks = np.full(len(timeline.times), -1)
    ranks[order] = np.arange(len(order))
    wanted_ranks = (np.searchsorted(starts, times + TIME_TOLERANCE, side="right") - 1).clip(0)
    with file.open() as (container, stream):
        plans = _plans(container, stream, timeline, np.isin(ranks, wanted_ranks), watch is not None)
    done, reached = 0, -1
    for plan in plans:
        skipping, frame = plan is not plans[-1], None
        with file.open() as (container, stream), suppress(av.FFmpegError):
            for frame in _decode(container, stream, ranks, *plan):
                if (rank := frame.pts or 0) < 0:
                    continue
                missed = skipping and done < len(times) and wanted_ranks[done] < rank
                if missed or frame.is_corrupt or frame.decode_error_flags:
                    break
                if watch and rank > reached:
                    watch(float(starts[rank]), frame)
                reached = max(reached, rank)
                while done < len(times) and wanted_ranks[done] <= rank:
                    done += 1
                    yield frame
            else:
                if done == len(times):
                    return
                # Where packets carry no display order, the last few may come out under other numbers.
                if frame is not None and not skipping and starts[wanted_ranks[-1]] < starts[reached] + 1:
                    yield from repeat(frame, len(times) - done)
                    return
    raise file.damage(float(starts[max(reached, 0)]), timeline.duration)


def _plans(
    container: InputContainer, stream: av.VideoStream, timeline: Timeline, wanted: Mask, watching: bool
) -> list[tuple[Mask, Mask]]:
    """Which packets to feed to the decoder, and which of those must give a frame.

    The last plan is always to decode everything: some streams mark as keyframes what can't be started from.
    """
    codec = stream.codec_context
    everything = np.arange(len(wanted)) >= timeline.keyframes.argmax()
    rate = codec.width * codec.height * len(wanted) / timeline.duration
    # An interlaced frame may be two packets, of which one alone can't be decoded.
    timed = container.format.name.startswith(_TIMED_FORMATS) and codec.field_order <= _PROGRESSIVE
    if not timed or (watching and rate <= _SMALL_RATE):
        return [(everything, everything)]
    fed = everything if watching and rate <= _MIDDLING_RATE else _packets_to_feed(timeline, wanted, watching)
    return [(fed & everything, wanted), (everything, everything)]


def _packets_to_feed(timeline: Timeline, wanted: Mask, watching: bool) -> Mask:
    """From each keyframe, the packets up to the last one that is needed before the next keyframe."""
    fed = np.zeros_like(wanted)
    bounds = np.unique([0, *np.flatnonzero(timeline.keyframes), len(wanted)])
    watched = -np.inf
    previous = 0
    for start, end in pairwise(bounds):
        needed = wanted[start:end].copy()
        if watching and timeline.times[start] >= watched + _MIN_KEYFRAME_SPACING:
            needed[0], watched = True, timeline.times[start]
        if watching and end - start > 1:
            # A cut without a keyframe is a packet that stands out from the others in size.
            sizes = timeline.sizes[start + 1 : end]
            keyframe = timeline.sizes[end if end < len(wanted) else start]
            needed[1:] |= sizes > max(keyframe / 5, 1.5 * np.sort(sizes)[len(sizes) * 9 // 10 - 1])
        if needed.any():
            fed[start : start + np.flatnonzero(needed)[-1] + 1] = True
        # In an open group of pictures, those shown before the keyframe are built on the previous group.
        if (needed & (timeline.times[start:end] < timeline.times[start])).any():
            fed[previous:start] = True
        previous = start
    return fed


def _decode(
    container: InputContainer,
    stream: av.VideoStream,
    ranks: NDArray[np.int64],
    fed: Mask,
    wanted: Mask,
) -> Iterator[av.VideoFrame]:
    """Frames in display order, each with its place in that order as its `pts`."""
    codec = stream.codec_context
    codec.thread_type = "AUTO"
    codec.thread_count = 0 if codec.width * codec.height >= _THREADED_PIXELS else 1
    can_drop = codec.name in _CODECS_WITH_UNREFERENCED_FRAMES
    running = False
    last = np.flatnonzero(fed)[-1]
    for index, packet in zip(range(last + 1), picture_packets(container, stream), strict=False):
        if fed[index]:
            if can_drop:
                codec.skip_frame = "DEFAULT" if wanted[index] else "NONREF"
            packet.pts, packet.dts = int(ranks[index]), None
            yield from codec.decode(packet)
            running = True
        elif running:
            yield from codec.decode(None)
            codec.flush_buffers()
            running = False
    yield from codec.decode(None)
