"""Lines for a person to read."""

import re
from collections.abc import Sequence

from densecap_hf.events import Event
from densecap_hf.writers.captioned import CaptionedVideo

# Control codes, line separators, overrides of the writing direction, and a file name's undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that a terminal shows and doesn't act on."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def clock(seconds: float) -> str:
    """`1:02.5`, or `1:00:02.5` from an hour on."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"


def time_range(event: Event) -> str:
    return f"{clock(event['start'])} - {clock(event['end'])}"


def to_text(videos: Sequence[CaptionedVideo]) -> str:
    lines = []
    for video in videos:
        width = len(clock(video.duration))
        lines.append(video.source)
        for event in video.events:
            lines.append(
                f"  {clock(event['start']):>{width}} - {clock(event['end']):>{width}}  {event['caption']}"
            )
    return "".join(f"{printable(line)}\n" for line in lines)
