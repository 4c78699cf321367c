"""A run with seeds, a sweep, named variants and seven data sets."""

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from results.report.reading import items_of, made
from results.synthetic_run import config, random_run, sweep, write_run

from sigmavortex.results.report import writing
from sigmavortex.results.report.render import figures

SEVEN = ["nq", "triviaqa", "popqa", "hotpotqa", "2wiki", "musique", "bamboogle"]
METHOD = """
from sigmavortex import Answer
def mine(query, right=1, seed=0):
    return Answer(query.generate(f"{query.id} {right * seed}").text)
"""


def test_a_sweep_over_many_data_sets_draws_their_mean_and_keeps_each_ones_points(tmp_path):
    run = random_run(tmp_path, [config("naive"), *sweep("sigma_rag", "sigma.n", [0, 2])], SEVEN, questions=5)
    chart = next(item for item in items_of(run) if item.name == "sweep_sigma.n_em")
    assert [panel.get_title() for panel in figures.draw(chart, figures.palette([])).axes] == ["Mean"]
    points = chart.data.pivot(index="dataset", columns="sigma.n", values="EM (%)")
    assert np.allclose(points.loc["pooled"], points.loc[SEVEN].mean())


def test_a_mean_over_fewer_data_sets_than_its_title_names_says_so(tmp_path):
    about = {"config_id": "naive", "query_id": ["a", "b"], "em": 1.0}
    parts = [about | {"dataset": "nq"}, about | {"dataset": "hotpotqa", "recall_at_5": 0.5}]
    notes = {item.name: item.caption for item in items_of(write_run(tmp_path, [config("naive")], parts))}
    assert "Only some of the data sets have Recall@5" in notes["retrieval"] and "Only some" not in notes["systems"]


def test_figures_that_other_processes_draw_are_the_same(tmp_path, monkeypatch):
    run = random_run(tmp_path, [config("naive"), *sweep("sigma_rag", "sigma.n", [0, 2])], questions=5)
    alone = writing.write_report([run], run.location, files=False).read_bytes()
    monkeypatch.setattr(writing, "_PANELS_WORTH_A_PROCESS", 1)
    assert writing.write_report([run], run.location, files=False).read_bytes() == alone
    get_reusable_executor().shutdown()


def test_a_named_variant_is_tested_against_the_whole_method_over_the_jobs_seeds(scripted, tmp_path):
    """The method is right on all 8 questions with one of its two seeds, and its variant on none."""
    (tmp_path / "mine.py").write_text(METHOD)
    (tmp_path / "set.csv").write_text("question,answer\n" + "".join(f"Question {n}?,yes\n" for n in range(8)))
    (tmp_path / "corpus.jsonl").write_text('{"id": "1", "text": "A passage."}')
    scripted.reply = lambda prompt: "yes" if prompt.endswith(" 1") else "no"
    entry = {"name": "mine", "base": "closed_book", "ablation": {"never right": {"plugins.mine.right": 0}}}
    run = scripted.run(
        datasets=[{"path": "set.csv", "corpus": "corpus.jsonl"}],
        plugins={"mine": {"method": "mine:mine"}},
        systems=[entry],
        sweep={"plugins.mine.seed": [0, 1]},
    )
    tables = made(run)
    ablation = tables["ablation_named_mine"].set_index("Variant")
    assert ablation["EM"].to_dict() == {"full": 0.5, "never right": 0}
    assert ablation.loc["never right", "Δ EM p_holm"] == pytest.approx(2**-7)
    assert tables["main"][["System", "set EM", "set EM seed_sd"]].values.tolist() == [["mine", 0.5, 0.5**0.5]]
    assert tables["costs"]["Reader calls"].tolist() == [1]
