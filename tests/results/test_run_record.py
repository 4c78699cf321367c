import json
from pathlib import Path

import pytest

from sigmavortex import load
from sigmavortex.errors import InputError
from sigmavortex.results.stored.run_record import DatasetRecord, RunRecord
from sigmavortex.storage import Location

RELEASED_RUN = Path(__file__).parents[1] / "fixtures" / "0.1.0" / "run"


def test_every_released_key_has_a_field_and_the_library_gives_the_plain_mapping():
    record = RunRecord.read(Location.of(RELEASED_RUN))
    assert not any(part.model_extra for part in (record, *record.datasets.values(), *record.calls.values()))
    assert (record.finished, record.rows, record.datasets["demo"].passages) == (True, 18, 13)
    assert load(RELEASED_RUN).info == json.loads((RELEASED_RUN / "run.json").read_text())


def test_a_changed_record_is_written_with_the_keys_that_it_does_not_know(tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 1, "cost": 3, "datasets": {"nq": {"revision": "abc"}}}')
    folder = Location.of(tmp_path)
    record = RunRecord.read(folder)
    assert (record.finished, record.failed, record.datasets["nq"].gold_match) == (False, 0, None)
    record.notes.append("A note.")
    record.datasets["demo"] = DatasetRecord(questions=3)
    record.calls = {"reader": {"asked": 2, "computed": 1}}
    record.write(folder)
    again = RunRecord.read(folder)
    assert (again.notes, again.datasets["demo"].questions, again.calls["reader"].asked) == (["A note."], 3, 2)
    assert (again.cost, again.datasets["nq"].revision) == (3, "abc")
    assert RunRecord().notes == []


@pytest.mark.parametrize(("version", "message"), [(1, "`datasets.nq.questions`"), (99, "Upgrade")])
def test_a_value_of_another_type_is_named_unless_the_format_is_newer(tmp_path, version, message):
    stored = {"format_version": version, "datasets": {"nq": {"questions": "many"}}}
    (tmp_path / "run.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=message):
        RunRecord.read(Location.of(tmp_path))
