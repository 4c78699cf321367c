"""A stored run is a system, whose replies are scored again with no model, corpus or cache."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from sigmavortex.errors import InputError
from sigmavortex.model_io import Failure
from sigmavortex.results.report import write_report
from sigmavortex.results.stored.run_folder import RunFolder

QUESTIONS = [
    {"id": "a", "question": "How much does the crane lift?", "answer": "forty tonnes", "gold_ids": ["d1"]},
    {"id": "b", "question": "When do plums ripen?", "answer": "August", "gold_ids": ["d2"]},
    {"id": "c", "question": "When does the tide turn?", "answer": "noon", "gold_ids": ["d3"]},
]
CORPUS = [
    {"id": "d1", "title": "Crane", "text": "The crane can lift forty tonnes."},
    {"id": "d2", "title": "Plums", "text": "Plums ripen in August."},
    {"id": "d3", "title": "Tide", "text": "The tide does turn at noon."},
]
REPLIES = {"crane lift?": "<<forty tonnes>> I think", "ripen?": "August", "turn?": "<<midday>>"}
EXTRACT = {"prompt.extract": "<<(.*)>>"}
KEY = ["dataset", "system", "variant", "query_id"]


def written(path, records):
    path.write_text("\n".join(map(json.dumps, records)))
    return str(path)


@pytest.fixture
def dataset(scripted, tmp_path):
    scripted.reply = lambda prompt: next(reply for asked, reply in REPLIES.items() if asked in prompt)
    (tmp_path / "own.py").write_text(
        "def length(row):\n    return len(row['answer'] or '') + len(str(row['context'])) / 1000\n"
    )
    files = {"path": QUESTIONS, "corpus": CORPUS}
    return {"name": "port"} | {key: written(tmp_path / f"{key}.jsonl", records) for key, records in files.items()}


def rows_of(run, **equal):
    return run.read("queries", **equal).drop(columns="config_id").sort_values(KEY, ignore_index=True)


def assert_same_rows(again, first):
    pd.testing.assert_frame_equal(rows_of(again), rows_of(first), check_like=True)


def test_a_run_that_is_taken_as_it_is_gives_the_same_rows_with_nothing_else_at_hand(scripted, dataset, tmp_path):
    measured = {"plugins": {"length": {"metric": "own:length"}}, "set": {"faithfulness": True}}
    first = scripted.run("first", datasets=[dataset], systems=["bm25", "naive"], variants=["gold_removed"], **measured)
    for leftover in (*tmp_path.glob("*.jsonl"), tmp_path / "own.py"):
        leftover.unlink()
    shutil.rmtree(tmp_path / "cache")
    scripted.loaded.clear()
    again = scripted.run(datasets=[], systems=[{"from": "first"}])
    assert_same_rows(again, first)
    assert scripted.loaded == [] and again.titles == first.titles
    assert again.source_ids("port") == first.source_ids("port")
    assert write_report([again], again.location, files=False).exists()


def test_a_new_rule_gives_what_a_new_run_would_and_drops_what_measured_the_old_answers(scripted, dataset):
    job = {"datasets": [dataset], "systems": ["bm25"]}
    first = scripted.run("first", **job, plugins={"length": {"metric": "own:length"}})
    direct = scripted.run(**job, set=EXTRACT)
    again = scripted.run(datasets=[], systems=[{"name": "bm25", "from": "first", "set": EXTRACT}])
    assert rows_of(first)["em"].tolist() == [0, 1, 0] and rows_of(again)["em"].tolist() == [1, 1, 0]
    timed = ["latency_ms", "choosing_ms"]
    pd.testing.assert_frame_equal(rows_of(again).drop(columns=timed), rows_of(direct).drop(columns=timed))


def test_a_new_metric_grader_and_judge_see_the_stored_answers_and_contexts(scripted, dataset):
    job = {"datasets": [dataset], "systems": ["bm25"], "set": EXTRACT}
    scripted.run("first", **job)
    reply = scripted.reply
    scripted.reply = lambda prompt: "yes" if "Reference answer" in prompt else reply(prompt)
    measured = {"plugins": {"length": {"metric": "own:length"}}, "grader": "some/grader"}
    direct = scripted.run(**job | measured | {"set": EXTRACT | {"faithfulness": True}})
    scripted.calls.clear()
    again = scripted.run(
        cache="empty", datasets=[], systems=[{"from": "first"}], set={"faithfulness": True}, **measured
    )
    compared = ["length", "judged_correct", "faithfulness", "em"]
    pd.testing.assert_frame_equal(rows_of(again)[compared], rows_of(direct)[compared])
    assert rows_of(again)["judged_correct"].tolist() == [1, 1, 1] and len(scripted.inputs("read")) == 1


def test_it_stands_beside_a_new_system_and_is_scored_against_corrected_gold(scripted, dataset, tmp_path):
    scripted.run("first", datasets=[dataset], systems=["bm25", "naive"], set=EXTRACT, grader="some/grader")
    written(tmp_path / "path.jsonl", [*QUESTIONS[:2], QUESTIONS[2] | {"answer": "midday"}])
    systems = [{"name": "before", "from": "first", "system": "bm25"}, "bm25"]
    both = scripted.run(datasets=[dataset], systems=systems)
    before = rows_of(both, system="before")
    assert before["em"].tolist() == [1, 1, 1] and before[["judged_correct", "error"]].isna().all(axis=None)
    assert both.configs["baseline_id"].iloc[1] == both.configs.index[0]
    (tmp_path / "corpus.jsonl").unlink()
    assert rows_of(scripted.run(datasets=[dataset | {"limit": 2}], systems=systems[:1]))["recall_at_5"].tolist() == [
        1,
        1,
    ]


def test_failed_rows_stay_failed_and_lost_verdicts_stay_lost(scripted, dataset):
    reply = scripted.reply
    scripted.reply = lambda prompt: Failure("down") if "ripen?" in prompt or "Reference" in prompt else reply(prompt)
    first = scripted.run("first", datasets=[dataset], systems=["bm25"], grader="some/grader")
    again = scripted.run(datasets=[], systems=[{"from": "first"}])
    assert_same_rows(again, first)
    assert again.record.failed == 1 and rows_of(again)["error"].notna().all()


def test_refusals_and_citation_marks_are_read_anew_only_under_a_rule(scripted, dataset):
    scripted.reply = lambda prompt: "August [1]" if "ripen?" in prompt else "I don't know."
    scripted.run("first", datasets=[dataset], systems=["bm25"], set={"citations": True, "prompt.refusal": None})
    as_stored, anew = (
        rows_of(scripted.run(datasets=[], systems=[{"from": "first"}], set=rule))
        for rule in ({}, {"prompt.extract": "auto"})
    )
    assert as_stored["status"].tolist() == ["answered"] * 3
    assert anew["status"].tolist() == ["abstained", "answered", "abstained"] and anew["em"].tolist() == [0, 1, 0]


def test_a_run_without_answers_calls_no_reader(scripted, dataset):
    first = scripted.run("first", datasets=[dataset], systems=["bm25"], reader=None)
    assert_same_rows(scripted.run(datasets=[], systems=[{"from": "first"}]), first)
    assert scripted.loaded == []


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_runs_of_earlier_releases_are_scored_again(scripted, release):
    folder = Path(__file__).parents[1] / "fixtures" / release / "run"
    old = rows_of(RunFolder(folder))
    new = rows_of(scripted.run(datasets=[], systems=[{"from": str(folder)}]))
    compared = ["query_id", "status", "answer", "em", "f1", "recall_at_5"]
    pd.testing.assert_frame_equal(new[compared], old[compared])


def test_a_run_that_is_scored_again_keeps_the_name_of_the_corpus_that_was_searched(scripted, dataset):
    first = scripted.run("first", datasets=[dataset], systems=["bm25"])
    again = scripted.run(datasets=[], systems=[{"from": "first"}])
    assert again.record.datasets["port"].corpus_fingerprint == first.record.datasets["port"].corpus_fingerprint


def test_the_folder_of_an_earlier_release_is_not_said_to_be_in_the_cache(scripted):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "0.2.0" / "run", scripted.folder / "old")
    with pytest.raises(InputError, match=r"a run of release 0\.2\.0.*`from`"):
        scripted.run("old", systems=["bm25"])


def test_what_cannot_be_meant_is_refused(scripted, dataset, tmp_path):
    scripted.run("first", datasets=[dataset | {"limit": 2}], systems=["bm25", "naive"])
    reworded = {"path": written(tmp_path / "other.jsonl", [QUESTIONS[0] | {"question": "Who?"}])}
    one = {"name": "bm25", "from": "first"}
    for datasets, systems, message in [
        ([], [one | {"name": "old"}], "Choose one with `system`"),
        ([], [one | {"system": "bm26"}], "Did you mean 'bm25'"),
        ([], [one | {"base": "paper"}], "no `base`"),
        ([], [one | {"set": {"top_k": 1}}], "cannot change them"),
        ([], [one, "naive"], "needs `datasets`"),
        (["port", "other"], [one], "no data set 'other'"),
        ([dataset], [one], "lacks 1 of the job's 3 original questions"),
        ([dataset | reworded], [one], "replies are to other questions"),
    ]:
        with pytest.raises(InputError, match=message):
            scripted.run(datasets=datasets, systems=systems)


def test_no_code_that_a_run_names_is_run(scripted, dataset, tmp_path):
    scripted.run("first", datasets=[dataset], systems=["bm25"])
    record = tmp_path / "first" / "run.json"
    record.write_text(record.read_text().replace('"general"', '"own.py:length"'))
    with pytest.raises(InputError, match="with its `scorer`"):
        scripted.run(datasets=[], systems=[{"from": "first"}])
    again = scripted.run(datasets=[{"name": "port", "scorer": "nq"}], systems=[{"from": "first"}])
    assert again.record.datasets["port"].scorer == "nq"
