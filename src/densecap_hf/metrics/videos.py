"""Joins a submission to its references by video id, and says what did not fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from densecap_hf.annotations import Annotation, Prediction, parse_annotations, span_fault, video_key
from densecap_hf.errors import InputError


@dataclass(frozen=True)
class Video:
    """`annotations` has one entry a reference file: None where that file lacks the video."""

    id: str
    predictions: list[Prediction]
    annotations: list[Annotation | None]

    @property
    def truths(self) -> list[Annotation]:
        return [annotation for annotation in self.annotations if annotation]


@dataclass(frozen=True)
class Joined:
    """Every video of the references, in order of id."""

    videos: list[Video]
    counts: dict[str, int]
    notes: list[str]


def join(submission: Mapping[str, list[Prediction]], references: Sequence[Any]) -> Joined:
    if isinstance(references, Mapping) or not references:
        raise InputError("references: expected a list with the content of one or more annotation files")
    files = [parse_annotations(content) for content in references]
    true_ids = {video_key(video): video for file in reversed(files) for video in file}
    given_ids = {video_key(video): video for video in submission}
    if not true_ids.keys() & given_ids.keys():
        raise InputError(_why_disjoint(given_ids, true_ids))
    keyed = [{video_key(video): annotation for video, annotation in file.items()} for file in files]
    videos = [
        Video(
            video, submission[given_ids[key]] if key in given_ids else [], [file.get(key) for file in keyed]
        )
        for key, video in sorted(true_ids.items())
    ]
    missing = [video for key, video in true_ids.items() if key not in given_ids]
    unknown = [video for key, video in given_ids.items() if key not in true_ids]
    empty = [video for key, video in given_ids.items() if key in true_ids and not submission[video]]
    renamed = [video for key, video in given_ids.items() if true_ids.get(key, video) != video]
    notes = [
        *note("videos missing from the submission", missing),
        *note("videos with no predictions", empty),
        *note("videos unknown to the references, and ignored", unknown),
        *note("ids matched by ignoring the v_ prefix, which the official evaluator would not do", renamed),
        *note("faulty predicted spans, scored as they are", _faults(videos, predicted=True)),
        *note("faulty true spans, scored as they are", _faults(videos, predicted=False)),
    ]
    counts = {"scored": len(videos), "missing": len(missing), "empty": len(empty), "unknown": len(unknown)}
    return Joined(videos, counts, notes)


def note(what: str, cases: Sequence[str]) -> list[str]:
    """One line that counts the cases and names the first few, or no line if there are none."""
    named = "; ".join([*cases[:3], "..."] if len(cases) > 3 else cases)
    return [f"{what}: {len(cases):,} ({named})"] if cases else []


def _faults(videos: list[Video], predicted: bool) -> list[str]:
    faults = []
    for video in videos:
        duration = max(truth.duration for truth in video.truths)
        true_spans = [span for truth in video.truths for span in truth.spans]
        for span in [event["timestamp"] for event in video.predictions] if predicted else true_spans:
            if fault := span_fault(span, duration):
                faults.append(f"{video.id} {fault}")
    return faults


def _why_disjoint(given: dict[str, str], true: dict[str, str]) -> str:
    if not given or not true:
        return "the references have no videos" if given else "the submission has no videos"
    if any(video_key(PureWindowsPath(video).stem) in true for video in given.values()):
        cause = "an id is the file's name without folder or extension"
    elif {key.lower() for key in given} & {key.lower() for key in true}:
        cause = "the ids differ in letter case"
    else:
        cause = "they may be of different splits, or use a prefix other than v_, which is optional"
    ours, theirs = next(iter(given.values())), next(iter(true.values()))
    return f"the submission (ids like {ours!r}) and the references ({theirs!r}) share no video: {cause}"
