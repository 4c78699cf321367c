import json

import typer
from typer.testing import CliRunner

from sigmavortex.commands import data


def run(*arguments):
    app = typer.Typer()
    app.command()(data.score)
    app.command()(data.inspect)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_score_prints_fractions(write):
    path = write("p.jsonl", [{"question": text, "answer": ["a b c"], "prediction": text} for text in ("B c", "x")])
    found = json.loads(run("score", path, "--dataset", "nq", "--json"))
    assert (found["n"], found["em"], found["f1"]) == (2, 0.5, 0.5)


def test_inspect_follows_a_column_mapping_and_a_corpus(write):
    questions, corpus = write("q.csv", "Prompt,gold_ids\nWhy?,7\n"), write("c.tsv", "id\ttext\n7\tSo.\n8\tNo.\n")
    found = json.loads(run("inspect", questions, "--column", "question=Prompt", "--corpus", corpus, "--json"))
    assert (found["questions"], found["passages"], found["gold_match"]) == (1, 2, "passage")


def test_inspect_reads_a_card_as_a_job_does(write):
    write("q.csv", "Prompt,gold_ids\nWhy?,7\n"), write("c.tsv", "id\ttext\n7\tSo.\n8\tNo.\n")
    card = write("desk.yaml", "path: q.csv\ncorpus: c.tsv\ncolumns: {question: Prompt}\n")
    found = json.loads(run("inspect", card, "--json"))
    assert (found["questions"], found["passages"]) == (1, 2)


def test_inspect_shows_markup_and_escape_codes_as_text(write):
    shown = run("inspect", write("q.jsonl", [{"question": "[bold]Why\x1b[2J?"}]))
    assert "[bold]Why\\x1b[2J?" in shown
    assert "add `corpus: PATH`" in shown


def test_inspect_prints_the_columns_that_it_did_not_use(write):
    shown = run("inspect", write("q.csv", "question,answer,Reviewer,Due date\nWhy?,So,Ann,May\n"))
    assert "columns not used Reviewer, Due date" in " ".join(shown.split())


def test_score_follows_a_column_mapping(write):
    path = write("p.csv", "Said,Wanted\nVeyra,veyra\n")
    shown = run(
        "score", path, "--dataset", "squad", "--column", "prediction=Said", "--column", "answers=Wanted", "--json"
    )
    assert json.loads(shown)["em"] == 1
