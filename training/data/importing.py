"""Features that were extracted elsewhere: a `.npy` file a video, or one HDF5 file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import h5py
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from densecap_hf.annotations import video_key
from densecap_hf.errors import InputError
from densecap_hf.segments import SEGMENT_SECONDS, Backbone, FeatureSettings, VideoFeatures, count_segments
from training.data.notices import notice
from training.data.store import FeatureStore

MAX_HOURS = 48

Readers = list[tuple[str, str, Callable[[], Any]]]
"""Each video's id, where its array is, and a function that opens the array without reading it."""


def import_features(
    source: Path,
    store_folder: Path,
    stride: float,
    segment_seconds: float = SEGMENT_SECONDS,
    kind: Literal["image", "motion", "audio"] = "motion",
    key: str | None = None,
) -> tuple[FeatureStore, list[str]]:
    """Write arrays of `(steps, dim)`, a step every `stride` seconds, to a store.

    Returns the store, and what was wrong with each array that was left out.
    """
    if not (0 < stride < np.inf and 0.01 <= segment_seconds < np.inf):
        raise InputError("the stride must be above 0 seconds, and a segment at least 0.01 seconds")
    store, failures = None, []
    with _readers(source, key) as readers:
        for video_id, place, read in tqdm(readers, "features", unit="video"):
            try:
                steps = _steps(read(), stride, store.settings.dim if store else None)
            except (OSError, ValueError, EOFError) as error:
                failures.append(f"{place}: {error}")
                continue
            if store is None:
                settings = FeatureSettings((Backbone(kind, None, steps.shape[1]),), segment_seconds)
                store = FeatureStore.create(store_folder, settings)
            store.write(video_id, resample(steps, stride, segment_seconds))
    notice("features left out", failures)
    if store is None:
        raise InputError(f"{source}: there are no usable features in it")
    return store, failures


def resample(steps: NDArray[Any], stride: float, segment_seconds: float) -> VideoFeatures:
    """Each segment gets the mean of the steps over its time; step `i` covers `[i, i + 1) * stride`."""
    duration = len(steps) * stride
    count = count_segments(duration, segment_seconds)
    edges = np.append(np.arange(count) * (segment_seconds / stride), len(steps))
    features = np.empty((count, steps.shape[1]), dtype=np.float32)
    for index, (start, end) in enumerate(pairwise(edges)):
        covered = np.arange(int(start), int(np.ceil(end)))
        overlap = np.minimum(covered + 1, end) - np.maximum(covered, start)
        features[index] = overlap @ steps[covered] / (end - start)
    return VideoFeatures.on_grid(features, duration, segment_seconds)


def _steps(array: Any, stride: float, dim: int | None) -> NDArray[np.float32]:
    if array.ndim != 2 or 0 in array.shape or array.dtype.kind not in "fiu":
        raise ValueError(
            f"expected numbers of shape (steps, dim), found {array.dtype} of shape {array.shape}"
        )
    if dim not in (None, array.shape[1]):
        raise ValueError(f"{array.shape[1]} dimensions, where the videos before it have {dim}")
    if len(array) * stride > MAX_HOURS * 3600:
        raise ValueError(f"longer than the limit of {MAX_HOURS} hours; the stride is in seconds, not frames")
    steps = np.asarray(array, dtype=np.float32)
    if not np.isfinite(steps).all():
        raise ValueError("it holds NaN or infinite values")
    return steps


@contextmanager
def _readers(source: Path, key: str | None) -> Iterator[Readers]:
    if source.is_dir():
        paths = sorted(path for path in source.rglob("*.npy") if not path.name.startswith("."))
        mapped = partial(np.lib.format.open_memmap, mode="r")
        yield _distinct([(path.stem, str(path), partial(mapped, path)) for path in paths])
    elif h5py.is_hdf5(source):
        try:
            file = h5py.File(source, "r")
        except OSError as error:
            raise InputError(f"{source}: {error}") from error
        with file:
            yield _distinct([(name, f"{source}: {name}", partial(_array, file, name, key)) for name in file])
    else:
        raise InputError(f"{source}: expected a folder of .npy files or an HDF5 file")


def _array(file: h5py.File, name: str, key: str | None) -> h5py.Dataset:
    """A video's array, or the array in its group, as in ActivityNet's `v_.../c3d_features`."""
    entry = file.get(name)
    if isinstance(entry, h5py.Group):
        names = list(entry)
        if key not in names and (key or len(names) != 1):
            raise ValueError(f"choose one of {names} with --key")
        entry = entry.get(key or names[0])
    if not isinstance(entry, h5py.Dataset):
        raise ValueError("not an array")
    return entry


def _distinct(readers: Readers) -> Readers:
    places: dict[str, str] = {}
    for video_id, place, _ in readers:
        if (twin := places.setdefault(video_key(video_id), place)) != place:
            raise InputError(f"{twin} and {place} are the same video")
    return readers
