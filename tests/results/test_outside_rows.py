"""Systems that were run elsewhere have only answers or only rankings, and their settings describe nothing."""

import io

import pytest
from results.report.reading import made
from results.synthetic_run import config, write_run
from rich.console import Console

from sigmavortex.errors import InputError
from sigmavortex.results.diff.page import write_diff
from sigmavortex.results.diff.questions import Diff
from sigmavortex.results.explain.explanation import explain_question
from sigmavortex.results.export import export_run
from sigmavortex.results.report import write_report
from sigmavortex.results.terminal_summary import print_summary

GOLD = {"query_id": ["a", "b"], "question": "Who?", "gold_ids": [["g"], ["h"]], "gold_answers": [["x"], ["y"]]}
ANSWERS = {"answer": ["x", "z"], "em": [1.0, 0], "f1": [1.0, 0]}
RANKINGS = {"ranked_ids": [["g", "n"], ["n"]], "recall_at_5": [1.0, 0], "precision_at_5": [0.2, 0]}
CONTEXTS = {"context_ids": [["g"], ["h"]], "context_recall": 1.0, "context_gold": 1, "context_size": 1}


def outside(name, **columns):
    return config(name, prompted=False, **{"outside.path": f"{name}.json"}, **columns)


@pytest.fixture
def run(tmp_path):
    """The outside systems have the names, and so the settings, of built-in ones."""
    ours = GOLD | CONTEXTS | {"ranked_ids": [["g"], ["h"]], "recall_at_5": 1.0, "em": 1.0, "f1": 1.0, "sigma": 3.0}
    parts = [
        GOLD | RANKINGS | {"config_id": "naive", "status": "selected"},
        GOLD | ANSWERS | {"config_id": "paper"},
        GOLD | ANSWERS | {"config_id": "crag"},
        ours | {"config_id": "mine"},
        ours | {"config_id": "mine", "dataset": "nq", "em": 0.0},
    ]
    ours = config("calibrated", "mine") | {"system": "mine"}
    return write_run(tmp_path, [outside("naive"), outside("paper"), outside("crag"), ours], parts)


def test_each_is_shown_with_what_it_has_and_by_no_setting(run):
    items = made(run)
    main = items["main"].set_index("System")
    assert main.index.tolist() == ["naive", "paper", "crag", "mine"]
    assert main["hotpotqa EM"].fillna(-1).tolist() == [-1, 0.5, 0.5, 1]
    assert main["hotpotqa Recall@5"].fillna(-1).tolist() == [0.5, -1, -1, 1]
    assert main["pooled EM"].dropna().to_dict() == {"mine": 0.5}, "the others lack a data set"
    points = items["precision_recall_sigma"].set_index("label")
    assert set(points.index) == {"mine context", "naive, first 5"}
    assert points.loc["naive, first 5", ["Recall", "Precision"]].tolist() == [0.5, 0.1]
    assert not any(name.startswith("published") for name in items)


def test_every_command_reads_them_without_passages_or_noise(run):
    console = Console(file=io.StringIO(), width=80)
    explain_question(run, "a", console, datasets=["hotpotqa"])
    print_summary(run, console)
    assert "Made elsewhere, and read from: paper.json" in console.file.getvalue()
    assert "best-ranked candidates" in console.file.getvalue()
    assert write_report([run], run.location, files=False).exists()
    exported = {file.name for file in export_run(run, run.location / "export")}
    assert {"hotpotqa.naive.run", "hotpotqa.paper.json"} < exported


def test_a_diff_takes_the_score_that_both_have(run):
    answers, rankings = Diff(run, "mine", "paper"), Diff(run, "mine", "naive")
    columns = ["metric", "winner", "gold_lost_b"]
    assert answers.questions.loc[1, columns].tolist() == ["em", "mine", "no retrieval is recorded"]
    assert rankings.questions.loc[1, columns].tolist() == ["recall_at_5", "mine", "not in the first 5"]
    assert write_diff(answers).exists() and write_diff(rankings).exists()
    with pytest.raises(InputError, match="under both systems"):
        Diff(run, "naive", "paper")
