"""Disks fill up, and files are cut short or lost."""

import os
import re
import resource
import shutil

import pytest
from drivers import assert_same_tables
from rich.console import Console

from sigmavortex.executors.opening import Where
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.running.runner import run_plan
from sigmavortex.storage import Location

JOB = {"datasets": ["demo"], "reader": None, "systems": ["hybrid"], "block_size": 4, "index": {"shards": 2}}


@pytest.mark.parametrize(
    ("options", "blocks", "fails_in"),
    [
        (["--in-process"], 4, "/out/|/cache/"),
        pytest.param(["--in-process"], 0, "/cache/", marks=pytest.mark.all_crashes),
        pytest.param([], 4, "/out/|/cache/", marks=pytest.mark.all_crashes),
    ],
    ids=["results", "cache", "results on Ray"],
)
def test_a_full_disk_is_named_and_loses_nothing(victim, options, blocks, fails_in):
    """A limit on the size of a file stands for the disk: a write fails midway, as it would there."""
    driver = victim.start(*options)
    driver.wait_for(lambda: len(victim.blocks()) >= blocks and victim.index_parts())
    for writer in driver.processes("" if options else "ray::"):
        writer.rlimit(resource.RLIMIT_FSIZE, [10_000] * 2)
    driver.end(1)
    assert re.search(fails_in, driver.output)
    assert "Make room" in driver.output
    assert not list(victim.out.parent.rglob("*.partial"))
    victim.resume("--in-process")


def run(folder):
    plan = make_plan(load_job(JOB | {"report": False}))
    return RunFolder(
        run_plan(plan, folder / "out", Location.of(folder / "cache"), Console(quiet=True), Where(in_process=True))
    )


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    run(folder)
    return folder


def cut_short(file):
    os.truncate(file, file.stat().st_size // 2)


def with_a_byte_changed(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 0xFF
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("files", "damage", "computed"),
    [
        ("cache/calls-2/encoder-*/encode_queries/*", cut_short, None),
        ("cache/calls-2/encoder-*/encode_queries/*", with_a_byte_changed, 1),
        ("cache/calls-2/search-*/*/*", cut_short, 0),
        ("cache/indices/*/index.json", cut_short, 0),
        *((f"cache/indices/*/{part}*/*", cut_short, 0) for part in ("passages", "vectors", "field", "postings")),
    ],
)
def test_a_damaged_file_of_the_cache_alone_is_made_again(whole, tmp_path, files, damage, computed):
    shutil.copytree(whole / "cache", tmp_path / "cache")
    damage(min(tmp_path.glob(files)))
    again = run(tmp_path)
    assert_same_tables(again, whole / "out")
    # A file that was cut short loses some of its entries, and how many it held depends on timing.
    assert sum(calls["computed"] for calls in again.info["calls"].values()) in (
        [computed] if computed is not None else range(1, 17)
    )


@pytest.mark.parametrize(
    ("table", "damage", "redone"),
    [
        ("queries", cut_short, 16),
        ("candidates", with_a_byte_changed, 16),
        ("candidates", os.remove, 16),
        ("passages", cut_short, 0),
        ("summary", cut_short, 0),
    ],
)
def test_a_damaged_part_of_the_results_alone_is_written_again(whole, tmp_path, table, damage, redone):
    shutil.copytree(whole, tmp_path, dirs_exist_ok=True)
    damage(min(tmp_path.glob(f"out/{table}/*")))
    again = run(tmp_path)
    assert_same_tables(again, whole / "out")
    assert again.info["rows"] - again.info["resumed_rows"] == redone
