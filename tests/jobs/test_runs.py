"""Whole runs of the demo set, with real models."""

import json

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from sigmavortex.errors import InputError
from sigmavortex.executors.opening import Where
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.locations import BUILTIN
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.running.runner import run_plan
from sigmavortex.storage import Location

SMALL_READER = "google/flan-t5-small"
FEW = [{"name": "demo", "limit": 3}]
TIMES = ["latency_ms", "choosing_ms"]


@pytest.fixture(scope="module")
def selected(run_job):
    systems = ["naive", "bm25", "hybrid", "oracle", "sigma_rag", "paper"]
    return run_job(systems=systems, variants=["gold_removed"], foreign=["worked_cases"], curves=True, block_size=5)


@pytest.fixture(scope="module")
def answered(run_job):
    systems = ["closed_book", "naive", "bm25_rerank", "hyde", "crag", "self_rag", "paper"]
    return run_job(datasets=FEW, systems=systems, reader=SMALL_READER).read("queries")


def test_pandas_opens_every_table_and_the_keys_are_unique(selected):
    tables = {
        name: pd.read_parquet(f"{selected.location}/{name}")
        for name in ("queries", "candidates", "passages", "configs", "summary")
    }
    queries = tables["queries"]
    assert len(queries) == 6 * (16 + 16 + 8) == selected.info["rows"]
    assert not queries.duplicated(["config_id", "variant", "query_id"]).any()
    assert sorted(tables["passages"]["passage_id"]) == sorted(set(tables["candidates"]["passage_id"]))
    assert tables["configs"].set_index("system").loc["paper", "sdc.delta"] == 0.72
    assert set(queries["status"]) == {"selected", "abstained"}
    assert queries[["answer", "em", "f1", "delta_r", "prompt_tokens"]].isna().all(axis=None)


def test_metrics_follow_from_the_ids(selected):
    rows = selected.read("queries", variant="original")
    for row in rows.itertuples():
        gold, context = set(row.gold_ids), set(row.context_ids)
        assert set(row.ranked_ids[: len(context)]) == context
        assert row.recall_at_5 == pytest.approx(len(gold & set(row.ranked_ids[:5])) / len(gold))
        assert row.context_recall == pytest.approx(len(gold & context) / len(gold))
        assert row.context_precision == pytest.approx(len(gold & context) / len(context))
        assert [fate == "kept" for fate in row.gold_dropped_by] == [each in context for each in row.gold_ids]
    assert (rows.query("system == 'oracle'")[["context_recall", "context_precision"]] == 1).all(axis=None)


def test_removed_gold_is_seen_at_no_step(selected):
    assert not selected.read("candidates", variant="gold_removed")["is_gold"].any()
    assert selected.read("candidates", variant="original")["is_gold"].any()
    rows = selected.read("queries", variant="gold_removed")
    assert rows["recall_at_5"].isna().all()
    assert (rows.query("system == 'oracle'")["status"] == "abstained").all()


def test_a_question_is_abstained_exactly_when_its_sigma_is_under_the_gate(selected):
    gated = selected.read("queries", system=["sigma_rag", "paper"])
    assert ((gated["sigma"] < 2) == (gated["status"] == "abstained")).all()
    assert 0 < (gated["status"] == "abstained").mean() < 1


def test_uncapped_counts_agree_with_the_candidates(selected):
    candidates = selected.read("candidates", system="sigma_rag")
    for row in selected.read("exceedance", system="sigma_rag").itertuples():
        own = candidates[(candidates["variant"] == row.variant) & (candidates["query_id"] == row.query_id)]
        assert np.append(row.counts, np.zeros(61))[60] == (own["z"] >= 2).sum()
        assert sorted(row.gold_z) == pytest.approx(sorted(own["z"][own["is_gold"].eq(True)]), abs=1e-4)


def test_each_question_searches_its_own_paragraphs(run_job):
    run = run_job(datasets=[{"name": "demo", "corpus": "per_question"}], systems=["naive", "bm25"])
    own = {each.id: set(each.own_ids) for each in make_plan(load_job("demo")).datasets[0].questions}
    for row in run.read("queries").itertuples():
        assert (
            set(row.ranked_ids) == own[row.query_id]
            if row.system == "naive"
            else set(row.ranked_ids) <= own[row.query_id]
        )


def test_every_system_answers_and_is_scored(answered):
    assert (answered["status"] == "answered").all()
    assert answered[["answer", "em", "f1", "prompt_tokens", "latency_ms"]].notna().all(axis=None)
    sizes = answered.groupby("system")["context_size"].max()
    assert (sizes["closed_book"], sizes["naive"], sizes["hyde"], sizes["bm25_rerank"]) == (0, 5, 5, 5)
    assert sizes["self_rag"] <= 1
    assert answered.groupby("system")["delta_r"].count().to_dict() == dict.fromkeys(sizes.index, 0) | {"paper": 3}


def test_fv_returns_its_best_attempt(answered, run_job):
    paper = answered.query("system == 'paper'").set_index("query_id")
    once = run_job(datasets=FEW, systems=["paper"], reader=SMALL_READER, set={"fv.attempts": 1}).read("queries")
    once = once.set_index("query_id")
    assert paper["delta_r"].to_numpy() == pytest.approx(1 - paper["rouge_l"] * paper["nli"])
    assert paper["confidence"].to_numpy() == pytest.approx(1 - paper["delta_r"])
    assert (paper["delta_r"] <= once["delta_r"]).all()
    assert ((paper["attempts"] > 1) == (once["delta_r"] > 0.15)).all()
    assert paper["first_faithfulness"].equals(once["faithfulness"])
    assert all(entry["passage_id"] in [*row.context_ids, None] for row in paper.itertuples() for entry in row.support)


def test_what_does_not_fit_is_recorded_and_a_hopeless_question_fails_alone(run_job, tmp_path):
    records = list(map(json.loads, (BUILTIN / "datasets" / "demo.jsonl").read_text().splitlines()[:3]))
    records[1]["question"] += " And why?" * 100
    (tmp_path / "long.json").write_text(json.dumps(records))
    run = run_job(
        datasets=[{"path": tmp_path / "long.json"}],
        systems=["naive"],
        reader=SMALL_READER,
        sweep={"reader.max_input_tokens": [60, 170]},
    )
    rows = run.read("queries")
    failed, served = rows[rows["status"] == "failed"], rows[rows["status"] == "answered"]
    assert (len(failed), len(served), run.info["failed"]) == (2, 4, 2)
    assert failed["error"].str.contains("no room").all()
    assert (failed["em"] == 0).all()
    budget = served["config_id"].map(run.configs["reader.max_input_tokens"])
    assert (served["prompt_tokens"] <= budget).all()
    assert (served["context_size"] + served["overflow_ids"].map(len) == 5).all()
    assert served["context_cut"].tolist() == (budget == 60).tolist()


def test_a_second_run_calls_no_model_and_keeps_the_first_ones_latency(answered, run_job):
    again = run_job(datasets=FEW, systems=["crag", "paper"], reader=SMALL_READER)
    assert {calls["computed"] for calls in again.info["calls"].values()} == {0}
    latency = again.read("queries").groupby("system")["latency_ms"].sum()
    assert (latency > 0.5 * answered.groupby("system")["latency_ms"].sum()[latency.index]).all()


def test_a_point_of_a_sweep_equals_the_same_configuration_alone(tmp_path):
    def cold(name, **job):
        job = {"datasets": FEW, "systems": ["paper"], "reader": SMALL_READER, "report": False} | job
        cache = Location.of(tmp_path / f"{name}-cache")
        return RunFolder(
            run_plan(make_plan(load_job(job)), tmp_path / name, cache, Console(quiet=True), Where(in_process=True))
        )

    swept = cold("swept", sweep={"sigma.n": [1, 3], "sdc.delta": [0.72, 0.2]})
    alone = cold("alone", set={"sigma.n": 3, "sdc.delta": 0.2})
    point = swept.read("queries", config_id=alone.configs.index[0])
    pd.testing.assert_frame_equal(
        point.drop(columns=TIMES), alone.read("queries").drop(columns=TIMES), check_exact=True
    )
    reads = swept.info["calls"][f"reader {SMALL_READER}"]
    assert 0 < reads["computed"] < reads["asked"]


@pytest.mark.parametrize(("passages", "titles", "cause"), [(9, 9, "at least 10 passages"), (12, 1, "two documents")])
def test_a_corpus_without_a_noise_floor_stops_the_gate_only(run_job, tmp_path, passages, titles, cause):
    rows = [{"title": f"Title {row % titles}", "text": f"Fact number {row}."} for row in range(passages)]
    (tmp_path / "corpus.json").write_text(json.dumps(rows))
    (tmp_path / "questions.csv").write_text("question,answer\nWhich fact is it?,3\n")
    datasets = [{"path": tmp_path / "questions.csv", "corpus": tmp_path / "corpus.json"}]
    with pytest.raises(InputError, match=cause):
        run_job(datasets=datasets, systems=["sigma_rag"])
    (row,) = run_job(datasets=datasets, systems=["naive"]).read("queries").itertuples()
    assert (row.context_size, pd.isna(row.sigma), pd.isna(row.recall_at_5), pd.notna(row.answer_in_context)) == (
        5,
        True,
        True,
        True,
    )
