"""The numbers in the tables and figures, against cases small enough to work by hand."""

import numpy as np
import pytest
from results.report.reading import made
from results.synthetic_run import ablation, config, full_run, random_run, sweep, write_run

from sigmavortex.results.stored.column_type import Topic
from sigmavortex.results.summary import read_summary


def two_questions(config_id, **columns):
    return {"config_id": config_id, "query_id": ["a", "b"], "gold_ids": [["g"], ["h", "i", "j"]]} | columns


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return full_run(tmp_path_factory.mktemp("run"), ("hotpotqa", "musique"))


@pytest.fixture(scope="module")
def full(run):
    return made(run)


def test_a_full_run_has_every_curve(full):
    curves = {"suppression_coverage", "context_size", "risk_coverage", "false_alarm_rate", "noise_floor", "funnel"}
    assert curves | {f"precision_recall_{name}" for name in ("sigma", "delta", "theta")} <= set(full)


def test_every_topic_of_columns_has_its_table(full):
    assert {topic.value for topic in Topic} <= set(full)


def test_only_what_the_data_supports_is_made(tmp_path):
    run = write_run(tmp_path, [config("naive")], [two_questions("naive", recall_at_5=[1, 0])])
    assert set(made(run)) == {"main", "scores_recall_at_5", "retrieval"}


def test_tables_agree_with_the_summary(run, full):
    summary = read_summary(run).query("dataset == 'pooled' and variant == 'original' and metric == 'em'")
    expected = summary.set_index("config_id").loc["paper", ["value", "ci_low", "ci_high", "n"]]
    found = full["systems"].set_index("System").loc["paper", ["EM", "EM ci_low", "EM ci_high", "EM n"]]
    assert found.tolist() == pytest.approx(expected.tolist(), abs=1e-6)


def test_the_headline_takes_the_best_baseline_that_is_not_the_oracle(full):
    pooled = full["headline"].query("`Data set` == 'pooled'").set_index("System")
    assert pooled.index.tolist() == ["naive", "crag (prompted)", "paper", "calibrated"]
    assert pooled["Δ EM"][1:].tolist() == pytest.approx((pooled["EM"] - pooled["EM"]["naive"])[1:].tolist())


def test_published_figures_stand_beside_the_same_data_sets_only(full):
    naive = full["published_systems"].iloc[0]
    assert (naive["EM, ours n"], naive["EM, published"]) == (40, 0.612)
    assert naive["EM, ours"] == full["systems_hotpotqa"]["EM"][0]


def test_the_gate_on_gaussian_noise_has_its_nominal_rate(full):
    curve = full["false_alarm_rate"].query("label == 'cosine z, per non-gold passage' and at == 2")
    assert curve["Measured rate"].tolist() == pytest.approx([0.02275] * 2, rel=0.15)


@pytest.mark.parametrize("by_document", [False, True])
def test_drift_is_defined_on_the_baselines_non_gold_passages(tmp_path, by_document):
    more = {"gold_match": "document", "gold_ids": [["G"], ["H"]]} if by_document else {}
    parts = [
        two_questions("paper baseline", context_ids=[["g", "x", "y", "z"], ["h", "x"]], **more),
        two_questions("paper +TVE", context_ids=[["g", "x"], ["v", "w"]], **more),
    ]
    passages = [{"passage_id": each, "title": each.upper()} for each in "ghvwxyz"]
    run = write_run(tmp_path, ablation("paper", "cumulative", ["baseline", "+TVE"]), parts, passages=passages)
    row = made(run)["ablation_cumulative_paper"].iloc[0]
    assert (row["Drifted passages rejected"], row["Cut in non-gold context"]) == (3 / 4, 1 / 4)


def test_precision_and_recall_are_micro_averaged(tmp_path):
    window = {"context_gold": [1, 1], "context_size": [1, 4], "context_recall": [1, 1 / 3]}
    configs = [config("naive"), *sweep("paper", "sdc.delta", [0.5]), config("calibrated", **{"sigma.n": None})]
    gated = {"dataset": "hotpotqa", "config_id": "paper sdc.delta=0.5", "variant": "original"}
    parts = [
        two_questions("naive", ranked_ids=[["x", "g"], ["h", "i"]]),
        two_questions("paper sdc.delta=0.5", **window),
        two_questions("calibrated", sigma=[3.0, 1.0], **window),
    ]
    exceedance = [
        gated | {"query_id": query_id, "counts": counts, "gold_z": gold_z}
        for query_id, counts, gold_z in (("a", [9, 2], [-3.9]), ("b", [9, 6, 1], [-3.75, -3.85, -3.95]))
    ]
    found = made(write_run(tmp_path, configs, parts, exceedance=exceedance))

    def point(figure, label, at):
        return found[f"precision_recall_{figure}"].set_index(["label", "at"]).sort_index().loc[label, at].tolist()[1:]

    assert point("delta", "paper context", 0.5) == [2 / 4, 2 / 5]
    assert point("delta", "cosine top-k", 1) == [1 / 4, 1 / 2]
    assert point("sigma", "calibrated context", 1) == [2 / 4, 2 / 5]
    assert point("sigma", "calibrated context", 3) == [1 / 4, 1]
    assert point("sigma", "cosine z, uncapped", -3.9) == [3 / 4, 3 / 8]


def test_abstention_and_confidence_on_a_worked_case(tmp_path):
    parts = [
        two_questions("paper", sigma=[5, 2.5], confidence=[0.9, 0.2], f1=[0.5, 0.4]),
        two_questions("paper", sigma=[3, 1], variant="gold_removed", status=["answered", "abstained"]),
    ]
    found = made(write_run(tmp_path, [config("paper")], parts))
    assert found["abstention"].loc[0, ["Passed, gold removed", "σ AUROC, gold removed"]].tolist() == [0.5, 0.75]
    assert found["false_alarms"]["Passed, gold removed"].tolist() == [1, 0.5, 0.5]
    assert found["confidence"].loc[0, ["Confidence AUROC", "Area under risk-coverage"]].tolist() == [1, 0.25]


def test_the_funnel_counts_every_gold_passage(tmp_path):
    rows = two_questions("naive", gold_dropped_by=[["kept"], ["sdc", "kept", "mine"]])
    funnel = made(write_run(tmp_path, [config("naive")], [rows]))["funnel"]
    assert funnel[["fate", "share"]].values.tolist() == [["kept", 0.5], ["sdc", 0.25], ["mine", 0.25]]


def test_a_half_written_run_is_paired_on_the_questions_done(tmp_path):
    parts = [two_questions("naive", em=[0, 1]), {"config_id": "paper", "query_id": ["b"], "em": [0.0]}]
    configs = [config("naive"), config("paper"), config("calibrated"), *sweep("sigma_rag", "sigma.n", [1.0, None])]
    paired = made(write_run(tmp_path, configs, parts, {"status": "running"}))["paired"]
    assert paired[["System", "Δ EM", "Δ EM n"]].values.tolist() == [["paper", -1, 1]]


def test_the_profile_and_not_the_systems_name_decides_how_it_is_reported(tmp_path):
    renamed = config("calibrated", "mine", skill=0.95) | {"system": "mine"}
    items = made(random_run(tmp_path, [config("naive"), config("bm25", skill=0.6), renamed]))
    assert items["headline"]["System"].tolist() == ["naive", "bm25"]
    assert "mine context" in items["precision_recall_sigma"]["label"].tolist()


def test_a_run_too_large_to_hold_gives_the_same_numbers(tmp_path, monkeypatch):
    run = random_run(tmp_path, [config("naive"), config("paper")])
    expected = made(run)["systems"]
    monkeypatch.setattr("sigmavortex.results.report.analysis._CELLS_HELD", 1)
    assert made(run)["systems"].equals(expected)
    assert np.isfinite(expected["EM"]).all()


def test_published_figures_appear_where_they_apply_or_are_asked_for(tmp_path):
    def published(run, **options):
        return {name for name in made(run, **options) if name.startswith("published_")}

    baselines = random_run(tmp_path / "baselines", [config("naive"), config("bm25")])
    assert not published(baselines)
    assert {"published_systems", "published_recall"} <= published(baselines, published=True)
    run = random_run(tmp_path / "paper", [config("naive"), config("paper")])
    assert "published_systems" in published(run)
    assert not published(run, ours="naive") and not published(run, published=False)
    job = {"job": {"systems": [{"name": "paper", "base": "bm25"}]}}
    assert not published(random_run(tmp_path / "namesake", [config("naive"), config("paper")], info=job))


def test_an_ablation_is_drawn_as_paired_differences(tmp_path):
    parts = [two_questions("paper full", em=[1.0, 1]), two_questions("paper −SDC", em=[1.0, 0])]
    drawn = made(write_run(tmp_path, ablation("paper", "leave_one_out", ["full", "−SDC"]), parts))
    assert drawn["ablation_leave_one_out_paper_em"][["label", "value", "n"]].values.tolist() == [["−SDC", -0.5, 2]]


def test_a_foreign_question_counts_once_over_all_data_sets(tmp_path):
    """`c:1` is asked of two corpora and passes in one. `b:1` is asked of one, and passes."""
    foreign = {"config_id": "paper", "variant": "foreign"}
    parts = [
        *(two_questions("paper", dataset=name, sigma=[5.0, 5]) for name in "ab"),
        foreign | {"dataset": "a", "query_id": ["b:1", "c:1"], "sigma": [3.0, 3]},
        foreign | {"dataset": "b", "query_id": ["c:1"], "sigma": [1.0], "status": "abstained"},
    ]
    run = write_run(tmp_path, [config("paper")], parts)
    tables = made(run)
    for passed in (tables["abstention"].iloc[0], tables["false_alarms"].iloc[1]):
        assert passed[["Passed, foreign", "Passed, foreign n"]].tolist() == [0.75, 2]
    assert tables["abstention"].loc[0, ["σ AUROC, foreign", "σ AUROC, foreign n"]].tolist() == [1, 6]
    summary = read_summary(run).set_index(["dataset", "variant", "metric"])
    assert summary.loc[("pooled", "foreign", "abstained"), ["value", "n"]].tolist() == [0.25, 2]


def test_the_false_alarms_say_what_each_systems_sigma_is(full):
    meanings = full["false_alarms"].set_index("System")["σ is"].to_dict()
    assert (meanings["paper"], meanings["calibrated"]) == ("the best passage's", "the question's")
