"""The demo's HTML. The timeline and the list of events are those of `--format html`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from densecap_hf.events import Event
from densecap_hf.media import probe
from densecap_hf.writers import FORMATS, CaptionedVideo, to_vtt
from densecap_hf.writers.captioned import file_name
from densecap_hf.writers.page import data_url, escape, pictures, timeline

CHART_POINTS = 160
CHART_CANDIDATES = 30


def notice(message: str, role: str = "status") -> str:
    return f'<p class="dc-notice" role="{role}">{escape(message)}</p>'


def example_buttons(examples: Mapping[str, Path]) -> str:
    buttons = [
        f'<button data-example="{escape(title)}"><img src="{_cover(path)}" alt="">{escape(title)}</button>'
        for title, path in examples.items()
    ]
    return f'<div class="dc-examples">{"".join(buttons)}</div>'


def player(video: Path, name: str) -> str:
    address = f"gradio_api/file={quote(video.as_posix())}"
    return (
        f'<video class="dc-player" src="{address}" controls playsinline preload="auto"></video>'
        f'<span class="dc-name">{escape(name)}</span>'
    )


def timeline_with_subtitles(video: CaptionedVideo) -> str:
    """The page's script hands the subtitles to the player, which so keeps its place when the view changes."""
    subtitles = data_url(to_vtt(_one_at_a_time(video.events)).encode(), "text/vtt")
    return f'<div class="dc-timeline" data-subtitles="{subtitles}">{timeline(video)}</div>'


def score_chart(spans: NDArray[np.float64], scores: NDArray[np.float32], duration: float) -> str:
    """The best candidates, each a line at the height of its score, over the mean score at each moment."""
    places = 100 * spans / duration
    points = np.linspace(0, 100, CHART_POINTS)
    covering = (places[:, :1] <= points) & (points <= places[:, 1:])
    means = scores @ covering / covering.sum(axis=0).clip(1)
    curve = " ".join(f"{x:.1f},{100 - 100 * mean:.1f}" for x, mean in zip(points, means, strict=True))
    best = np.argsort(-scores)[:CHART_CANDIDATES]
    lines = "".join(
        f'<line x1="{left:.1f}" x2="{right:.1f}" y1="{100 - 100 * score:.1f}" y2="{100 - 100 * score:.1f}" '
        f'opacity="{0.15 + 0.85 * score**2:.2f}"/>'
        for (left, right), score in zip(places[best], scores[best], strict=True)
    )
    return f"""<figure class="dc-chart">
<figcaption>The ranker's scores, from 0 to 1
<span><i class="dc-candidate"></i>best candidates <i class="dc-mean"></i>mean of all</span></figcaption>
<svg viewBox="0 -4 100 104" preserveAspectRatio="none" role="img" aria-label="The ranker's scores over time">
<polygon points="0,100 {curve} 100,100"/>{lines}
</svg></figure>"""


def downloads(video: CaptionedVideo) -> str:
    """The links hold the files, so that no result lies on the server."""
    name = file_name(video.source)
    links = []
    for kind in ("vtt", "srt", "json"):
        content = FORMATS[kind].render([replace(video, source=str(name))]).encode()
        address = data_url(content, "application/octet-stream")
        links.append(f'<a href="{address}" download="{escape(name.stem)}.{kind}">{kind.upper()}</a>')
    return f'<div class="dc-downloads"><span>Download</span>{"".join(links)}</div>'


def _cover(video: Path) -> str:
    return pictures(str(video), [(probe(str(video)).duration or 0) / 8])[0]


def _one_at_a_time(events: Sequence[Event]) -> list[Event]:
    """Where events overlap, the one listed first: ten subtitles at once would hide the picture."""
    edges = sorted({time for event in events for time in (event["start"], event["end"])})
    pieces: list[Event] = []
    for start, end in pairwise(edges):
        if event := next((e for e in events if e["start"] <= start and end <= e["end"]), None):
            pieces.append({**event, "start": start, "end": end})
    return pieces
