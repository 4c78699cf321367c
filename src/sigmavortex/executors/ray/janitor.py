"""A small process that outlives a run, to end what is left of its private Ray and remove that Ray's folder.

Ray's agents survive a killed driver by a minute, and its folder for good. This is run as a script, with the folder as
its argument, and acts on the first byte or the end of its input.
"""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil


def _is_rays(process: psutil.Process, folder: str) -> bool:
    """Its daemons have the folder as their home. Agents overwrite their environment with a title, but log there."""
    if "".join(process.cmdline()).startswith("ray::"):
        return any(Path(file.path).is_relative_to(Path(folder).resolve()) for file in process.open_files())
    return bool(process.environ().get("HOME") == folder)


def _left_over(folder: str) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if os.getsid(pid) == os.getsid(0) and _is_rays(process := psutil.Process(pid), folder):
                found.append(process)
    return found


def tidy(folder: str) -> None:
    for _ in range(50):  # one may be starting another just then
        if not (processes := _left_over(folder)):
            break
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.1)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.buffer.read(1)
    tidy(sys.argv[1])
