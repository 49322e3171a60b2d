"""Segment features on disk: a manifest that says what made them, and one safetensors file a video.

A file is mapped when it is read and unmapped when its array is dropped, so neither memory nor open files
grow with the number of videos. Each is written atomically, so processes share a store without locks.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from densecap_hf.annotations import StrPath, video_key
from densecap_hf.errors import CheckpointError, InputError
from densecap_hf.files import atomic
from densecap_hf.segments import Backbone, FeatureSettings, VideoFeatures
from training.data.fingerprints import FileStamp, backbone_fingerprint

VERSION = 1
MANIFEST = "store.json"


class FeatureStore:
    """Features by video id, with or without ActivityNet's `v_`. Get one from `open` or `create`."""

    def __init__(self, folder: Path, settings: FeatureSettings) -> None:
        self.folder = folder
        self.settings = settings

    @classmethod
    def open(cls, folder: StrPath, settings: FeatureSettings | None = None) -> FeatureStore:
        """Open a store, if `settings` (by default, its own) would still give the same features."""
        folder = Path(folder)
        recorded, fingerprints = _read_manifest(folder)
        settings = settings or recorded
        if _shape(settings) != _shape(recorded):
            change = f"holds features of {_describe(recorded)}, not of {_describe(settings)}"
            raise CheckpointError(f"{folder}: the store {change}; use another folder, or delete it")
        for backbone, old, fingerprint in zip(
            settings.backbones, recorded.backbones, fingerprints, strict=True
        ):
            if backbone_fingerprint(backbone) != fingerprint:
                raise CheckpointError(
                    f"{folder}: its {backbone.kind} features came from {old.name or 'an import'}, and "
                    f"{backbone.name or 'an import'} does not have those weights; "
                    "use another folder, or delete it"
                )
        return cls(folder, settings)

    @classmethod
    def create(cls, folder: StrPath, settings: FeatureSettings) -> FeatureStore:
        """Make a store, or open the one that is there if it has the same backbones."""
        folder = Path(folder)
        if (folder / MANIFEST).exists():
            return cls.open(folder, settings)
        if any((folder / "features").glob("*.safetensors")):
            raise CheckpointError(f"{folder}: {MANIFEST} is missing, so nothing says what made its features")
        backbones = [
            {**asdict(_absolute(backbone)), "fingerprint": backbone_fingerprint(backbone)}
            for backbone in settings.backbones
        ]
        manifest = {"version": VERSION, "segment_seconds": settings.segment_seconds, "backbones": backbones}
        with _writing(folder / MANIFEST) as temporary:
            temporary.write_text(json.dumps(manifest, indent=2))
        return cls(folder, settings)

    @property
    def ids(self) -> list[str]:
        """Every video's id, sorted. This reads each file's header; `in` is quicker."""
        return sorted(_metadata(path)["id"] for path in (self.folder / "features").glob("*.safetensors"))

    def __contains__(self, video_id: str) -> bool:
        return self._path(video_id).exists()

    def __getitem__(self, video_id: str) -> NDArray[np.float32]:
        """`(segments, dim)`, memory-mapped. Writing to the array does not change the file."""
        with _reading(self._existing(video_id)) as file:
            return file.get_tensor("features").numpy()

    def duration(self, video_id: str) -> float:
        return float(_metadata(self._existing(video_id))["duration"])

    def source(self, video_id: str) -> FileStamp | None:
        """The video file as it was when its features were extracted, if they were."""
        stamp = _metadata(self._existing(video_id)).get("source")
        return FileStamp(**json.loads(stamp)) if stamp else None

    def read(self, video_id: str) -> VideoFeatures:
        """All that is kept of a video, as the pipeline takes it."""
        with _reading(self._existing(video_id)) as file:
            features, edges, blank = (
                file.get_tensor(name).numpy() for name in ("features", "edges", "blank")
            )
            return VideoFeatures(features, float(file.metadata()["duration"]), edges, blank)

    def write(self, video_id: str, video: VideoFeatures, source: FileStamp | None = None) -> None:
        features = np.ascontiguousarray(video.features, dtype=np.float32)
        if features.shape[1:] != (self.settings.dim,) or not len(features):
            raise InputError(f"{video_id}: expected (segments, {self.settings.dim}), found {features.shape}")
        if not np.isfinite(features).all():
            raise InputError(f"{video_id}: its features hold NaN or infinite values")
        metadata = {"id": video_id, "duration": repr(float(video.duration))}
        if source:
            metadata["source"] = json.dumps(asdict(source))
        with _writing(self._path(video_id)) as temporary:
            save_file({"features": features, "edges": video.edges, "blank": video.blank}, temporary, metadata)

    def remove(self, video_id: str) -> None:
        self._path(video_id).unlink(missing_ok=True)

    def _path(self, video_id: str) -> Path:
        # The digest keeps apart ids that differ only in letter case, or in what a file's name can't hold.
        key = video_key(video_id)
        readable = re.sub(r"[^A-Za-z0-9_-]", "_", key[:64])
        digest = hashlib.sha256(os.fsencode(key)).hexdigest()[:16]
        return self.folder / "features" / f"{readable}.{digest}.safetensors"

    def _existing(self, video_id: str) -> Path:
        if not (path := self._path(video_id)).exists():
            raise KeyError(video_id)
        return path


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    try:
        # Only torch's reader maps a tensor; NumPy's copies it.
        with safe_open(path, framework="pt") as file:
            yield file
    except (SafetensorError, OSError) as error:
        raise CheckpointError(f"{path}: damaged ({error}); delete it and extract again") from error


@contextmanager
def _writing(path: Path) -> Iterator[Path]:
    try:
        with atomic(path) as temporary:
            yield temporary
    except (SafetensorError, OSError) as error:
        raise CheckpointError(f"{path}: can't be written: {error}") from error


def _metadata(path: Path) -> dict[str, str]:
    with _reading(path) as file:
        return file.metadata()


def _read_manifest(folder: Path) -> tuple[FeatureSettings, list[str | None]]:
    path = folder / MANIFEST
    if not path.is_file():
        raise CheckpointError(f"{folder}: not a feature store, as it has no {MANIFEST}")
    try:
        manifest = json.loads(path.read_bytes())
        if (version := manifest["version"]) > VERSION:
            raise CheckpointError(
                f"{path}: format {version} is newer than this densecap-hf reads; upgrade it"
            )
        entries = manifest["backbones"]
        backbones = tuple(Backbone(entry["kind"], entry["name"], entry["dim"]) for entry in entries)
        return FeatureSettings(backbones, manifest["segment_seconds"]), [e["fingerprint"] for e in entries]
    except (ValueError, KeyError, TypeError) as error:
        raise CheckpointError(f"{path}: damaged ({error!r})") from error


def _absolute(backbone: Backbone) -> Backbone:
    if backbone.name and Path(backbone.name).is_dir():
        return replace(backbone, name=str(Path(backbone.name).resolve()))
    return backbone


def _shape(settings: FeatureSettings) -> object:
    return settings.segment_seconds, [(backbone.kind, backbone.dim) for backbone in settings.backbones]


def _describe(settings: FeatureSettings) -> str:
    names = (
        f"{backbone.name or 'imported'} ({backbone.kind}, {backbone.dim})" for backbone in settings.backbones
    )
    return f"{' + '.join(names)} every {settings.segment_seconds:.4g} s"
