"""A video's sound as mono samples on the picture's clock."""

from collections.abc import Iterator

import av
import numpy as np
from numpy.typing import NDArray

from densecap_hf.media.container import VideoFile, sound_stream
from densecap_hf.media.timeline import Clock

# Timestamps are rounded; a smaller mismatch than this is no gap in the sound.
_DRIFT_SECONDS = 0.04


def sound_between(file: VideoFile, spans: NDArray[np.float64], rate: int) -> Iterator[NDArray[np.float32]]:
    """The samples of each of the ordered, disjoint `(n, 2)` spans; silence wherever the file has none."""
    pieces = _pieces(file, rate)
    piece = next(pieces, None)
    for start, end in (spans * rate).round().astype(int):
        samples = np.zeros(end - start, dtype=np.float32)
        while piece is not None and piece[0] < end:
            position, values = piece
            low, high = max(position, start), min(position + len(values), end)
            if low < high:
                samples[low - start : high - start] = values[low - position : high - position]
            if position + len(values) > end:
                break
            piece = next(pieces, None)
        yield samples


def _pieces(file: VideoFile, rate: int) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Runs of samples, each with the index of its first."""
    with file.open() as (container, _):
        if (stream := sound_stream(container)) is None:
            return
        clock = Clock(container, stream, default_step=0.02)
        resampler, setup, position = None, None, None
        for packet in container.demux(stream):
            time = clock.time(packet)
            try:
                frames = packet.decode()
            except av.FFmpegError:
                if position is None:  # A recording may begin in the middle of a packet.
                    continue
                raise file.error(f"its sound is damaged: only {time:.1f} s could be read") from None
            for frame in frames:
                if resampler is None or setup != (frame.format.name, frame.layout.name, frame.rate):
                    setup = frame.format.name, frame.layout.name, frame.rate
                    # A plain mean of six channels would make speech six times quieter.
                    layout = frame.layout if frame.layout.nb_channels <= 2 else "mono"
                    resampler = av.AudioResampler("fltp", layout, rate)
                if position is None or abs(position / rate - time) > _DRIFT_SECONDS:
                    position = round(time * rate)
                time += frame.samples / frame.rate
                for part in resampler.resample(frame):
                    yield position, part.to_ndarray().mean(axis=0, dtype=np.float32)
                    position += part.samples
