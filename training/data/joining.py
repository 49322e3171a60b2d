"""Annotations matched with the features that exist for them."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from datasets import Dataset

from densecap_hf.annotations import END_TOLERANCE
from densecap_hf.errors import InputError
from training.data.notices import notice
from training.data.records import event_fault
from training.data.store import FeatureStore


def join(dataset: Dataset, store: FeatureStore, name: str = "annotations") -> Dataset:
    """The rows that have features, with finite durations and spans. The log names the rest, under `name`."""
    rows = []
    notices: dict[str, list[str]] = defaultdict(list)
    for row in dataset.to_list():
        video_id = row["video_id"]
        if video_id not in store:
            notices["videos without features left out"].append(video_id)
        elif (
            (stamp := store.source(video_id)) and Path(stamp.path).is_file() and not stamp.matches(stamp.path)
        ):
            notices["videos that changed since their extraction left out"].append(video_id)
        elif (fitted := _fit(row, store, notices))["spans"]:
            rows.append(fitted)
        else:
            notices["videos without events left out"].append(video_id)
    for what, names in notices.items():
        notice(f"{name}: {what}", names)
    if not rows:
        raise InputError(
            f"{name}: none of the {len(dataset):,} videos, such as {dataset[0]['video_id']!r}, has usable "
            f"features in {store.folder}; a video's id is its file's stem"
        )
    return Dataset.from_list(rows, features=dataset.features)


def _fit(row: dict[str, Any], store: FeatureStore, notices: dict[str, list[str]]) -> dict[str, Any]:
    video_id, stated, measured = row["video_id"], row["duration"], store.duration(row["video_id"])
    # Imported features end with their last whole stride, short of the video's end.
    slack = store.settings.segment_seconds + END_TOLERANCE
    if abs(stated - measured) <= slack:
        return row
    if not math.isnan(stated):
        notices["videos whose length is not the annotated one"].append(
            f"{video_id} is {measured:.1f} s, not {stated:.1f} s"
        )
    spans, sentences = [], []
    for (start, end), references in zip(row["spans"], row["sentences"], strict=True):
        if start < measured and (math.isinf(end) or end <= measured + slack):
            end = min(end, measured)
        if fault := event_fault((start, end), measured):
            notices["impossible events left out"].append(f"{video_id} {fault}")
        else:
            spans.append([start, end])
            sentences.append(references)
    return {**row, "duration": measured, "spans": spans, "sentences": sentences}
