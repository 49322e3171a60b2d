"""Results as text: one small writer for each output format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from densecap_hf.writers.captioned import CaptionedVideo
from densecap_hf.writers.page import to_html
from densecap_hf.writers.structured import to_activitynet, to_json
from densecap_hf.writers.subtitles import to_srt, to_vtt
from densecap_hf.writers.text import to_text


@dataclass(frozen=True)
class Format:
    """`render` takes exactly one video if the format is `per_video`, and any number otherwise."""

    suffix: str
    render: Callable[[Sequence[CaptionedVideo]], str]
    per_video: bool = False


FORMATS = {
    "text": Format(".txt", to_text),
    "json": Format(".json", to_json),
    "activitynet": Format(".json", to_activitynet),
    "vtt": Format(".vtt", lambda videos: to_vtt(videos[0].events), per_video=True),
    "srt": Format(".srt", lambda videos: to_srt(videos[0].events), per_video=True),
    "html": Format(".html", lambda videos: to_html(videos[0]), per_video=True),
}

__all__ = [
    "FORMATS",
    "CaptionedVideo",
    "Format",
    "to_activitynet",
    "to_html",
    "to_json",
    "to_srt",
    "to_text",
    "to_vtt",
]
