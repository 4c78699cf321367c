import json
import re

import pytest
from drivers import assert_same_tables, drivers

from sigmavortex.results.stored.run_folder import RunFolder

JOB = {
    "datasets": ["demo"],
    "reader": None,
    "systems": ["hybrid", "sigma_rag"],
    "variants": ["gold_removed"],
    "curves": True,
    "block_size": 1,
    "index": {"shards": 4},
    "report": False,
}


def pytest_addoption(parser):
    parser.addoption("--all-crashes", action="store_true", help="Run every crash, and not only the few that CI runs.")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all-crashes", False):
        left_out = [item for item in items if item.get_closest_marker("all_crashes")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if not item.get_closest_marker("all_crashes")]


class Victim:
    """One command, with a folder and a cache of its own, to be disturbed and repeated."""

    def __init__(self, folder, start, undisturbed):
        self.out, self.cache, self.temporary = folder / "out", folder / "cache", start.temporary
        self._job, self._start, self._undisturbed = folder / "job.yaml", start, undisturbed
        self._job.write_text(json.dumps(JOB))

    def start(self, *options, **how):
        return self._start("run", self._job, "--out", self.out, "--cache", self.cache, *options, **how)

    def blocks(self):
        """The numbers of those that are done, whether they have been merged or not."""
        spans = [re.findall(r"\d+", part.name) for part in self.out.glob("queries/*.parquet")]
        return {number for span in spans for number in range(int(span[0]), int(span[-1]) + 1)}

    def index_parts(self):
        return list(self.cache.glob("indices/*/*/*.arrow"))

    def resume(self, *options):
        """Nothing that was finished is done again."""
        done = self.blocks()
        latencies = set(RunFolder(self.out).read("queries")["latency_ms"]) if done else set()
        self.start(*options).end()
        assert latencies <= set(RunFolder(self.out).read("queries")["latency_ms"])
        assert RunFolder(self.out).info["resumed_rows"] == len(done) * len(JOB["systems"])
        self.check()

    def check(self):
        assert_same_tables(self.out, self._undisturbed)
        assert not list(self.temporary.glob("sv-*"))
        assert not list(self.out.rglob(".*"))


@pytest.fixture(scope="session")
def undisturbed(run_job):
    return run_job(**JOB)


@pytest.fixture
def victim(tmp_path, undisturbed):
    with drivers() as start:
        yield Victim(tmp_path, start, undisturbed)
