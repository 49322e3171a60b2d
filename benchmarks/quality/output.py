"""The benchmark's Markdown: tables of scores, and every caption beside the truth."""

from collections.abc import Mapping, Sequence

from benchmarks.quality.sets import Item
from densecap_hf.events import Event
from densecap_hf.metrics import Report


def table(title: str, rows: Mapping[str, Mapping[str, object]]) -> str:
    columns = list(next(iter(rows.values())))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    for name, row in rows.items():
        lines.append(
            [name, *(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row.values())]
        )
    return "\n".join([f"### {title}", "", *(f"| {' | '.join(line)} |" for line in lines), ""])


def score_table(title: str, reports: Mapping[str, Report], metrics: Sequence[str] | None = None) -> str:
    """Each cell is a figure and its 95% interval."""
    rows = {}
    for name, report in reports.items():
        scores, intervals = report.scores, report.intervals()
        rows[name] = {
            metric: "{:.2f} ({:.2f} to {:.2f})".format(scores[metric], *intervals[metric])
            for metric in metrics or intervals
        }
    return table(title, rows)


def listing(
    items: Sequence[Item], captions: Mapping[str, Sequence[str]], stories: Sequence[Sequence[Event]]
) -> str:
    """`captions` has, for each system, one caption a true span of the whole set, or of its first videos."""
    lines, index = [], 0
    for item, story in zip(items, stories, strict=True):
        lines += ["", f"## {item.path}", ""]
        for (start, end), references in zip(item.spans, item.references, strict=True):
            lines.append(f"- true {start:.1f} to {end:.1f}: {' / '.join(map(str.strip, references[:3]))}")
            lines += [
                f"  - {system}: {said[index]}" for system, said in captions.items() if index < len(said)
            ]
            index += 1
        lines += [
            f"- story {event['start']:.1f} to {event['end']:.1f}: {event['caption']}" for event in story
        ]
    return "\n".join([*lines, ""])
