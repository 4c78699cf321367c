"""Several runs in one main table, and one run checked against another."""

import numpy as np
import pytest
from results.report.reading import items_of, made
from results.synthetic_run import config, sweep, write_run
from typer.testing import CliRunner

from sigmavortex import load
from sigmavortex.cli import app
from sigmavortex.errors import InputError


@pytest.fixture
def run(tmp_path):
    """`right` gives, for each system, how many of the first questions it answers rightly."""

    def run(name, right, asked=range(20), record=None, info=None, configs=None, **columns):
        about = {"query_id": [f"{name}{place}" for place in range(len(asked))], "question": [f"{n}?" for n in asked]}
        parts = [
            about | {"config_id": system, "em": (np.array(asked) < count) * 1.0} | columns
            for system, count in right.items()
        ]
        info = {"datasets": {"hotpotqa": {"passages": 9, "corpus_fingerprint": "a"} | (record or {})}} | (info or {})
        return write_run(tmp_path / name, configs or list(map(config, right)), parts, info)

    return run


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_runs_share_a_main_table_whatever_their_ids_their_order_and_their_corpus(run):
    first = run("first", {"naive": 4, "bm25": 5})
    second = run("second", {"naive": 4, "mine": 16}, range(19, -1, -1), {"corpus_fingerprint": "edited"})
    main, *_ = items_of(first, second, ours="mine")
    table = main.to_frame().set_index("System")
    assert table["hotpotqa EM"].to_dict() == {"naive": 0.2, "bm25": 0.25, "naive (second)": 0.2, "mine": 0.8}
    assert (table["hotpotqa EM p_holm"].drop("mine") < 0.01).all() and "different corpora" in main.note
    compared = load(str(first.location)).compare_runs(load(str(second.location)))
    assert compared[["Run", "Δ from", "Δ EM"]].values.tolist()[2:] == [["second", "naive", 0], ["second", "naive", 0.6]]


def test_the_main_table_covers_the_shared_questions_and_the_comparison_each_runs_own(run):
    runs = run("first", {"naive": 10}), run("second", {"mine": 10}, range(5, 15), info={"status": "running"})
    main, compared, *_ = items_of(*runs)
    assert main.to_frame()["hotpotqa EM n"].tolist() == [10, 10] and "Only the 10 of the 20" in main.note
    assert "UNFINISHED" in main.note
    assert compared.to_frame()["EM n"].tolist() == [20, 10] and compared.to_frame()["Δ EM n"][1] == 10


def test_other_gold_answers_and_another_scorer_are_never_paired(run):
    first = run("first", {"naive": 10}, gold_answers=[["x"]] * 20)
    corrected = run("corrected", {"mine": 10}, gold_answers=[["x"]] * 19 + [["y"]])
    assert made(first, corrected)["main"]["hotpotqa EM n"].tolist() == [19, 19]
    rescored = run("rescored", {"mine": 10}, record={"scorer": "general"}, gold_answers=[["x"]] * 20)
    assert made(first, rescored)["main"]["hotpotqa (general scorer) EM"].fillna(-1).tolist() == [-1, 0.5]


def test_only_the_main_table_is_written_and_other_files_stay(run, tmp_path):
    folders = [run("first", {"naive": 4}).location, run("second", {"mine": 16}).location]
    command("report", *folders, "--only", "comparison_em", "--out", tmp_path / "out")
    command("report", *folders, "--only", "main", "--out", tmp_path / "out", "--name", "mine=Ours")
    assert {file.stem for file in tmp_path.glob("out/*/*")} == {"main", "comparison_em"}
    assert "| Ours | **80.0**↑ |" in (tmp_path / "out/tables/main.md").read_text()
    with pytest.raises(InputError, match="Did you mean 'main'"):
        command("report", folders[0], "--only", "mian")


@pytest.mark.parametrize(("right", "code"), [(12, 0), (10, 0), (9, 0), (8, 4)])
def test_check_exits_with_4_on_a_drop_over_the_limit(run, right, code):
    old, new = run("old", {"naive": 10}), run("new", {"naive": right, "added": 0})
    done = command("check", new.location, "--against", old.location, "--max-drop", "em=0.05")
    assert done.exit_code == code and f"0.5000 → {right / 20:.4f} on 20 questions" in done.output


def test_check_averages_seeds_takes_a_higher_cost_for_worse_and_a_missing_score_for_0(run):
    seeds = {"naive reader.seed=1": 6, "naive reader.seed=2": 14}
    old = run("old", {"naive": 10}, reader_calls=1, judged_correct=1.0)
    new = run("new", seeds, configs=sweep("naive", "reader.seed", [1, 2]), reader_calls=2)
    for limit, code in {"em=0": 0, "reader_calls=1": 0, "reader_calls=0.5": 4, "judged_correct=0.5": 4}.items():
        assert command("check", new.location, "--against", old.location, "--max-drop", limit).exit_code == code


@pytest.mark.parametrize(
    ("new", "limit", "message"),
    [
        ({"right": {"bm25": 10}}, "em=0.1", "no system 'naive'"),
        ({"asked": range(30, 40)}, "em=0.1", "no question of 'hotpotqa'"),
        ({"record": {"scorer": "general"}}, "em=0.1", "no question of 'hotpotqa'"),
        ({"info": {"status": "running"}}, "em=0.1", "not finished"),
        ({}, "em=2", "write em=0.02"),
        ({}, "em", "METRIC=AMOUNT"),
        ({}, "exact=0.1", "Unknown metric"),
        ({}, "f1=0.1", "no value of `f1`"),
    ],
)
def test_check_never_passes_what_it_could_not_compare(run, new, limit, message):
    old, new = run("old", {"naive": 10}), run("new", **{"right": {"naive": 10}} | new)
    with pytest.raises(InputError, match=message):
        command("check", new.location, "--against", old.location, "--max-drop", limit)
