import pandas as pd
import pytest
from results.synthetic_run import config, random_run, write_run

from sigmavortex.results import summary
from sigmavortex.results.summary import read_summary, write_summary

CONFIGS = [config("naive"), config("paper", skill=0.2)]


def test_values_are_those_of_a_plain_group_by(tmp_path):
    run = random_run(tmp_path, CONFIGS, ("nq", "hotpotqa"), ("original", "gold_removed"))
    write_summary(run)
    found = pd.read_parquet(tmp_path / "summary")
    assert found["dataset"].unique().tolist() == ["nq", "hotpotqa", "pooled"]
    queries = pd.read_parquet(tmp_path / "queries").assign(abstained=lambda rows: rows["status"] == "abstained")
    groups = pd.concat([queries, queries.assign(dataset="pooled")]).groupby(["dataset", "config_id", "variant"])
    for row in found[found["metric"] != "failed"].itertuples():
        values = groups.get_group((row.dataset, row.config_id, row.variant))[row.metric]
        mean_of_sets = values.groupby(queries["dataset"]).mean().mean()
        assert row.value == pytest.approx(values.median() if row.metric == "esr" else mean_of_sets)
        assert row.n == values.count() > 0
        assert row.ci_low <= row.value <= row.ci_high


def test_parts_and_memory_budget_change_nothing(tmp_path, monkeypatch):
    run = random_run(tmp_path / "a", CONFIGS)
    expected = read_summary(run)
    shuffled = run.read("queries").sample(frac=1, random_state=0)
    monkeypatch.setattr(summary, "_CELLS_LOADED", 1)
    monkeypatch.setattr("sigmavortex.results.stored.run_folder._BATCH_ROWS", 1)
    found = read_summary(write_run(tmp_path / "b", CONFIGS, [shuffled[:7], shuffled[7:]]))
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)


def test_a_users_metric_and_failures_are_summarised(tmp_path):
    rows = {"config_id": "naive", "query_id": ["a", "b"], "status": ["failed", "answered"], "mine": [1.0, 2.0]}
    found = read_summary(write_run(tmp_path, CONFIGS, [rows]))
    assert dict(zip(found["metric"], found["value"], strict=True)) == {"mine": 1.5, "abstained": 0, "failed": 0.5}


@pytest.mark.parametrize("metric", ["faithfulness", "nli", "rouge_l", "delta_r", "citations_valid"])
def test_the_interval_of_a_probability_stays_between_0_and_1(tmp_path, metric):
    rows = {"config_id": "naive", "query_id": list("abcd"), "status": "answered", metric: [0.1, 0.9, 0.9, 0.95]}
    found = read_summary(write_run(tmp_path, CONFIGS, [rows])).set_index("metric").loc[metric]
    assert 0 <= found["ci_low"] < found["value"] < found["ci_high"] <= 1


@pytest.mark.parametrize("metric", ["context_size", "reader_calls", "total_prompt_tokens", "latency_ms"])
def test_the_interval_of_an_amount_is_never_negative(tmp_path, metric):
    rows = {"config_id": "naive", "query_id": list("abcd"), "status": "answered", metric: [0, 0, 0, 8]}
    found = read_summary(write_run(tmp_path, CONFIGS, [rows])).set_index("metric").loc[metric]
    assert found[["ci_low", "value", "ci_high"]].tolist() == pytest.approx([0, 2, 2 + 3.182 * 2], abs=0.01)


def test_an_unfinished_run_is_never_read_from_a_stale_summary(tmp_path):
    write_summary(random_run(tmp_path, CONFIGS, questions=5))
    assert read_summary(random_run(tmp_path, CONFIGS, questions=9, info={"status": "running"}))["n"].max() == 9
