"""Counting and naming whatever is left out of a data set."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

SHOWN = 10

logger = logging.getLogger("training.data")
_list_file = ContextVar[Path | None]("list_file", default=None)


@contextmanager
def listing(path: Path) -> Iterator[None]:
    """Within the block, notices go to `path` in full, so that the log can cut the long ones short."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    token = _list_file.set(path)
    try:
        yield
    finally:
        _list_file.reset(token)


def notice(what: str, names: Sequence[str]) -> None:
    """Warn of `names`, if there are any."""
    if not names:
        return
    heading, shown = f"{what} ({len(names):,})", list(names)
    if path := _list_file.get():
        with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            print(heading, *names, sep="\n  ", file=file)
        if len(names) > SHOWN:
            shown[SHOWN:] = [f"the rest are in {path}"]
    logger.warning("%s: %s", heading, "; ".join(shown))
