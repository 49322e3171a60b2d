"""What the `evaluate` modules share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from densecap_hf.errors import InputError


def module_path(name: str) -> str:
    """For `evaluate.load`: "dense_captioning", "segment_captioning" or "event_proposals"."""
    scripts = {script.stem: script for script in sorted(Path(__file__).parent.glob("modules/*/*.py"))}
    if name not in scripts:
        raise InputError(f"there is no metric module {name!r}; there are {', '.join(scripts)}")
    return str(scripts[name])


def as_files(
    predictions: Sequence[Any], references: Sequence[Sequence[dict[str, Any]]]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """A submission and reference files, from one row a video, whose id is its number.

    An annotation set with no events stands for a file that lacks the video.
    """
    files: list[dict[str, Any]] = [{} for _ in range(max(map(len, references), default=0))]
    for row, sets in enumerate(references):
        if not any(annotation["timestamps"] for annotation in sets):
            raise InputError(f"references: row {row} has no true event")
        for file, annotation in zip(files, sets, strict=False):
            if annotation["timestamps"]:
                # No score depends on the duration, which rows do not give.
                file[str(row)] = {**annotation, "duration": sys.float_info.max}
    return {str(row): events for row, events in enumerate(predictions)}, files
