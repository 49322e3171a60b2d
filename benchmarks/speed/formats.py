"""1080p and 4K files in the common codecs, against decoding every frame and then running the backbone."""

from collections import deque
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any

import av
import numpy as np

from benchmarks.speed.bench import Bench, Rows, counting_frames, seconds
from densecap_hf.files import atomic
from densecap_hf.media import thumbnails

GROUP_SECONDS, GROUPS = 2, 6
ENCODERS = {
    "H.264": ("mp4", "libx264", {"preset": "superfast", "x264-params": "scenecut=0"}),
    "HEVC": ("mp4", "libx265", {"preset": "ultrafast", "x265-params": "log-level=none:open-gop=0"}),
    "VP9": ("webm", "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "tile-columns": "2"}),
}
BITS_A_PIXEL = 0.08  # 5 Mbit/s for 1080p at 30 fps, 40 for 4K at 60


def large_formats(bench: Bench) -> Rows:
    for height, codec, fps in product(
        [180] if bench.quick else [1080, 2160], ENCODERS, [30] if bench.quick else [30, 60]
    ):
        path, captioner = generate(bench, codec, height, fps), bench.captioner
        with counting_frames(captioner) as embedded:
            ours = seconds(captioner, path)
        decoding, bare = seconds(_decode_all, path), bench.bare_seconds_a_frame * sum(embedded)
        yield {
            "file": f"{codec} {height}p{fps}",
            "warm call": f"{ours:.2f} s",
            "times real time": f"{GROUP_SECONDS * GROUPS / ours:.1f}",
            "decoding every frame": f"{decoding:.2f} s",
            "bare backbone": f"{bare:.2f} s",
            "call / their sum": f"{ours / (decoding + bare):.2f}",
        }


def _decode_all(path: Path) -> None:
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        deque(container.decode(video=0), maxlen=0)


def generate(bench: Bench, codec: str, height: int, fps: int) -> Path:
    """One group of pictures, a real scene scaled up and panned, is encoded once and written several times."""
    suffix, encoder, options = ENCODERS[codec]
    path = bench.cache / f"{encoder}-{height}p{fps}.{suffix}"
    if path.exists():
        return path
    count, width = GROUP_SECONDS * fps, height * 16 // 9
    pictures = thumbnails(bench.long_video, (2.5 + np.arange(count) / fps).tolist(), 332)
    with atomic(path) as temporary, av.open(temporary, "w", format=suffix) as output:
        rate = round(BITS_A_PIXEL * width * height * fps)
        stream = output.add_stream(encoder, fps, options | {"g": str(count), "b": str(rate)})
        assert isinstance(stream, av.VideoStream)
        context = stream.codec_context
        context.width, context.height, context.thread_type = width, height, "AUTO"
        packets: list[Any] = []
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_image(picture.crop((index, 0, index + picture.width - count, 332)))
            frame = frame.reformat(width, height, "yuv420p")
            frame.pts, frame.time_base = index, Fraction(1, fps)
            packets += stream.encode(frame)
        packets += stream.encode(None)
        for group, packet in product(range(GROUPS), packets):
            copy = av.Packet(bytes(packet))
            copy.stream, copy.time_base, copy.is_keyframe = stream, packet.time_base, packet.is_keyframe
            copy.pts, copy.dts, copy.duration = packet.pts + group * count, packet.dts + group * count, 1
            output.mux(copy)
    return path
