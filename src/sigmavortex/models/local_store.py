"""Folders that a machine makes once and keeps: converted and unpacked models."""

import shutil
import uuid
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
        with FileLock(target.parent / ".lock"):
            # Under the lock, whatever is in the scratch folder was left by a process that was killed.
            scratch = target.parent / ".scratch"
            shutil.rmtree(scratch, ignore_errors=True)
            if not target.is_dir():
                partial = scratch / uuid.uuid4().hex
                partial.mkdir(parents=True)
                try:
                    make(partial)
                    partial.rename(target)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
    return target
