"""WebVTT and SubRip."""

import html
import re
from collections.abc import Iterator, Sequence

from densecap_hf.events import Event
from densecap_hf.writers.text import printable

WORD_JOINER = "\u2060"


def to_vtt(events: Sequence[Event]) -> str:
    cues = (f"\n{times}\n{html.escape(text, quote=False)}\n" for times, text in _cues(events, "."))
    return "WEBVTT\n" + "".join(cues)


def to_srt(events: Sequence[Event]) -> str:
    cues = enumerate(_cues(events, ","), start=1)
    return "".join(f"{number}\n{times}\n{_without_markup(text)}\n\n" for number, (times, text) in cues)


def _without_markup(text: str) -> str:
    """SubRip has no escapes, so an invisible character breaks up `<i>`, `{\\an8}`, `\\N` and `-->`."""
    return re.sub(r"[<{\\]|--(?=>)", rf"\g<0>{WORD_JOINER}", text)


def _cues(events: Sequence[Event], decimal_mark: str) -> Iterator[tuple[str, str]]:
    """Both formats want cues in order of their starts, none of zero length and none with a blank line."""
    for event in sorted(events, key=lambda event: event["start"]):
        start = round(event["start"] * 1000)
        end = max(start + 1, round(event["end"] * 1000))
        times = f"{_timestamp(start, decimal_mark)} --> {_timestamp(end, decimal_mark)}"
        yield times, printable(" ".join(event["caption"].split()))


def _timestamp(milliseconds: int, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(milliseconds, 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{milliseconds:03}"
