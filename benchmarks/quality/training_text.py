"""The training sentences, from which the baselines choose."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.quality.sets import Item
from densecap_hf.annotations import read_annotations, read_json, video_key
from densecap_hf.segments import Backbone, FeatureSettings, VideoFeatures, to_segments
from training.simulation.footage import unit
from training.simulation.text_encoder import read_rows

SIGLIP = FeatureSettings((Backbone("image", "google/siglip-base-patch16-224", 768),))
"""The space of the ready sentence embeddings."""


def all_sentences(data: Path) -> list[str]:
    clips = read_json(data / "msrvtt" / "train_captions.json").values()
    return [*filter(None, _activitynet(data)), *(sentence for clip in clips for sentence in clip)]


def nearest_sentences(
    data: Path, items: Sequence[Item], features: Sequence[VideoFeatures]
) -> dict[str, list[str]]:
    """For each true span, the sentence of each source that SigLIP puts nearest to the mean of its frames."""
    centre = np.concatenate([unit(video.features) for video in features]).mean(axis=0)
    queries = np.array(
        [
            unit(video.features[start:end]).mean(axis=0) - centre
            for item, video in zip(items, features, strict=True)
            for start, end in to_segments(item.spans, len(video.features), SIGLIP.segment_seconds)
        ]
    )
    first_captions = [clip[0] for clip in read_json(data / "msrvtt" / "train_captions.json").values()]
    nearest = {}
    for source, file, sentences in (
        ("ActivityNet", "activitynet_train", _activitynet(data)),
        ("MSR-VTT", "msrvtt_train_first_caption", first_captions),
    ):
        rows = np.flatnonzero(list(map(bool, sentences)))
        texts = read_rows(data / "siglip_text" / f"{file}.safetensors", len(sentences), source)[rows]
        best = (queries @ unit(texts - texts.mean(axis=0)).T).argmax(axis=1)
        nearest[f"nearest {source} sentence"] = [sentences[row] for row in rows[best]]
    return nearest


def _activitynet(data: Path) -> list[str]:
    """Every sentence in file order; those of the videos kept for evaluation are left empty."""
    excluded = set(map(video_key, (data / "activitynet" / "exclude_from_training.txt").read_text().split()))
    return [
        "" if video_key(video) in excluded else sentence.strip()
        for video, truth in read_annotations(data / "activitynet" / "train.json").items()
        for sentence in truth.sentences
    ]
