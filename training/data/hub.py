"""Annotations in a data set on the Hub, or in a folder that `datasets` reads."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import datasets
from datasets.exceptions import DatasetsError

from densecap_hf.errors import InputError
from training.data.records import WHOLE_CLIP, Video, find_columns, gather

_TIMES = {"start", "end", "timestamps"}


def read_dataset(
    name: str, config: str | None, revision: str | None, wanted: set[str], renamed: Mapping[str, str]
) -> dict[str, list[Video]]:
    """The videos of those `wanted` splits that the data set has; the other splits are listed empty."""
    # The Hub's cache is keyed by commit. A folder's is keyed by file times, so it gets none that lasts.
    with TemporaryDirectory() as scratch:
        try:
            if (Path(name) / "dataset_dict.json").exists() or (Path(name) / "state.json").exists():
                loaded = datasets.load_from_disk(name)
            else:
                cache = scratch if Path(name).is_dir() else None
                loaded = datasets.load_dataset(name, config, revision=revision, cache_dir=cache)
        except (OSError, ValueError, DatasetsError) as error:
            cause = " ".join(str(error.__cause__ or error).split())
            raise InputError(f"{name}: the data set can't be loaded: {cause}") from error
        splits = loaded if isinstance(loaded, datasets.DatasetDict) else {"train": loaded}
        return {
            split: _videos(rows, f"{name}, split {split}", renamed) if split in wanted else []
            for split, rows in splits.items()
        }


def _videos(rows: datasets.Dataset, source: str, renamed: Mapping[str, str]) -> list[Video]:
    columns = find_columns(rows.column_names, renamed)
    if missing := {"video", "caption"} - columns.keys():
        raise InputError(f'{source}: no {min(missing)} column in {rows.column_names}; name it with "columns"')
    table = rows.with_format("arrow")[:]
    values = {}
    for column, name in columns.items():
        # Of an embedded video only the name is read: its bytes stay on disk.
        embedded = isinstance(rows.features[name], datasets.Video)
        values[column] = (table.flatten()[f"{name}.path"] if embedded else table[name]).to_pylist()
    if isinstance(rows.features[columns["caption"]], datasets.List) and not values.keys() & _TIMES:
        values["timestamps"] = [WHOLE_CLIP] * len(rows)
    records = (dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True))
    return gather(((f"row {number}", record) for number, record in enumerate(records, 1)), source)
