"""Blocks' parts are merged, split for a retry, and read at any moment in between."""

import pandas as pd
import pyarrow as pa
import pytest
from drivers import assert_same_tables

from sigmavortex.model_io import Failure
from sigmavortex.results.stored import parts
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.running import resuming
from sigmavortex.storage import Location

JOB = {"systems": ["naive", "iter_retgen"], "block_size": 2}


@pytest.fixture(autouse=True)
def small_groups(monkeypatch):
    monkeypatch.setattr(resuming, "_FEWEST_BLOCKS", 3)
    monkeypatch.setattr(parts, "_ROW_GROUP_BYTES", 5_000)


def test_a_run_ends_with_a_file_for_each_group_of_blocks(scripted):
    run = scripted.run(**JOB)
    groups = [range(0, 3), range(3, 6), range(6, 8)]
    for table in ("queries", "candidates", "traces"):
        assert [part.name for part in (run.location / table).children()] == list(map(parts.merged_name, groups))
    assert not pd.read_parquet(f"{run.location}/queries").duplicated(["config_id", "query_id"]).any()


def test_a_retry_evaluates_only_the_failed_rows(scripted):
    whole, usual = scripted.run(cache="another", **JOB), scripted.reply
    question = whole.read("queries")["question"][7]
    scripted.reply = lambda prompt: Failure("The server is down.") if question in prompt else usual(prompt)
    before = scripted.run("out", **JOB).read("queries")
    good = before["status"] != "failed"
    assert (~good).sum() == 2

    scripted.reply = usual
    scripted.calls.clear()
    again = scripted.run("out", cache="empty", **JOB)
    assert again.record.resumed_rows == 30 and again.record.failed == 0
    assert all(question in str(request.messages) for request in scripted.inputs("read"))
    pd.testing.assert_frame_equal(again.read("queries")[good], before[good], check_dtype=False)
    assert_same_tables(again, whole)


@pytest.mark.parametrize("removals", [0, 1, 4, 8])
def test_a_run_that_dies_while_it_merges_has_each_row_once_and_resumes(scripted, monkeypatch, removals):
    whole, remove, left = scripted.run(**JOB), Location.remove, iter(range(removals))

    def remove_or_die(location):
        if location.name.startswith("block-") and next(left, None) is None:
            raise OSError("killed")
        remove(location)

    with monkeypatch.context() as patched, pytest.raises(OSError, match="killed"):
        patched.setattr(Location, "remove", remove_or_die)
        scripted.run("out", **JOB)
    killed = RunFolder(scripted.folder / "out")
    for table, within in (("queries", []), ("candidates", ["rank"]), ("traces", ["step"])):
        assert not killed.read(table).duplicated(["config_id", "query_id", *within]).any()
    done = len(killed.read("queries"))
    again = scripted.run("out", **JOB)
    assert again.record.resumed_rows == done >= 12
    assert_same_tables(again, whole)
    assert not list(scripted.folder.glob("out/*/block-*"))


def test_parts_that_are_merged_after_they_were_listed_are_still_read(scripted):
    whole = scripted.run(**JOB)
    expected, folder = whole.read("traces"), whole.location / "traces"
    parts.split(folder / parts.merged_name(range(3, 6)))
    live = RunFolder(whole.location)
    assert len(live.parts("traces")) == 5
    parts.merge(folder, range(3, 6))
    key = ["config_id", "query_id", "step"]
    pd.testing.assert_frame_equal(
        *(rows.sort_values(key, ignore_index=True) for rows in (live.read("traces"), expected))
    )


def test_every_file_gets_the_columns_that_only_some_blocks_have(tmp_path):
    folder = Location.of(tmp_path)
    for block, extra in enumerate([{}, {"turns": [2.0]}, {}, {"votes": [5.0]}]):
        (folder / parts.block_name(block)).write_table(pa.table({"id": [block]} | extra, metadata={"version": "3"}))
    for group in (range(0, 2), range(2, 4)):
        parts.merge(folder, group)
    parts.align(folder)
    found = pd.read_parquet(tmp_path).fillna(0).to_dict("list")
    assert found == {"id": [0, 1, 2, 3], "turns": [0, 2, 0, 0], "votes": [0, 0, 0, 5]}
    assert [len(part.read_table()) for part in parts.split(parts.listed(folder)[0])] == [1, 1]


def test_a_metric_that_a_method_gives_for_one_question_is_a_column_of_every_file(scripted):
    (scripted.folder / "mine.py").write_text(
        "from sigmavortex import Answer\n"
        "def answer(query):\n"
        "    return Answer('x', metrics={'rare': 2} if query.id == 'demo-16' else {})\n"
    )
    mine = {"name": "mine", "base": "bm25", "set": {"plugins.mine": {"method": "mine:answer"}}}
    run = scripted.run(systems=["bm25", mine], block_size=2)
    assert pd.read_parquet(f"{run.location}/queries")["rare"].dropna().tolist() == [2]
    assert run.read("summary", metric="rare")["n"].max() == 1
