import shutil
from pathlib import Path

import pytest
from results.synthetic_run import config, random_run

from sigmavortex.errors import InputError
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.results.summary import read_summary


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (None, "not a run folder"),
        ("{", "cannot be read"),
        ("[]", "cannot be read"),
        ('{"format_version": 99}', "Upgrade"),
    ],
)
def test_what_is_not_a_readable_run_is_named(tmp_path, record, message):
    if record:
        (tmp_path / "run.json").write_text(record)
    with pytest.raises(InputError, match=message):
        RunFolder(tmp_path)


def test_reads_the_columns_and_rows_asked_on_any_file_system(tmp_path):
    run = random_run(f"memory://{tmp_path.name}", [config("naive"), config("paper")])
    found = run.read("queries", ["query_id"], system="paper", query_id=["q1", "q2"])
    assert found.to_dict("list") == {"query_id": ["q1", "q2"]}
    assert run.read("candidates", ["z"]).shape == (0, 1)


def test_a_passage_in_several_parts_is_read_once(tmp_path):
    run = random_run(tmp_path, [config("naive")], passages=[{"passage_id": "a", "title": "", "text": "x"}] * 2)
    assert len(run.read("passages")) == 1


def test_a_truncated_part_is_named(tmp_path):
    run = random_run(tmp_path, [config("naive")])
    part = tmp_path / "queries" / "00000.parquet"
    part.write_bytes(part.read_bytes()[:200])
    with pytest.raises(InputError, match=r"00000\.parquet"):
        run.read("queries")


@pytest.fixture
def released_run(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "fixtures" / "0.1.0" / "run", tmp_path / "run")


def with_parts_counted(folder):
    run = RunFolder(folder)
    run.record.parts = run.count_parts()
    run.record.write(run.location)


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("table", ["queries", "candidates", "exceedance", "passages", "configs", "noise"])
def test_a_finished_run_that_lacks_a_part_is_refused(released_run, table, counted):
    if counted:
        with_parts_counted(released_run)
    min((released_run / table).iterdir()).unlink()
    with pytest.raises(InputError, match=f"`{table}` has only .* run its job again"):
        RunFolder(released_run)


@pytest.mark.parametrize("counted", [False, True])
def test_a_run_needs_neither_its_summary_nor_any_candidates(released_run, counted):
    if counted:
        with_parts_counted(released_run)
    for table in ("summary", "candidates"):
        shutil.rmtree(released_run / table)
    assert read_summary(RunFolder(released_run))["n"].max() == 3
