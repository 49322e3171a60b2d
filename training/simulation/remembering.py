"""Slow results kept on disk, so that an interrupted run goes on from those that it finished."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor

from densecap_hf.files import atomic


def remembered(folder: Path, inputs: bytes, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """`inputs` is all that the result depends on."""
    if not (path := folder / f"{hashlib.sha256(inputs).hexdigest()}.safetensors").exists():
        with atomic(path) as temporary:
            save_file(compute(), temporary)
    return load_file(path)
