"""Keeps the slow steps' results on disk, by their input's content and the settings that made them."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from densecap_hf.errors import VideoError
from densecap_hf.features import FeatureExtractor
from densecap_hf.files import atomic
from densecap_hf.segments import VideoFeatures

VERSION = 2
"""Raise it when the same input and settings would give another result."""


def entry(folder: Path, content: bytes, settings: Any, suffix: str) -> Path:
    digest = hashlib.sha256(json.dumps([VERSION, settings], sort_keys=True).encode() + content)
    return folder / f"{digest.hexdigest()[:32]}{suffix}"


def cached_json(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        with atomic(path) as temporary:
            temporary.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def cached_features(videos: Sequence[Path], extractor: FeatureExtractor, cache: Path) -> list[VideoFeatures]:
    settings = asdict(extractor.settings)
    if precision := os.environ.get("DENSECAP_PRECISION"):
        settings["precision"] = precision
    entries = {video: entry(cache / "features", video.read_bytes(), settings, ".npz") for video in videos}
    missing = [video for video in entries if not entries[video].exists()]
    results = tqdm(extractor.stream(missing), "features", len(missing), unit="video", disable=not missing)
    for video, result in zip(missing, results, strict=True):
        if isinstance(result, VideoError):
            raise result
        with atomic(entries[video]) as temporary, temporary.open("wb") as file:
            np.savez(file, **asdict(result))
    return [_read(entries[video]) for video in videos]


def _read(path: Path) -> VideoFeatures:
    with np.load(path) as saved:
        return VideoFeatures(saved["features"], float(saved["duration"]), saved["edges"], saved["blank"])
