"""A value that is lost never raises a score, and never makes a difference significant."""

import numpy as np
import pandas as pd
import pytest
from results.report.reading import items_of, made
from results.synthetic_run import config, write_run

from sigmavortex.results.grid import Grid
from sigmavortex.results.report.render import latex, markdown
from sigmavortex.results.stored.columns import declared
from sigmavortex.results.summary import read_summary
from sigmavortex.settings.outside import NOT_IN_FILE

METRICS = [name for name, column in declared("queries").items() if column.is_metric]
USERS = {"own_share": lambda draw: draw, "own_rating": lambda draw: 1 + 4 * draw, "own_logprob": lambda draw: draw - 2}
ANSWER_SCORES = ["em", "f1", "accuracy", "judged_correct"]
CONFIGS = [config("naive"), config("mine")]


def rows(system, draws):
    """Every metric is the given 0 or 1."""
    about = {"config_id": system, "query_id": [f"q{number}" for number in range(len(draws))], "status": "answered"}
    gold = {"gold_ids": [[f"g{number}"] for number in range(len(draws))], "gold_answers": [["x"]] * len(draws)}
    values = {name: draws.astype(float) for name in METRICS} | {name: of(draws * 1.0) for name, of in USERS.items()}
    return pd.DataFrame(about | gold | values | {"error": None})


def lose(frame, lost, how):
    frame = frame.copy()
    if how == "measurement":
        frame.loc[lost, ["judged_correct", "faithfulness", "first_faithfulness", "nli", "delta_r", *USERS]] = np.nan
        frame.loc[lost, "error"] = "The grader failed at http://10.0.0.7:8000 \x1b[2J"
    else:
        frame.loc[lost, [*METRICS, *USERS]] = np.nan
        frame.loc[lost, ANSWER_SCORES] = 0
        frame.loc[lost, ["status", "error"]] = ["failed", "HTTP 500"] if how == "failed" else ["abstained", NOT_IN_FILE]
    return frame


def run_of(folder, frames, **info):
    for frame in frames:
        for name in METRICS:
            if declared("queries")[name].type == "bool":
                frame[name] = frame[name].astype("boolean")
    return write_run(folder, CONFIGS, frames, info)


@pytest.mark.parametrize("how", ["measurement", "failed", "absent"])
@pytest.mark.parametrize("lost_value", [0, 1])
def test_in_no_column_does_a_loss_raise_a_score_or_make_a_difference_significant(tmp_path, how, lost_value):
    """The two systems are equally good. One of them loses most of its wrong rows, or most of its right ones."""
    random = np.random.default_rng(0)
    first = random.random(200) < 0.3
    second = random.permutation(first)
    lost = (second == lost_value) & (random.random(200) < 0.9)
    whole = Grid(run_of(tmp_path / "whole", [rows("naive", first), rows("mine", second)]))
    lossy = Grid(run_of(tmp_path / "lossy", [rows("naive", first), lose(rows("mine", second), lost, how)]))
    before, strata = whole.load([*METRICS, *USERS]), whole.strata()
    for name, after in lossy.load([*METRICS, *USERS]).items():
        if after.metric.higher_is_better or name in USERS:
            old, new = (each.estimates(strata)["hotpotqa"].value[1] for each in (before[name], after))
            assert not new > old + 1e-12, name
        if how != "absent" or name in (*ANSWER_SCORES, *USERS):  # another tool's file gives no other column
            estimates, p_values = after.averaged([[1]]).less(after.averaged([[0]]), strata)
            assert not p_values["hotpotqa"][0] < 0.05, name
            assert not (estimates["hotpotqa"].ci_low[0] > 0 or estimates["hotpotqa"].ci_high[0] < 0), name


@pytest.mark.parametrize("name", USERS)
def test_a_metric_that_gives_none_for_one_systems_bad_rows_shows_no_gain(tmp_path, name):
    right = np.arange(200) % 2 == 0
    mine = rows("mine", np.random.default_rng(0).permutation(right))
    mine.loc[mine["em"] == 0, name] = np.nan
    main = next(iter(items_of(run_of(tmp_path, [rows("naive", right), mine]), metrics=[name])))
    [[_, cell]] = main.columns.values()
    assert not (cell.p_value < 0.05 or cell.is_best) and "for 100 of 200 questions (left out)" in main.note


def test_a_difference_that_no_loss_explains_stays_significant(tmp_path):
    worse, better = np.arange(100) < 20, np.arange(100) < 70
    run = run_of(tmp_path, [rows("naive", worse), lose(rows("mine", better), np.arange(100) < 5, "failed")])
    assert made(run)["main"].loc[1, "hotpotqa EM p_holm"] < 1e-6


def test_the_main_table_says_what_is_missing_and_for_which_system_and_quotes_no_server(tmp_path):
    naive, mine = np.arange(20) < 10, np.arange(20) < 6
    frames = [lose(rows("naive", naive), np.arange(20) == 19, "failed"), lose(rows("mine", mine), ~mine, "measurement")]
    run = run_of(tmp_path, frames, failed=1, first_failure="http://10.0.0.7:8000 said \x1b[2J")
    main = next(item for item in items_of(run, names={"mine": "Ours"}) if item.name == "main")
    text = markdown.render(main)
    assert "| Ours | 30.0 | 30.0 | 30.0† |" in text and "**50.0**†" in text
    assert "Ours lacks Judged correct for 14 of 20 questions (counted as 0)" in text
    assert "naive lacks EM and F1 and Judged correct for 1 of 20 questions" in text
    assert "10.0.0.7" not in text + latex.render(main) and "\x1b" not in run.warnings[0]
    summary = read_summary(run).set_index(["config_id", "metric"])
    assert summary.loc[("mine", "judged_correct"), ["value", "n"]].tolist() == [0.3, 20]


def test_a_mean_that_leaves_out_questions_says_so_and_is_not_the_best(tmp_path):
    mine = rows("mine", np.arange(20) < 5)
    mine.loc[5:, "faithfulness"] = np.nan
    run = run_of(tmp_path, [rows("naive", np.arange(20) < 10), mine])
    text = markdown.render(next(iter(items_of(run, metrics=["faithfulness"]))))
    assert "| mine | 1.00† (n = 5) |" in text and "for 15 of 20 questions (left out)" in text


def test_a_failed_question_without_gold_has_no_recall_to_lose(tmp_path):
    frame = lose(rows("naive", np.ones(4)), np.arange(4) > 1, "failed")
    frame["gold_ids"] = [["a"], ["b"], ["c"], []]
    summary = read_summary(run_of(tmp_path, [frame])).set_index("metric")
    assert summary.loc["recall_at_5", ["value", "n"]].tolist() == [2 / 3, 3]
