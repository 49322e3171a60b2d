"""The three sets of videos, and the truth about each."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.quality.stitching import plan, spans_of, stitch
from densecap_hf.annotations import read_annotations, read_json, video_key
from densecap_hf.events import Span
from densecap_hf.media import probe

FIT_CLIPS = 100
"""The first clips in order of id, which a checkpoint may be calibrated and tuned on."""
STITCHED_VIDEOS = 30
_OTHER_VIDEOS = 100


@dataclass(frozen=True)
class Item:
    """A video. `references[i]` are the sentences that people wrote for `spans[i]`."""

    id: str
    path: Path
    duration: float
    spans: list[Span]
    references: list[list[str]]


def load_set(name: str, data: Path, split: str, cache: Path) -> list[Item]:
    if name == "B":
        return _activitynet(data / "activitynet_videos" / "references.json")
    clips = _clips(data / "msrvtt", split)
    return clips if name == "A" else stitched(clips, cache / "stitched")


def _clips(folder: Path, split: str) -> list[Item]:
    captions = sorted(read_json(folder / "clip_captions.json").items())
    items = []
    for clip, references in captions[:FIT_CLIPS] if split == "fit" else captions[FIT_CLIPS:]:
        path = folder / "clips" / f"{clip}.mp4"
        duration = probe(path).duration
        assert duration is not None
        items.append(Item(clip, path, duration, [(0.0, duration)], [references]))
    return items


def _activitynet(annotations: Path) -> list[Item]:
    return [
        Item(
            video,
            annotations.parent / f"{video}.mp4",
            truth.duration,
            truth.spans,
            [[s] for s in truth.sentences],
        )
        for video, truth in sorted(read_annotations(annotations).items())
    ]


def other_activitynet(data: Path, items: list[Item]) -> list[Item]:
    """Annotations, without video, on which to choose a baseline that has not seen the answers of `items`."""
    scored = {video_key(item.id) for item in items}
    others = _activitynet(data / "activitynet" / "val_1.json")
    return [item for item in others if video_key(item.id) not in scored][:_OTHER_VIDEOS]


def stitched(clips: list[Item], folder: Path, count: int = STITCHED_VIDEOS) -> list[Item]:
    references = {clip.path: clip.references[0] for clip in clips}
    random, items = np.random.default_rng(0), []
    for number in range(count):
        pieces = plan(list(references), random)
        recipe = repr([(piece.clip.name, piece.first_frame, piece.frames) for piece in pieces])
        path = folder / f"stitched-{number:02}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}.mp4"
        if not path.exists():
            stitch(pieces, path)
        spans = spans_of(pieces)
        items.append(Item(path.stem, path, spans[-1][1], spans, [references[piece.clip] for piece in pieces]))
    return items
