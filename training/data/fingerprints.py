"""Telling whether a backbone or a video is still what it was when features were made of it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from densecap_hf.segments import Backbone


@dataclass(frozen=True)
class FileStamp:
    path: str
    size: int
    modified_ns: int
    sha256: str

    @classmethod
    def of(cls, path: str) -> FileStamp:
        status = Path(path).stat()
        return cls(str(Path(path).absolute()), status.st_size, status.st_mtime_ns, _digest(Path(path)))

    def untouched(self, path: str) -> bool:
        status = Path(path).stat()
        return (status.st_size, status.st_mtime_ns) == (self.size, self.modified_ns)

    def matches(self, path: str) -> bool:
        """Whether the file has the stamped content. It is read only if it was touched, as a copy is."""
        return self.untouched(path) or _digest(Path(path)) == self.sha256


def backbone_fingerprint(backbone: Backbone) -> str | None:
    """A Hub id stands for itself. A folder stands for its weights and settings, wherever it is moved."""
    if backbone.name is None or not Path(backbone.name).is_dir():
        return backbone.name
    folder = Path(backbone.name)
    files = sorted([*folder.glob("*.safetensors"), *folder.glob("*config.json")])
    return hashlib.sha256(" ".join(map(_digest, files)).encode()).hexdigest()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
