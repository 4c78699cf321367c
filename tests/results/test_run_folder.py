import pytest
from results.synthetic_run import config, random_run

from sigmavortex.errors import InputError
from sigmavortex.results.run_folder import RunFolder


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (None, "not a run folder"),
        ("{", "cannot be read"),
        ("[]", "cannot be read"),
        ('{"format_version": 2}', "Upgrade"),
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
