import os
from contextlib import closing, nullcontext
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings
from rich.console import Console

from scripted import ScriptedModels
from sigmavortex.executors import opening
from sigmavortex.executors.in_process import InProcess
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.running.runner import run_plan
from sigmavortex.storage import Location
from stub_server import Stub

# The test workers share the cores, so torch's idle threads should sleep and not spin. It is imported later than this.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SIGMAVORTEX_DATA")
    if not folder:
        pytest.skip("needs real data: set SIGMAVORTEX_DATA to its folder")
    return Path(folder)


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return Location.of(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def executor(shared_cache):
    """One set of loaded models and one cache for all tests that do not mind a warm one."""
    with closing(InProcess(shared_cache)) as executor:
        yield executor


@pytest.fixture(scope="session")
def run_job(tmp_path_factory, shared_cache, executor):
    """Runs the demo set, with no reader unless the job names one."""

    def run(**job):
        plan = make_plan(load_job({"datasets": ["demo"], "reader": None, "report": False} | job))
        out = tmp_path_factory.mktemp("run")
        with mock.patch.object(opening, "open_executor", lambda *_: nullcontext(executor)):
            return RunFolder(run_plan(plan, out, shared_cache, Console(quiet=True)))

    return run


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """Models that follow a script, so that any system runs in about a second. See `scripted.py`."""
    return ScriptedModels(tmp_path, monkeypatch)


@pytest.fixture
def stub():
    with Stub.running() as server:
        yield server
