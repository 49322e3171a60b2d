"""Filling a store from a folder of videos, each process taking its share."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from accelerate import Accelerator, PartialState
from accelerate.utils import gather_object
from tqdm import tqdm

from densecap_hf.annotations import StrPath, video_key
from densecap_hf.errors import CheckpointError, InputError, VideoError
from densecap_hf.features import FeatureExtractor
from densecap_hf.media import find_videos
from densecap_hf.segments import FeatureSettings
from training.data.fingerprints import FileStamp
from training.data.notices import notice
from training.data.store import FeatureStore

KINDS: tuple[Literal["image", "motion", "audio"], ...] = ("image", "motion", "audio")
"""The order in which modalities are joined, however a recipe or a command lists them."""


def extract_folder(
    videos_folder: StrPath,
    store_folder: StrPath,
    settings: FeatureSettings,
    state: PartialState | Accelerator,
    wanted_ids: Iterable[str] | None = None,
) -> FeatureStore:
    """Extract every video, or every wanted one, that the store lacks or has from another file.

    Every process calls this. Videos that can't be read are named in the log, and the others finish.
    """
    videos = videos_by_id(videos_folder, wanted_ids)
    with state.main_process_first():
        store = FeatureStore.create(store_folder, settings)
    extract_videos(videos, store, state)
    return store


def videos_by_id(folder: StrPath, wanted_ids: Iterable[str] | None = None) -> dict[str, str]:
    """The path of each video under `folder`, by its file's stem."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder of videos")
    paths = defaultdict(list)
    for path in find_videos([str(folder)]):
        paths[video_key(Path(path).stem)].append(path)
    if not paths:
        raise InputError(f"{folder}: there are no videos in it")
    wanted = paths.keys() if wanted_ids is None else set(map(video_key, wanted_ids))
    videos = {}
    for key, (path, *twins) in paths.items():
        if key in wanted:
            if twins:
                raise InputError(f"{path} and {twins[0]} have one id, their stem; rename or remove one")
            videos[Path(path).stem] = path
    return videos


def extract_videos(
    videos: dict[str, str], store: FeatureStore, state: PartialState | Accelerator
) -> list[str]:
    """Bring the store up to date with `videos`, and return what all processes found wrong with any."""
    # A share is cut from all the videos, not from those still to do, which other processes are changing.
    share = list(videos.items())[state.process_index :: state.num_processes]
    pending = {video_id: path for video_id, path in share if not _is_current(store, video_id, path)}
    failures = []
    if pending:
        for video_id in pending:
            store.remove(video_id)
        results = FeatureExtractor(store.settings, device=state.device).stream(pending.values())
        bar = tqdm(results, "features", len(pending), unit="video", disable=not state.is_local_main_process)
        for (video_id, path), result in zip(pending.items(), bar, strict=True):
            if isinstance(result, VideoError):
                failures.append(str(result))
            else:
                store.write(video_id, result, FileStamp.of(path))
    failures = gather_object(failures)
    if state.is_main_process:
        notice("videos that can't be read", failures)
    return failures


def _is_current(store: FeatureStore, video_id: str, path: str) -> bool:
    try:
        stamp = store.source(video_id)
    except KeyError, CheckpointError:
        return False
    if stamp is None or not Path(path).is_file() or not stamp.matches(path):
        return False
    if not stamp.untouched(path) or stamp.path != str(Path(path).absolute()):
        # A moved or copied video is stamped anew, so that the next run need not read it through.
        store.write(video_id, store.read(video_id), FileStamp.of(path))
    return True
