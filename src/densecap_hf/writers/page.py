"""One self-contained HTML page a video. The demo shows the same timeline and list."""

import base64
import html
import io
from collections.abc import Sequence
from importlib.resources import files

from densecap_hf.events import Event
from densecap_hf.media import thumbnails
from densecap_hf.writers.captioned import CaptionedVideo, file_name
from densecap_hf.writers.text import clock, printable, time_range

STYLE = files("densecap_hf.writers").joinpath("page.css").read_text(encoding="utf-8")
COLOURS = (
    "#4f46e5",
    "#0d9488",
    "#d97706",
    "#db2777",
    "#0284c7",
    "#65a30d",
    "#9333ea",
    "#dc2626",
    "#475569",
    "#92400e",
)
THUMBNAIL_HEIGHT = 144


def to_html(video: CaptionedVideo) -> str:
    name = escape(str(file_name(video.source)))
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{name}</title>
<style>
{STYLE}</style>
</head>
<body class="dc-page">
<h1>{name}</h1>
{timeline(video)}
{event_list(video)}
</body>
</html>
"""


def escape(text: str) -> str:
    return html.escape(printable(text))


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def pictures(source: str, times: Sequence[float]) -> list[str]:
    """The frames at `times`, small, as addresses that hold them."""
    addresses = []
    for thumbnail in thumbnails(source, times, height=THUMBNAIL_HEIGHT):
        thumbnail.save(jpeg := io.BytesIO(), "JPEG", quality=80)
        addresses.append(data_url(jpeg.getvalue(), "image/jpeg"))
    return addresses


def timeline(video: CaptionedVideo) -> str:
    """A numbered bar for each event, above a time axis."""
    bars = []
    for index, (event, lane) in enumerate(zip(video.events, _lanes(video.events), strict=True)):
        left, width = event["start"] / video.duration, (event["end"] - event["start"]) / video.duration
        place = f"grid-row:{lane + 1};margin-left:{left:.3%};width:{width:.3%}"
        title = escape(event["caption"])
        bars.append(f'<a class="dc-bar" {_link(index, event, place)} title="{title}">{index + 1}</a>')
    ticks = "".join(f"<span>{clock(video.duration * quarter / 4)}</span>" for quarter in range(5))
    return f'<div class="dc-bars">{"".join(bars)}</div>\n<div class="dc-axis">{ticks}</div>'


def event_list(video: CaptionedVideo) -> str:
    """Each event's middle frame, times and caption. Reads the frames from `video.source`."""
    middles = [(event["start"] + event["end"]) / 2 for event in video.events]
    items = [
        f'<li id="event-{index + 1}"><a class="dc-event" {_link(index, event)}>'
        f'<img src="{picture}" alt="">'
        f'<span><span class="dc-time"><b>{index + 1}</b>{time_range(event)}</span>'
        f'<span class="dc-caption">{escape(event["caption"])}</span></span></a></li>\n'
        for index, (event, picture) in enumerate(
            zip(video.events, pictures(video.source, middles), strict=True)
        )
    ]
    return f'<ol class="dc-events">\n{"".join(items)}</ol>'


def _link(index: int, event: Event, style: str = "") -> str:
    return (
        f'href="#event-{index + 1}" data-start="{event["start"]:.3f}" data-end="{event["end"]:.3f}" '
        f'style="--colour:{COLOURS[index % len(COLOURS)]};{style}"'
    )


def _lanes(events: Sequence[Event]) -> list[int]:
    """The row of each event's bar, such that bars in one row don't overlap."""
    lanes = [0] * len(events)
    ends: dict[int, float] = {}
    for index, event in sorted(enumerate(events), key=lambda pair: pair[1]["start"]):
        lanes[index] = next((lane for lane, end in ends.items() if end <= event["start"]), len(ends))
        ends[lanes[index]] = event["end"]
    return lanes
