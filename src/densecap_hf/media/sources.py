"""Where videos come from: files, folders and http(s) URLs."""

import http.client
import os
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from densecap_hf.errors import VideoError
from densecap_hf.media import limits

Source = str | os.PathLike[str]

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".asf", ".avi", ".dv", ".f4v", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
)


def is_url(source: Source) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def find_videos(paths: Iterable[Source]) -> list[str]:
    """Replace each folder by the videos under it, sorted and less hidden ones. All else passes through."""
    found: list[str] = []
    for path in paths:
        if is_url(path) or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a long name)
            found.append(os.fspath(path))
            continue
        found += sorted(
            str(file)
            for file in Path(path).rglob("*")
            if file.suffix.lower() in VIDEO_SUFFIXES
            and not file.is_dir()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        )
    return found


@contextmanager
def local_file(source: Source) -> Iterator[Path]:
    """The source as a regular file that is not empty. A download lasts as long as the block."""
    if not is_url(source):
        yield _checked(Path(source), source)
        return
    with tempfile.TemporaryDirectory(prefix="densecap-") as folder:
        path = Path(folder, "download")
        with path.open("wb") as file:
            _download(str(source), file)
        yield _checked(path, source)


def _checked(path: Path, source: Source) -> Path:
    try:
        size = path.stat().st_size
    except FileNotFoundError, NotADirectoryError:
        hint = " (only http and https URLs are supported)" if "://" in str(source) else ""
        raise VideoError(f"{source}: no such file{hint}") from None
    except (OSError, ValueError) as error:
        raise VideoError(f"{source}: can't be read ({getattr(error, 'strerror', error)})") from None
    if not path.is_file():
        raise VideoError(
            f"{source}: is {'a folder' if path.is_dir() else 'a pipe or device'}, not a video file"
        )
    if size == 0:
        raise VideoError(f"{source}: the file is empty")
    return path


def _download(url: str, file: BinaryIO) -> None:
    too_large = VideoError(
        f"{url}: larger than the download limit of {limits.MAX_DOWNLOAD_BYTES / 2**30:g} GiB"
    )
    deadline = time.monotonic() + limits.MAX_DOWNLOAD_SECONDS
    try:
        quoted = urllib.parse.quote(url, safe="%/:=&?~#+!$,;'@()*[]")
        request = urllib.request.Request(quoted, headers={"User-Agent": "densecap-hf"})
        with urllib.request.urlopen(request, timeout=limits.MAX_SILENCE_SECONDS) as response:
            stated = int(response.headers.get("Content-Length", 0))
            if stated > limits.MAX_DOWNLOAD_BYTES:
                raise too_large
            while chunk := response.read1(2**20):
                file.write(chunk)
                if file.tell() > limits.MAX_DOWNLOAD_BYTES:
                    raise too_large
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
    except VideoError:
        raise
    except urllib.error.HTTPError as error:
        raise VideoError(f"{url}: the server answered with HTTP status {error.code}") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = " ".join(str(getattr(error, "reason", error)).split())
        raise VideoError(f"{url}: the download failed ({cause})") from None
    if file.tell() < stated:
        raise VideoError(f"{url}: the download stopped after {file.tell():,} of {stated:,} bytes")
