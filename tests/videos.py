"""Real video files and tiny backbones for tests, made without a system ffmpeg."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from densecap_hf.media.container import video_file
from densecap_hf.media.sampling import Needs, SegmentReader
from densecap_hf.segments import SEGMENT_SECONDS

SAMPLE_RATE = 48000
CODECS = {".webm": ("libvpx", "libopus"), ".avi": ("mpeg4", "mp3"), ".gif": ("gif", None)}


def scene_picture(seed, time=0.0, size=(96, 64)):
    """`(height, width, 3)`: smooth colours of the seed's own, drifting sideways. A seed of None is black."""
    if seed is None:
        return np.zeros((size[1], size[0], 3), dtype=np.uint8)
    random = np.random.default_rng(seed)
    colours = (0.5 * random.integers(0, 256, 3) + 0.5 * random.integers(0, 256, (4, 12, 3))).astype(np.uint8)
    left = 3 - 3 * np.cos(time / 4)
    return np.asarray(Image.fromarray(colours).resize(size, Image.BICUBIC, box=(left, 0, left + 6, 4)))


def write_video(
    path,
    scenes=((4, 0), (4, 1)),
    fps=10,
    size=(96, 64),
    sound=False,
    *,
    codec=None,
    pix_fmt="yuv420p",
    colorspace="itu601",
    options=None,
    container_options=None,
    start=0,
    keep=lambda time: True,
    edit=lambda picture: picture,
    configure=lambda stream: None,
    sound_codec=None,
    sound_layout="mono",
    sound_span=None,
):
    """Write `scenes`, each `(seconds, seed)`, with a hard cut between them. Each has its own tone.

    `keep` picks frames by time, `edit` changes each picture, and `configure` sets up the video stream.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    default_codec, default_sound_codec = CODECS.get(path.suffix, ("libx264", "aac"))
    codec = codec or default_codec
    if options is None:
        options = {"libx264": {"preset": "veryfast", "crf": "18"}}.get(codec, {"b": "1M"})
    ends = np.cumsum([seconds for seconds, _ in scenes])

    def seed_at(time):
        return scenes[min(np.searchsorted(ends, time + 1e-6), len(scenes) - 1)][1]

    with av.open(path, "w", container_options=container_options) as output:
        video = output.add_stream(codec, fps, options)
        codec_context = video.codec_context
        codec_context.height, codec_context.width = edit(scene_picture(0, 0, size)).shape[:2]
        codec_context.pix_fmt, codec_context.thread_count = pix_fmt, 1
        configure(video)
        packets = []
        if sound:
            audio = output.add_stream(sound_codec or default_sound_codec, SAMPLE_RATE, layout=sound_layout)
            packets += _sound_packets(audio, seed_at, sound_span or (0, ends[-1]), start)
        for index in range(max(1, round(float(ends[-1] * fps)))):
            if keep(time := float(index / fps)):
                picture = np.ascontiguousarray(edit(scene_picture(seed_at(time), time, size)))
                frame = av.VideoFrame.from_ndarray(picture, "rgb24" if picture.itemsize == 1 else "rgb48le")
                frame = frame.reformat(format=pix_fmt, dst_colorspace=colorspace)
                frame.pts, frame.time_base = index + round(start * fps), 1 / Fraction(fps)
                packets += video.encode(frame)
        packets += video.encode(None)
        output.mux(sorted(packets, key=lambda packet: float(packet.dts * packet.time_base)))
    return path


def tone(seed):
    """A scene's pitch in hertz."""
    return 0 if seed is None else 300 + 250 * (seed % 12)


def _sound_packets(stream, seed_at, span, start):
    packets, step = [], SAMPLE_RATE // 10
    layout = stream.codec_context.layout
    for first in range(round(span[0] * SAMPLE_RATE), round(span[1] * SAMPLE_RATE), step):
        times = np.arange(first, first + step) / SAMPLE_RATE
        wave = 0.3 * np.sin(2 * np.pi * tone(seed_at(times[0])) * times)
        frame = av.AudioFrame.from_ndarray(
            np.tile(wave, (layout.nb_channels, 1)).astype("f4"), "fltp", layout
        )
        frame.sample_rate, frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
        frame.pts = first + round(start * SAMPLE_RATE)
        packets += stream.encode(frame)
    return packets + stream.encode(None)


def read_video(source, **needs):
    """A video's reader and its samples: all that the backbones would be shown."""
    with video_file(source) as file:
        reader = SegmentReader(file, SEGMENT_SECONDS)
        return reader, list(reader.samples(Needs(**needs)))


def tiny_backbones(folder):
    """Save a small random backbone of each kind under `folder`; returns `{kind: its folder}`."""
    import torch
    from transformers import SiglipImageProcessorPil, SiglipVisionConfig, SiglipVisionModel

    from densecap_hf.backbones import I3DConfig, I3DModel, VGGishConfig, VGGishModel

    folders = {kind: Path(folder, kind) for kind in ("image", "motion", "audio")}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        SiglipVisionModel(SiglipVisionConfig(image_size=32, patch_size=8, **sizes)).save_pretrained(
            folders["image"]
        )
        SiglipImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folders["image"])
        motion = I3DModel(I3DConfig(width=1 / 32, num_frames=8, resize_size=36, crop_size=32, num_classes=4))
        audio = VGGishModel(VGGishConfig(channels=2, hidden_size=32, embedding_size=16))
        for kind, model in (("motion", motion), ("audio", audio)):
            for weight in model.parameters():
                if weight.dim() > 1:  # With the default spread, no trace of the input reaches the output.
                    torch.nn.init.kaiming_normal_(weight)
            model.save_pretrained(folders[kind])
    return {kind: str(path) for kind, path in folders.items()}
