"""Scores as plain-text tables."""

from collections.abc import Mapping, Sequence
from typing import Any


def score_table(scores: Mapping[str, Any]) -> str:
    """A row a metric; columns for the mean, its interval if there is one, and each threshold."""
    thresholds, intervals = scores.get("per_tiou", {}), scores.get("intervals")
    rows = [["", "score", *(["95% interval"] if intervals else []), *(f"tIoU {t}" for t in thresholds)]]
    for name in _metrics(scores):
        interval = ["{:.2f} to {:.2f}".format(*intervals[name])] if intervals else []
        parts = [f"{figures[name]:.2f}" if name in figures else "" for figures in thresholds.values()]
        rows.append([name, f"{scores[name]:.2f}", *interval, *parts])
    counts = (
        "{scored:,} videos scored: {missing:,} missing from the submission, {empty:,} without predictions. "
        "{unknown:,} unknown to the references."
    )
    title = f"Predicted events, {scores['protocol']} protocol" if thresholds else "True segments"
    return f"{title}, times 100\n{aligned(rows)}\n{counts.format(**scores['videos'])}"


def video_table(per_video: Mapping[str, Mapping[str, Any]]) -> str:
    names = _metrics(next(iter(per_video.values())))
    rows = [
        [video if video.isprintable() else ascii(video), *(f"{scores[name]:.2f}" for name in names)]
        for video, scores in per_video.items()
    ]
    return aligned([["video", *names], *rows])


def _metrics(scores: Mapping[str, Any]) -> list[str]:
    return [name for name, value in scores.items() if isinstance(value, float)]


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)] for row in rows]
    return "\n".join("  ".join(line).rstrip() for line in lines)
