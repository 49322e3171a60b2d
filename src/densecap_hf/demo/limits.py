"""What the demo allows a visitor."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    max_megabytes: int = 200
    max_seconds: float = 600
    keep_seconds: float = 3600
    """How long an upload and its results are kept."""
    max_waiting: int = 20
    max_spans: int = 20


def in_words(seconds: float) -> str:
    return f"{seconds / 60:g} minutes" if seconds > 60 else f"{seconds:g} seconds"
