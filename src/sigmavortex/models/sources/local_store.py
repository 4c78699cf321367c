"""Folders that a machine makes once and keeps: converted and unpacked models."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from sigmavortex.locations import home


def made_once(name: str, make: Callable[[Path], object]) -> Path:
    """The named folder, filled by `make` unless it is there. It appears whole or not at all."""
    target = home() / "models" / name
    if not target.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{name}.lock")):
            # Under the lock, whatever is in the scratch folder was left by a process that was killed.
            scratch = target.with_name(f".{name}.scratch")
            shutil.rmtree(scratch, ignore_errors=True)
            if not target.is_dir():
                scratch.mkdir()
                try:
                    make(scratch)
                    scratch.rename(target)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
    return target
