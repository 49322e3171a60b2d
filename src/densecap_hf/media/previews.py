"""Pictures and playable copies of a video, for pages that show it."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import repeat
from pathlib import Path

import av
import numpy as np
from PIL import Image

from densecap_hf.files import atomic
from densecap_hf.media.container import sound_stream, video_file
from densecap_hf.media.frames import frames_at
from densecap_hf.media.pictures import Painter
from densecap_hf.media.sound import sound_between
from densecap_hf.media.sources import Source
from densecap_hf.media.timeline import scan

_PREVIEW_SIZE = 360
_PREVIEW_FPS = 24
_PREVIEW_SAMPLE_RATE = 24000


def thumbnails(source: Source, times: Sequence[float], height: int = 144) -> list[Image.Image]:
    """The picture that a player shows at each time, in the order given, `height` pixels high."""
    if len(times) == 0:
        return []
    order = np.argsort(times).tolist()
    pictures = {}
    with video_file(source) as file:
        timeline = scan(file)
        paint = Painter(timeline.pixel_aspect, height)
        frames = frames_at(file, timeline, np.asarray(times, dtype=np.float64)[order])
        for index, picture in zip(order, map(paint, frames), strict=True):
            pictures[index] = picture.resize((max(1, round(picture.width * height / picture.height)), height))
    return [pictures[index] for index in range(len(times))]


def write_preview(source: Source, target: Source) -> None:
    """Write a small H.264 and AAC copy that any browser plays, on the same clock as the captions."""
    with video_file(source) as file, atomic(Path(target)) as temporary:
        timeline = scan(file)
        with file.open() as (container, _):
            has_sound = sound_stream(container) is not None
        ticks = np.arange(max(1, round(timeline.duration * _PREVIEW_FPS)) + 1) / _PREVIEW_FPS
        spans = np.stack([ticks[:-1], ticks[1:]], axis=1)
        paint = Painter(timeline.pixel_aspect, _PREVIEW_SIZE)
        pictures = map(paint, frames_at(file, timeline, spans.mean(axis=1)))
        sounds = (
            sound_between(file, spans + timeline.delay, _PREVIEW_SAMPLE_RATE) if has_sound else repeat(None)
        )
        with av.open(temporary, "w", format="mp4", options={"movflags": "+faststart"}) as output:
            video = output.add_stream(
                "libx264", _PREVIEW_FPS, {"preset": "ultrafast", "crf": "26", "g": "48"}
            )
            audio = output.add_stream("aac", _PREVIEW_SAMPLE_RATE, layout="mono") if has_sound else None
            for index, (picture, sound) in enumerate(zip(pictures, sounds, strict=False)):
                if index == 0:
                    codec = video.codec_context
                    codec.width, codec.height = (side + side % 2 for side in picture.size)
                frame = av.VideoFrame.from_ndarray(np.asarray(picture))
                frame.pts, frame.time_base = index, Fraction(1, _PREVIEW_FPS)
                output.mux(video.encode(frame))
                if audio is not None and sound is not None:
                    samples = av.AudioFrame.from_ndarray(sound[None], "fltp", "mono")
                    samples.sample_rate, samples.pts = _PREVIEW_SAMPLE_RATE, index * len(sound)
                    output.mux(audio.encode(samples))
            output.mux(video.encode(None))
            if audio is not None:
                output.mux(audio.encode(None))
