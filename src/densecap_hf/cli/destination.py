"""Where results go: standard output, one file, or a folder with a file for each video."""

import hashlib
import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath

from tqdm import tqdm

from densecap_hf.errors import InputError
from densecap_hf.files import atomic
from densecap_hf.media import VIDEO_SUFFIXES
from densecap_hf.writers import FORMATS, CaptionedVideo
from densecap_hf.writers.captioned import file_name


def choose_format(name: str | None, output: str | None) -> str:
    suffix = PurePath(output or "").suffix.lower()
    return name or next((name for name, known in FORMATS.items() if known.suffix == suffix), "text")


class Destination:
    """`sources` are the videos, and `named` the files and folders that they were found from."""

    def __init__(self, output: str | None, format_name: str, sources: list[str], named: list[str]) -> None:
        self.format = FORMATS[format_name]
        self.path = None if output in (None, "-") else Path(output)
        self.is_running_text = self.path is None and format_name == "text"
        self.is_folder = self.path is not None and (self.path.is_dir() or str(output).endswith(("/", os.sep)))
        folders = [Path(name) for name in named if os.path.isdir(name)]  # noqa: PTH112 (never raises)
        if self.format.per_video and not self.is_folder:
            is_file = (
                self.path is None or self.path.suffix.lower() == self.format.suffix or self.path.exists()
            )
            if is_file and len(sources) > 1:
                raise InputError(f"{format_name} is one file a video: for several, give --output a folder")
            self.is_folder = not is_file and (len(sources) > 1 or bool(folders))

        self.files: dict[str, Path] = {}
        self.journal_folder: Path | None = None
        if self.path is None or _is_stream(self.path):
            return
        if self.is_folder:
            names = _distinct_names(sources, folders)
            self.files = {source: self.path / f"{name}{self.format.suffix}" for source, name in names.items()}
        else:
            self.files = dict.fromkeys(sources, self.path)
        if len(sources) > 1:
            beside = self.path.parent / f".{self.path.name}.densecap-resume"
            self.journal_folder = self.path / ".densecap-resume" if self.is_folder else beside

    def refuse_overwriting(self, inputs: list[str]) -> None:
        protected = {_identity(Path(name)) for name in inputs} - {None}
        for path in dict.fromkeys(self.files.values()):
            if _identity(path) in protected:
                raise InputError(f"{path}: the output would overwrite an input")
            if path.suffix.lower() in VIDEO_SUFFIXES:  # As in `--output *.mp4`.
                raise InputError(f"{path}: the output is named like a video, and could overwrite one")

    def prepare(self) -> None:
        """Fail now, and not after hours of work, if nothing can be written."""
        for folder in {path.parent for path in self.files.values()}:
            if folder.is_file():
                raise InputError(f"{folder}: is a file, where the output needs a folder")
            folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK):
                raise InputError(f"{folder}: no permission to write there")

    def write(self, videos: Sequence[CaptionedVideo]) -> None:
        content = self.format.render(videos).encode()
        if self.path is None:
            with tqdm.external_write_mode():
                sys.stdout.buffer.write(content)
                sys.stdout.buffer.flush()
        elif not self.files:
            self.path.write_bytes(content)
        else:
            path = self.files[videos[0].source]
            try:
                with atomic(path.resolve()) as temporary:
                    temporary.write_bytes(content)
            except OSError as error:
                raise InputError(f"{path}: can't be written: {error.strerror}") from error


def _is_stream(path: Path) -> bool:
    """A device or a pipe is written into, where a file is replaced."""
    return path.is_char_device() or path.is_fifo()


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _distinct_names(sources: list[str], folders: list[Path]) -> dict[str, str]:
    """Each video's stem, under the subfolders it was found in, and made longer until no other shares it."""
    choices = {}
    for source in sources:
        folder = next((folder for folder in folders if Path(source).is_relative_to(folder)), None)
        relative = Path(source).relative_to(folder) if folder else None
        if relative is None or relative.is_absolute() or ".." in relative.parts or "://" in source:
            relative = Path(file_name(source))
        digest = hashlib.sha256(os.fsencode(source)).hexdigest()[:12]
        choices[source] = [str(relative.with_suffix("")), str(relative), f"{relative}.{digest}"]
    while True:
        # Letter case doesn't tell files apart on macOS and Windows.
        uses = Counter(names[0].casefold() for names in choices.values())
        shared = [names for names in choices.values() if uses[names[0].casefold()] > 1 and len(names) > 1]
        if not shared:
            return {source: names[0] for source, names in choices.items()}
        for names in shared:
            del names[0]
