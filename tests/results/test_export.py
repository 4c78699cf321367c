import json

import pytest
import pytrec_eval
from results.synthetic_run import config, write_run

from sigmavortex.results.export import export_run
from sigmavortex.storage import Location

ROWS = {
    "config_id": "naive",
    "query_id": ["q 1", "q2"],
    "question": ["Who?", "Why?"],
    "status": ["answered", "abstained"],
    "answer": ["NA", None],
    "gold_ids": [["b"], ["a", "x"]],
    "ranked_ids": [["a", "b"], ["a", "z"]],
}


def exported(folder, rows, **more):
    run = write_run(folder / "run", [config("naive")], [rows], **more)
    return {file.name: file.read_bytes().decode() for file in export_run(run, Location.of(folder / "out"))}


def test_trec_eval_sees_the_runs_own_order(tmp_path):
    files = exported(tmp_path, ROWS)
    judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(files["hotpotqa.qrels"].splitlines()), {"recip_rank"})
    scores = judge.evaluate(pytrec_eval.parse_run(files["hotpotqa.naive.run"].splitlines()))
    assert scores == {"q%201": {"recip_rank": 0.5}, "q2": {"recip_rank": 1.0}}


def test_gold_matched_by_document_ranks_documents(tmp_path):
    info = {"datasets": {"hotpotqa": {"scorer": "hotpotqa", "gold_match": "document"}}}
    passages = [{"passage_id": each, "title": "New York"} for each in "abz"]
    files = exported(tmp_path, ROWS, info=info, passages=passages)
    assert files["hotpotqa.naive.run"].splitlines()[:2] == [
        "q%201 Q0 New%20York 1 1 naive",
        "q2 Q0 New%20York 1 1 naive",
    ]


ANSWERS, EMPTY = {"q 1": "NA", "q2": ""}, {"q 1": [], "q2": []}
MUSIQUE = {"id": "q2", "predicted_answer": "", "predicted_support_idxs": [], "predicted_answerable": False}


@pytest.mark.parametrize(
    ("name", "last_line"),
    [
        ("hotpotqa.naive.json", {"answer": ANSWERS, "sp": EMPTY}),
        ("2wiki.naive.json", {"answer": ANSWERS, "sp": EMPTY, "evidence": EMPTY}),
        ("musique.naive.jsonl", MUSIQUE),
        ("nq.naive.jsonl", {"question": "Why?", "prediction": ""}),
        ("squad.naive.json", ANSWERS),
    ],
)
def test_official_formats(tmp_path, name, last_line):
    files = exported(tmp_path, ROWS | {"dataset": name.partition(".")[0]})
    assert json.loads(files[name].splitlines()[-1]) == last_line


def test_names_stay_in_the_folder_and_say_unfinished(tmp_path):
    files = exported(tmp_path, ROWS | {"dataset": "../../up"}, info={"status": "running"})
    assert sorted(files) == ["up.naive.unfinished.json", "up.naive.unfinished.run", "up.unfinished.qrels"]
