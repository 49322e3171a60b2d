"""The finished videos of an unfinished run, so that the same command resumes it.

An entry's name is a hash of all that its events depend on, so a stale entry is never found.
"""

import hashlib
import json
import os
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from densecap_hf.files import atomic
from densecap_hf.media import is_url
from densecap_hf.writers import CaptionedVideo

if TYPE_CHECKING:
    from densecap_hf.pipeline import DenseCaptionPipeline


class Journal:
    """Without a folder it keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder

    def entries(self, captioner: DenseCaptionPipeline, options: dict[str, Any]) -> dict[str, Path]:
        """The entry of each file in `options`, as the file is now. A URL may change unseen, so has none."""
        if self.folder is None:
            return {}
        model = _model_fingerprint(captioner)
        return {
            source: self.folder / f"{_digest([model, _file_fingerprint(Path(source)), chosen])}.json"
            for source, chosen in options.items()
            if not is_url(source) and os.path.isfile(source)  # noqa: PTH113 (never raises)
        }

    @staticmethod
    def read(entry: Path | None, source: str) -> CaptionedVideo | None:
        try:
            return CaptionedVideo(source, **json.loads(entry.read_bytes())) if entry else None
        except OSError, ValueError:  # Not there, or emptied by a power cut.
            return None

    @staticmethod
    def write(entry: Path | None, video: CaptionedVideo) -> None:
        if entry:
            with atomic(entry) as temporary:
                temporary.write_text(json.dumps({"duration": video.duration, "events": video.events}))

    def clear(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _file_fingerprint(path: Path) -> list[object]:
    # The change time catches a copy that kept the old size and modification time.
    status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _model_fingerprint(captioner: DenseCaptionPipeline) -> str:
    """From the loaded weights, since one folder or Hub id holds different ones over time."""
    from safetensors.torch import save

    weights = save({name: tensor.cpu().clone() for name, tensor in captioner.model.state_dict().items()})
    folders = [Path(b.name) for b in captioner.model.config.feature_settings.backbones if b.name]
    return _digest(
        [
            version("densecap-hf"),
            captioner.device.type,
            hashlib.sha256(weights).hexdigest(),
            captioner.model.config.to_json_string(),
            captioner.tokenizer.get_vocab(),
            [_file_fingerprint(file) for folder in folders for file in sorted(folder.glob("*"))],
        ]
    )
