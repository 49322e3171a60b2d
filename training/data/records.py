"""What every layout is read into: records with named columns, gathered by video."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from reprlib import repr as brief
from typing import Any

from densecap_hf.annotations import MAX_SPANS, parse_time, span_fault, video_key
from densecap_hf.errors import InputError
from densecap_hf.events import Span
from densecap_hf.media import VIDEO_SUFFIXES

WHOLE_CLIP = (0.0, math.inf)

# Each column's usual names, the likeliest first.
COLUMNS = {
    "video": ("video_id", "videoid", "video", "video_name", "video_path", "file_name", "filename", "file"),
    "start": ("start", "start_time", "start_seconds", "start_s", "start_sec"),
    "end": ("end", "end_time", "end_seconds", "end_s", "end_sec"),
    "timestamps": ("timestamps", "segments", "segment", "timestamp"),
    "caption": ("sentences", "caption", "captions", "sentence", "description", "text"),
    "duration": ("duration", "video_duration"),
    "topic": ("topic", "class", "category", "label", "recipe_type"),
    "split": ("split", "subset"),
}
_SPLITS = {"train": "train", "val": "validation", "dev": "validation", "test": "test"}

Record = tuple[str, Mapping[str, Any]]
"""Where in its file a record stands, and its values by the keys of `COLUMNS`."""


@dataclass
class Video:
    """A video's annotations as written, impossible events included."""

    video_id: str
    duration: float = math.nan
    events: dict[Span, list[str]] = field(default_factory=dict)
    topic: str | None = None
    split: str | None = None


def event_fault(span: Span, duration: float) -> str | None:
    """Why no model can learn from this span, or None."""
    if span == WHOLE_CLIP:
        return None
    if span[0] == span[1]:
        return f"[{span[0]:g}, {span[1]:g}] has no length"
    return span_fault(span, None if math.isnan(duration) else duration)


def find_columns(header: Iterable[str], renamed: Mapping[str, str]) -> dict[str, str]:
    """The header's name for each column that it has. `renamed` overrides the usual names."""
    written = {plain(name): name for name in header}
    found = {}
    for column, usual in COLUMNS.items():
        names = [plain(renamed[column])] if column in renamed else usual
        if matches := [written[name] for name in names if name in written]:
            found[column] = matches[0]
    return found


def plain(name: str) -> str:
    """A column's name without letter case or punctuation: `Start (s)` is `start_s`."""
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def gather(records: Iterable[Record], source: object) -> list[Video]:
    """Videos in the order of their first record. Captions of one and the same span are its references."""
    videos: dict[str, Video] = {}
    first_names: dict[str, str] = {}
    for place, record in records:
        try:
            name = _name(record)
            video_id = to_video_id(name)
            first = first_names.setdefault(video_key(video_id), name)
            if video_key(first) != video_key(name):
                raise InputError(f"{first!r} and {name!r} have one id, since an id is the file's stem")
            _add(videos.setdefault(video_key(video_id), Video(video_id)), record)
        except InputError as error:
            raise InputError(f"{source}: {place}: {error}") from None
    if not videos:
        raise InputError(f"{source}: there are no videos in it")
    return list(videos.values())


def to_video_id(name: str) -> str:
    """An id as it stands, or the stem of a video file's path, which may have either kind of slash."""
    path = PureWindowsPath(name)
    return path.stem if path.suffix.lower() in VIDEO_SUFFIXES else name


def _name(record: Mapping[str, Any]) -> str:
    if not (name := _text(record.get("video"))):
        raise InputError("the video is not named")
    return name


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _add(video: Video, record: Mapping[str, Any]) -> None:
    for span, captions in _events(record):
        video.events.setdefault(span, []).extend(_sentences(captions))
    if len(video.events) > MAX_SPANS:
        raise InputError(f"{video.video_id!r} has more events than the limit of {MAX_SPANS:,}")
    video.topic = video.topic or _text(record.get("topic")) or None
    if _text(record.get("duration")) and not _is_event_length(record):
        video.duration = _time(record, "duration")
    if written := _text(record.get("split")):
        split = next((name for stem, name in _SPLITS.items() if written.lower().startswith(stem)), None)
        if split is None:
            raise InputError(f"the split {written!r} is not train, validation or test")
        if video.split not in (None, split):
            raise InputError(f"{video.video_id!r} is in both {video.split} and {split}")
        video.split = split


def _is_event_length(record: Mapping[str, Any]) -> bool:
    """Beside a start and an end, spreadsheets often give the event's duration and not the video's."""
    if "start" not in record or "end" not in record:
        return False
    return abs(_time(record, "end") - _time(record, "start") - _time(record, "duration")) <= 0.5


def _events(record: Mapping[str, Any]) -> list[tuple[Span, Any]]:
    if "caption" not in record:
        raise InputError("there is no caption")
    captions = record["caption"]
    if ("start" in record and "end" in record) or "timestamps" not in record:
        return [((_time(record, "start"), _time(record, "end")), captions)]
    if (spans := record["timestamps"]) is WHOLE_CLIP:
        return [(WHOLE_CLIP, captions)]
    if isinstance(captions, str | None):
        return [(_span(spans), captions)]
    if not isinstance(spans, list) or not isinstance(captions, list) or len(spans) != len(captions):
        raise InputError(f"expected one timestamp a sentence, found {brief(spans)} and {brief(captions)}")
    return [(_span(span), caption) for span, caption in zip(spans, captions, strict=True)]


def _span(value: Any) -> Span:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise InputError(f"expected [start, end], found {brief(value)}")
    return parse_time(value[0]), parse_time(value[1])


def _time(record: Mapping[str, Any], column: str) -> float:
    if not _text(record.get(column)):
        raise InputError(f"there is no {column}")
    try:
        return parse_time(record[column])
    except InputError as error:
        raise InputError(f"{column}: {error}") from None


def _sentences(captions: Any) -> list[str]:
    listed = captions if isinstance(captions, list) else ["" if captions is None else captions]
    if wrong := [caption for caption in listed if not isinstance(caption, str)]:
        raise InputError(f"expected a sentence, found {brief(wrong[0])}")
    return [caption.strip() for caption in listed]
