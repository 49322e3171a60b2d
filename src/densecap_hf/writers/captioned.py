"""What every writer is given."""

from dataclasses import dataclass
from pathlib import PurePath
from urllib.parse import unquote, urlsplit

from densecap_hf.events import Event
from densecap_hf.media import is_url


@dataclass(frozen=True)
class CaptionedVideo:
    """`source` is the path or URL as the user gave it."""

    source: str
    duration: float
    events: list[Event]


def file_name(source: str) -> PurePath:
    """The last part of a path or URL. Its stem is the video's id."""
    name = PurePath(unquote(urlsplit(source).path) if is_url(source) else source).name
    return PurePath(name if name.strip(".") else "video")
