"""Which system wins each question, and where the other lost its gold."""

import csv

import pytest
from results.synthetic_run import config, random_run, sweep, write_run
from typer.testing import CliRunner

from sigmavortex import load
from sigmavortex.cli import app
from sigmavortex.errors import InputError
from sigmavortex.results.diff.questions import Diff

HOSTILE = "=1+1 [/bold] \x1b[2J"
QUESTIONS = {"query_id": list("abcde"), "question": [HOSTILE, "B?", "C?", "D?", "E?"], "gold_ids": [["g", "h"]] * 5}


@pytest.fixture
def run(tmp_path):
    kept = ["kept", "kept"]
    naive = {"em": [1.0, 1, 0, 1, 1], "latency_ms": 5.0, "gold_dropped_by": [kept, kept, ["rfg", "kept"], kept, kept]}
    paper = {"em": [0.0, 0, 1, 1, 0], "latency_ms": 9.0, "gold_dropped_by": [["sdc", "search"], kept, kept, kept, kept]}
    paper |= {"answer": HOSTILE, "status": ["answered"] * 4 + ["failed"]}
    parts = [QUESTIONS | naive | {"config_id": "naive"}, (QUESTIONS | paper | {"config_id": "paper"})]
    return write_run(tmp_path / "run", [config("naive"), config("paper")], parts)


def invoke(run, *arguments):
    return CliRunner().invoke(app, ["diff", str(run.location), *map(str, arguments)], catch_exceptions=False).output


def test_each_question_has_its_winner_and_the_losers_loss(run):
    questions = load(str(run.location)).diff("naive", "paper")
    assert questions["winner"].fillna("tie").tolist() == ["naive", "naive", "paper", "tie", "naive"]
    assert questions["gold_lost_a"][2] == "cut to the context's size"
    assert questions["gold_lost_b"][[0, 1, 4]].tolist() == [
        "SDC; not among the candidates",
        "nowhere, it is all in the context",
        "the question failed",
    ]


def test_less_wins_where_less_is_better(run):
    assert set(Diff(run, "paper", "naive", "latency_ms").questions["winner"]) == {"naive"}


def test_the_command_lists_the_wins_and_keeps_text_as_text(run, tmp_path):
    text = invoke(run, "naive", "paper", "--limit", 1)
    for expected in ("naive wins 3", "paper wins 1", "1  SDC", "[/bold]", "C?", "lists all 3"):
        assert expected in text
    assert "\x1b" not in text and "B?" not in text
    with (tmp_path / "run/diff/naive_vs_paper.csv").open() as file:
        assert [row["question"][:2] for row in csv.DictReader(file)] == ["'=", "B?", "C?", "D?", "E?"]


@pytest.mark.parametrize(("out", "page"), [("mine.html", "mine.html"), ("pages", "pages/naive_vs_paper.html")])
def test_the_page_goes_where_it_is_sent(run, tmp_path, out, page):
    invoke(run, "naive", "paper", "--out", tmp_path / out)
    assert list(tmp_path.rglob("*.html")) == [tmp_path / page]


def test_the_totals_are_the_reports_paired_differences(tmp_path):
    configs = [config("naive"), *sweep("paper", "sigma.n", [0.0, 2.0])]
    totals = Diff(random_run(tmp_path, configs, ["hotpotqa", "nq"]), "paper", "naive").totals
    paired = load(tmp_path).compare("paper sigma.n=2.0", "naive", "em").set_index("dataset")
    columns = ["ci_low", "ci_high", "n", "p_value"]
    assert totals[["value", *columns]].to_numpy() == pytest.approx(paired[["difference", *columns]].to_numpy())
    assert ((totals["wins_a"] - totals["wins_b"]) / totals["n"]).tolist() == pytest.approx(totals["value"].tolist())


def test_an_unfinished_run_is_compared_on_the_questions_done_and_says_so(tmp_path):
    parts = [
        {"config_id": "naive", "query_id": ["a", "b"], "em": 1.0},
        {"config_id": "paper", "query_id": ["b"], "em": 0.0},
    ]
    run = write_run(tmp_path, [config("naive"), config("paper")], parts, {"status": "running"})
    assert "UNFINISHED" in (text := invoke(run, "naive", "paper")) and "naive wins 1" in text
    assert all("UNFINISHED" in file.read_text() for file in (tmp_path / "diff").iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["naive", "papr"], "Did you mean 'paper'"),
        (["naive", "naive"], "same configuration"),
        (["naive", "paper", "--metric", "f2"], "Unknown metric"),
        (["naive", "paper", "--metric", "f1"], "No question has `f1`"),
        (["naive", "paper", "--dataset", "nq"], "Unknown data set"),
        (["naive", "paper", "--variant", "foreign"], "no question of the variant"),
    ],
)
def test_a_wrong_choice_is_named(run, arguments, message):
    with pytest.raises(InputError, match=message):
        invoke(run, *arguments)
