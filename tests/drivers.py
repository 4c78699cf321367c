"""The command as a process of its own, test clusters, and comparing runs."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import pandas as pd
import psutil

from sigmavortex.executors.ray.startup import loopback
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.settings.configuration import Settings

TABLES = ("queries", "candidates", "exceedance", "traces", "passages", "configs", "noise", "summary")
PATIENCE = 600

# The job `demo` has settings of its own for these two, which a run that is compared with it has not.
USUAL_JUDGES = [f"{role}={getattr(Settings(), role).name}" for role in ("nli", "judge")]


def assert_same_tables(found, expected):
    """Row for row and bit for bit, times aside."""
    found, expected = (each if isinstance(each, RunFolder) else RunFolder(each) for each in (found, expected))
    assert found.finished
    for name in TABLES:
        assert [part.name for part in found.parts(name)] == [part.name for part in expected.parts(name)]
        pd.testing.assert_frame_equal(untimed(found, name), untimed(expected, name), check_exact=True, obj=name)


def untimed(run, table):
    frame = run.read(table)
    if table == "summary":
        frame = frame[~frame["metric"].str.endswith("_ms")].reset_index(drop=True)
    # pandas compares the arrays within cells only approximately.
    lists = {name: frame[name].map(_listed) for name in frame if frame[name].dtype == object}
    return frame.assign(**lists).drop(columns=[name for name in frame if name.endswith("_ms")])


def _listed(cell):
    return repr(cell.tolist()) if hasattr(cell, "tolist") else cell


def wait_until(condition, seconds=PATIENCE, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


class Driver:
    """Leads a session of its own, which is how all that it starts is found, also once it is dead."""

    def __init__(self, arguments, environment, **options):
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-m", "sigmavortex", *map(str, arguments)],
            env=os.environ | environment,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
            **options,
        )

    @property
    def output(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode()

    def processes(self, title=""):
        found = []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if os.getsid(pid) == self.process.pid:
                    process = psutil.Process(pid)
                    if process.status() != psutil.STATUS_ZOMBIE and title in "".join(process.cmdline()[:1]):
                        found.append(process)
        return found

    def wait_for(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None)
        assert self.process.returncode is None, f"It ended too soon:\n{self.output}"

    def end(self, code=0):
        """Waits for it, and for all that it started to go by itself."""
        assert self.process.wait(PATIENCE) == code, self.output
        with suppress(AssertionError):
            wait_until(lambda: not self.processes(), seconds=30, pause=0.2)
        assert [each.cmdline()[:3] for each in self.processes()] == []
        assert "Traceback" not in self.output, self.output

    def close(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
        self.process.wait()
        self._log.close()


@contextmanager
def drivers():
    """Gives a function that starts the command. Its `temporary` is their temporary folder, short enough for Ray."""
    started = []
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:

        def start(*arguments, environment=None, **options):
            started.append(Driver(arguments, {"TMPDIR": temporary} | (environment or {}), **options))
            return started[-1]

        start.temporary = Path(temporary)
        try:
            yield start
        finally:
            for driver in started:
                driver.close()


@contextmanager
def cluster_of(nodes):
    """Ray nodes of one core each, on loopback and silent. Drivers that are started meanwhile inherit the token."""
    with loopback() as own, mock.patch.dict(os.environ, RAY_TMPDIR=own.folder):
        from ray.cluster_utils import Cluster

        class QuietCluster(Cluster):
            def add_node(self, **options):
                with own.starting():
                    return super().add_node(**options)

        cluster = QuietCluster()
        try:
            cluster.add_node(include_dashboard=False)
            for _ in range(nodes - 1):
                cluster.add_node()
            yield cluster
        finally:
            cluster.shutdown()
