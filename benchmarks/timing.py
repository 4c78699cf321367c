"""What the benchmarks that time whole commands have in common."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import psutil


class Timed(NamedTuple):
    seconds: float
    # Proportional set size of the command and all its descendants, at its peak.
    gibibytes: float


def data_file(name: str) -> Path:
    if not os.environ.get("SIGMAVORTEX_DATA"):
        sys.exit("Set SIGMAVORTEX_DATA to the folder that holds dev/.")
    return Path(os.environ["SIGMAVORTEX_DATA"], "dev", name).absolute()


def timed(*command: Any, memory: bool = False) -> Timed:
    """Watching the memory costs some processor time, so it is off where seconds are compared."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL) as process:
        while memory and process.poll() is None:
            peak = max(peak, sum(map(_memory, [process, *process.children(recursive=True)])))
            time.sleep(2)
        if process.wait():
            sys.exit(f"{command} failed.")
    return Timed(time.perf_counter() - start, peak / 2**30)


def _memory(process: psutil.Process) -> int:
    try:
        return process.memory_full_info().pss
    except psutil.Error:
        return 0


def run_job(job: dict[str, Any], out: Path, cache: Path, *options: str, memory: bool = False) -> Timed:
    file = out.with_suffix(".yaml")
    file.write_text(json.dumps(job, default=str))
    return timed("-m", "sigmavortex", "run", file, "--out", out, "--cache", cache, *options, memory=memory)


def processor_seconds_of_commands() -> float:
    """Of all that this process has started and waited for."""
    times = os.times()
    return times.children_user + times.children_system


def processor_seconds(job: dict[str, Any], folder: Path) -> float:
    """Of the whole command, in one process and with a cold cache."""
    out, before = Path(tempfile.mkdtemp(dir=folder)), processor_seconds_of_commands()
    run_job(job, out, out.with_suffix(".cache"), "--in-process")
    return processor_seconds_of_commands() - before


def index_job(job: dict[str, Any], out: Path, cache: Path, *options: Any) -> Timed:
    file = out.with_suffix(".yaml")
    file.write_text(json.dumps(job, default=str))
    return timed("-m", "sigmavortex", "index", file, "--out", out, "--cache", cache, *options)


def stand_in_models() -> AbstractContextManager[Any]:
    """Commands that are started within it use the stand-ins of stand_in/sitecustomize.py."""
    paths = [str(Path(__file__).absolute().with_name("stand_in")), *filter(None, [os.environ.get("PYTHONPATH")])]
    return mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(paths))


def record_of(run: Path) -> dict[str, Any]:
    return json.loads((run / "run.json").read_bytes())


def copy_of(cache: Path, target: Path) -> Path:
    return shutil.copytree(cache, target)


def first_questions(source: Path, count: int, target: Path) -> Path:
    """A file of the first questions, whose corpus is their own paragraphs only."""
    target.write_text(json.dumps(json.loads(source.read_bytes())[:count]))
    return target
