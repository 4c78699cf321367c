"""Runs beside each other, and after each other."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from drivers import USUAL_JUDGES, assert_same_tables, drivers
from rich.console import Console
from typer.testing import CliRunner

from sigmavortex.cli import app
from sigmavortex.commands.running import planned
from sigmavortex.errors import InputError
from sigmavortex.executors.opening import Where
from sigmavortex.model_io import Failure, Served
from sigmavortex.models.host import ModelHost
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.running import runner
from sigmavortex.settings.models import EncoderSpec
from sigmavortex.storage import Location

LEXICAL = ["run", "demo", "reader=null", *USUAL_JUDGES, "report=false", "systems=[bm25]", "block_size=4"]


def files_in(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_two_runs_fill_one_cache_at_once_whatever_their_hash_seeds_and_shards(run_job, tmp_path):
    job = [
        "run",
        "demo",
        "reader=null",
        *USUAL_JUDGES,
        "report=false",
        "systems=[hybrid,sigma_rag]",
        "block_size=2",
        "index.shards=7",
    ]
    with drivers() as start:
        both = [
            start(
                *job,
                "--in-process",
                "--out",
                tmp_path / seed,
                "--cache",
                tmp_path,
                environment={"PYTHONHASHSEED": seed},
            )
            for seed in "12"
        ]
        for driver in both:
            driver.end()
    in_one_shard = run_job(systems=["hybrid", "sigma_rag"], block_size=2)
    for seed in "12":
        assert_same_tables(tmp_path / seed, in_one_shard)


def test_a_folder_has_one_writer_at_a_time(tmp_path, shared_cache, run_job, monkeypatch):

    writing, may_end, conclude = Event(), Event(), runner._conclude
    monkeypatch.setattr(runner, "_conclude", lambda *given: (writing.set(), may_end.wait(60), conclude(*given)))

    def run():
        return runner.run_plan(
            planned("demo", LEXICAL[2:]), tmp_path, shared_cache, Console(quiet=True), Where(in_process=True)
        )

    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(run)
        assert writing.wait(60)
        before = files_in(tmp_path)
        with pytest.raises(InputError, match="Another run is writing"):
            run()
        assert files_in(tmp_path) == before
        may_end.set()
        assert_same_tables(first.result(), run_job(systems=["bm25"], block_size=4))


def test_another_jobs_unfinished_run_is_kept_if_it_has_rows(sigmavortex, tmp_path):
    sigmavortex(*LEXICAL, "--out", tmp_path)
    record = tmp_path / "run.json"
    record.write_text(record.read_text().replace('"finished"', '"running"'))
    before = files_in(tmp_path)
    with pytest.raises(InputError, match="another job"):
        sigmavortex(*LEXICAL, "limit=3", "--out", tmp_path)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("change", ["limit=3", "bm25.b=0.5", "block_size=5", "variants=[gold_removed]"])
def test_another_jobs_folder_is_refused_and_untouched(sigmavortex, tmp_path, change):
    sigmavortex(*LEXICAL, "--out", tmp_path)
    before = files_in(tmp_path)
    with pytest.raises(InputError, match="another job"):
        sigmavortex(*LEXICAL, change, "--out", tmp_path)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("name", ["queries/mine.csv", "report.html", "run.json"])
def test_a_folder_of_the_users_own_files_is_refused_and_untouched(sigmavortex, tmp_path, name):
    (Location.of(tmp_path) / name).write_bytes(b"mine")
    with pytest.raises(InputError, match="Choose another --out"):
        sigmavortex(*LEXICAL, "--out", tmp_path)
    assert files_in(tmp_path) == {tmp_path / name: b"mine"}


def test_a_failed_question_is_counted_and_tried_again(sigmavortex, run_job, tmp_path, monkeypatch):
    def failing(host, method, inputs):
        refused = [method == "encode_queries" and "Eiffel" in text for text in inputs]
        served = zip(refused, serve(host, method, inputs), strict=True)
        return [Served(Failure("overloaded"), 0) if fails else output for fails, output in served]

    # An encoder that no other test has started or cached.
    job = [
        "run",
        "demo",
        "reader=null",
        *USUAL_JUDGES,
        "report=false",
        "systems=[naive]",
        "block_size=4",
        "encoder.max_tokens=99",
    ]
    serve, is_down = ModelHost.run, True
    monkeypatch.setattr(ModelHost, "run", lambda *call: (failing if is_down else serve)(*call))
    assert "failed and count" in sigmavortex(*job, "--out", tmp_path, code=3)
    rows = RunFolder(tmp_path).read("queries")
    assert rows.loc[rows["status"] == "failed", ["query_id", "error"]].to_numpy().tolist() == [
        ["demo-01", "overloaded"]
    ]
    assert len(rows) == 16
    # The failed question is asked once more, to see whether its context can be kept.
    assert RunFolder(tmp_path).record.calls[f"encoder {EncoderSpec().name}"].asked == 60 + 16 + 1
    CliRunner().invoke(app, ["export", str(tmp_path)])
    assert (tmp_path / "export").exists()
    (Location.of(tmp_path) / "tables" / "mine.csv").write_bytes(b"mine")
    is_down = False
    sigmavortex(*job, "--out", tmp_path)
    assert ((tmp_path / "tables" / "mine.csv").exists(), (tmp_path / "export").exists()) == (True, False)
    info = RunFolder(tmp_path).info
    assert (info["failed"], info["resumed_rows"], [calls["computed"] for calls in info["calls"].values()]) == (
        0,
        15,
        [1],
    )
    assert_same_tables(tmp_path, run_job(systems=["naive"], block_size=4, set={"encoder.max_tokens": 99}))


def test_repeating_a_finished_run_keeps_its_timings_and_calls(scripted):
    first, again = (scripted.run("out", systems=["naive"]).info for _ in range(2))
    assert again["resumed_rows"] == 16
    assert (again["timings"]["questions_s"], again["calls"]) == (first["timings"]["questions_s"], first["calls"])
