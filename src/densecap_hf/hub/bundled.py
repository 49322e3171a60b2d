"""Where the package keeps what it publishes."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
SHIPPED_CHECKPOINT = PACKAGE / "checkpoint"


def bundled(name: str) -> Path:
    """One of the project's top-level folders: a wheel holds it in `hub/`, and a checkout beside `src/`."""
    in_wheel = PACKAGE / "hub" / name
    return in_wheel if in_wheel.is_dir() else PACKAGE.parents[1] / name
