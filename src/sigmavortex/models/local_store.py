"""Folders that a machine makes once and keeps: converted and unpacked models."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from sigmavortex.locations import home


def made_once(name: str, make: Callable[[Path], object]) -> Path:
    """The named folder, filled by `make` unless it is there. It appears whole or not at all."""
    target = home() / "models" / name
    if not target.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        # One lock for all models: two conversions at once would double the peak memory.
        with FileLock(target.parent / ".lock"), tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
            if not target.is_dir():
                partial = Path(scratch) / name
                partial.mkdir()
                make(partial)
                partial.rename(target)
    return target
