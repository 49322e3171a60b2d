"""Annotations in any layout as a `DatasetDict` with one row a video."""

import random
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value

from densecap_hf.annotations import video_key
from densecap_hf.errors import InputError
from training.data.hub import read_dataset
from training.data.layouts import read_classes, read_file, read_text
from training.data.notices import notice
from training.data.records import COLUMNS, Video, event_fault, to_video_id

SPLITS = ("train", "validation", "validation_2", "test")
ENLARGED_VALIDATION = 917

Splits = dict[str, list[Video]]


@dataclass(frozen=True)
class AnnotationSource:
    """Where a data set's annotations are, and how they are split.

    Attributes:
        train, validation, validation_2, test: Files or, with `dataset`, the names of its splits.
            `validation_2` is a second set of references for the validation videos.
        dataset: An id on the Hub, or a folder that `datasets` reads, with its `config` and `revision`.
        columns: The file's own names for columns, such as `{"caption": "narration"}`.
        classes: ActivityNet's file of classes, or `{video id: class}`.
        exclude: A text file of ids, one a line, that are not trained on.
        enlarged: Train on all but 917 of the validation videos too, as the report's final model does.
        holdout, test_holdout: A number or a share of the training videos to validate, and to test, on.
        seed: Chooses the videos for `enlarged` and the holdouts.
    """

    __pydantic_config__: ClassVar[dict[str, str]] = {"extra": "forbid"}

    train: str = "train"
    validation: str | None = None
    validation_2: str | None = None
    test: str | None = None
    dataset: str | None = None
    config: str | None = None
    revision: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    classes: str | None = None
    exclude: str | None = None
    enlarged: bool = False
    holdout: int | float | None = None
    test_holdout: int | float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if unknown := self.columns.keys() - COLUMNS.keys():
            raise InputError(f"columns: {min(unknown)!r} is not one of {', '.join(COLUMNS)}")


def load_annotations(source: AnnotationSource) -> DatasetDict:
    """The split "train" and, where the source has them, "validation", "validation_2" and "test".

    A row has `video_id`, `duration` (NaN if the layout has none), `spans`, `sentences` (each span's
    references) and `topic` (-1 if unknown; with classes, the column is a `ClassLabel` that names them).
    A caption of a whole clip has the span `[0, inf]`. The rows are in memory, so no cache can go stale.
    """
    splits = {name: _possible(videos, name) for name, videos in _read(source).items()}
    if source.enlarged:
        _enlarge(splits, source.seed)
    if source.exclude:
        excluded = {video_key(to_video_id(line.strip())) for line in read_text(source.exclude).splitlines()}
        splits["train"], _ = _part(splits["train"], excluded)
    for name, amount in (("test", source.test_holdout), ("validation", source.holdout)):
        if amount:
            _hold_out(splits, name, amount, source.seed)
    if not splits["train"]:
        raise InputError(f"{source.dataset or source.train}: no video is left to train on")
    for name in splits.keys() - {"train"}:
        _, seen = _part(splits[name], _keys(splits["train"]))
        notice(f"{name}: videos that are also trained on", [video.video_id for video in seen])
    topic = _label(splits, source.classes)
    return DatasetDict({name: _dataset(splits[name], topic) for name in SPLITS if splits.get(name)})


def _read(source: AnnotationSource) -> Splits:
    named = {name: getattr(source, name) for name in SPLITS if getattr(source, name)}
    if source.dataset:
        wanted = {"validation", *named.values()}
        found = read_dataset(source.dataset, source.config, source.revision, wanted, source.columns)
        if missing := set(named.values()) - found.keys():
            raise InputError(f"{source.dataset}: no split {min(missing)!r}; it has {', '.join(found)}")
        if "validation" in found and "validation" not in named.values():
            named.setdefault("validation", "validation")
        parts = {name: found[split] for name, split in named.items()}
    else:
        parts = {name: read_file(path, source.columns) for name, path in named.items()}
    # A file may say itself which split each video is in, as YouCook2's does.
    splits = {name: _in_split(parts["train"], name) for name in SPLITS}
    splits["train"] = [video for video in parts.pop("train") if video.split in (None, "train")]
    splits |= {name: _in_split(videos, name.removesuffix("_2")) or videos for name, videos in parts.items()}
    return splits


def _in_split(videos: list[Video], split: str) -> list[Video]:
    return [video for video in videos if video.split == split]


def _possible(videos: list[Video], split: str) -> list[Video]:
    kept, faults, emptied = [], [], []
    for video in videos:
        events = {}
        for span, written in video.events.items():
            if fault := event_fault(span, video.duration):
                faults.append(f"{video.video_id} {fault}")
                continue
            if not written or not all(written):
                faults.append(f"{video.video_id} [{span[0]:g}, {span[1]:g}] has an empty caption")
            if sentences := list(filter(None, written)):
                events[span] = sentences
        if events:
            kept.append(replace(video, events=events))
        else:
            emptied.append(video.video_id)
    notice(f"{split}: impossible events left out", faults)
    notice(f"{split}: videos without events left out", emptied)
    return kept


def _keys(videos: list[Video]) -> set[str]:
    return {video_key(video.video_id) for video in videos}


def _part(videos: list[Video], keys: set[str]) -> tuple[list[Video], list[Video]]:
    """The videos that are not among `keys`, and those that are."""
    parts: tuple[list[Video], list[Video]] = [], []
    for video in videos:
        parts[video_key(video.video_id) in keys].append(video)
    return parts


def _draw(videos: list[Video], count: int, seed: int) -> set[str]:
    return set(random.Random(seed).sample(sorted(_keys(videos)), count))


def _enlarge(splits: Splits, seed: int) -> None:
    if (count := len(splits["validation"])) <= ENLARGED_VALIDATION:
        raise InputError(f"enlarged: it keeps {ENLARGED_VALIDATION} validation videos, and there are {count}")
    kept = _draw(splits["validation"], ENLARGED_VALIDATION, seed)
    moved, splits["validation"] = _part(splits["validation"], kept)
    splits["train"] += moved
    _, splits["validation_2"] = _part(splits["validation_2"], kept)


def _hold_out(splits: Splits, name: str, amount: float, seed: int) -> None:
    if splits[name]:
        raise InputError(
            f"the annotations have a {name} split, so none can be held out of the training videos"
        )
    total = len(splits["train"])
    count = max(1, round(amount * total)) if 0 < amount < 1 else amount
    if count != int(count) or not 0 < count < total:
        raise InputError(f"{amount:g} of {total} training videos can't be held out for {name}")
    splits["train"], splits[name] = _part(splits["train"], _draw(splits["train"], int(count), seed))


def _label(splits: Splits, path: str | None) -> Any:
    """Give the videos the classes that the file at `path` has for them; return the topic column's type."""
    videos = [video for split in splits.values() for video in split]
    if path:
        classes = {video_key(video_id): label for video_id, label in read_classes(path).items()}
        if not classes.keys() & _keys(videos):
            raise InputError(f"{path}: none of its ids is an annotated video's")
        for video in videos:
            video.topic = classes.get(video_key(video.video_id))
    names = set(classes.values()) if path else {video.topic for video in videos if video.topic}
    if not names:
        return Value("int64")
    notice("train: videos without a class", [video.video_id for video in splits["train"] if not video.topic])
    return ClassLabel(names=sorted(names))


def _dataset(videos: list[Video], topic: Any) -> Dataset:
    columns = {
        "video_id": (Value("string"), [video.video_id for video in videos]),
        "duration": (Value("float64"), [video.duration for video in videos]),
        "spans": (List(List(Value("float64"))), [list(map(list, video.events)) for video in videos]),
        "sentences": (List(List(Value("string"))), [list(video.events.values()) for video in videos]),
        "topic": (topic, [topic.str2int(video.topic) if video.topic else -1 for video in videos]),
    }
    features = Features({name: kind for name, (kind, _) in columns.items()})
    return Dataset.from_dict({name: values for name, (_, values) in columns.items()}, features=features)
