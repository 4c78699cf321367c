"""Swept systems and their curves, on runs of scripted models."""

import json

import pyarrow.parquet as pq
import pytest
from results.report.reading import made

from sigmavortex.results.stored.run_folder import RunFolder

PLUGINS = """
from sigmavortex import Answer

def first(query, candidates, keep=3, seed=0):
    return candidates[:keep]

def rereads(query, rounds=2):
    context = query.search(k=2)
    replies = [query.generate(f"{number} {query.text}", context=context) for number in range(rounds)]
    return Answer(replies[-1].text, context)
"""


def mine(name, kind, function, **sweep):
    grid = {f"plugins.{name}.{parameter}": values for parameter, values in sweep.items()}
    return {"name": name, "base": "naive", "set": {f"plugins.{name}": {kind: f"mine:{function}"}}, "sweep": grid}


@pytest.fixture
def scripted(scripted):
    (scripted.folder / "mine.py").write_text(PLUGINS)
    return scripted


def test_a_swept_or_ablated_system_is_shown_at_its_default(scripted):
    systems = [
        {"name": "naive", "sweep": {"top_k": [1, 8, 5]}},
        {"name": "vortex", "sweep": {"rfg.top_m": [1, 5, 7, None]}},
        {"name": "calibrated", "sweep": {"sdc.delta": [0.72, 0.01]}},
        {"name": "bm25", "set": {"bm25.b": 0.3}, "sweep": {"bm25.b": [0.75, 0.3], "rerank": [True, False]}},
        {"name": "sigma_rag", "ablation": "cumulative"},
        mine("few", "stage", "first", keep=[1, 3, 4], seed=[1, 2]),
    ]
    run = scripted.run(systems=systems, reader=None)
    expected = ["naive top_k=5", "vortex rfg.top_m=7", "calibrated sdc.delta=0.01", "bm25 bm25.b=0.3 rerank=false"]
    tables = made(run)
    assert tables["retrieval"]["System"].tolist() == [*expected, "sigma_rag +σ", "few plugins.few.keep=3"]
    assert tables["main"]["System"].tolist() == ["naive", expected[1], "calibrated", "bm25", "sigma_rag", "few"]
    assert tables["main"]["demo Recall@5 seed_sd"].notna().tolist() == [False] * 5 + [True]

    # Release 0.1.0 stored no defaults.
    [part] = run.parts("configs")
    pq.write_table(pq.read_table(part.url).drop_columns("swept_defaults"), part.url)
    assert made(RunFolder(run.location))["retrieval"]["System"].tolist()[:4] == expected


def test_a_plugins_parameter_traces_curves_beside_the_other_systems(scripted):
    swept = [mine("few", "stage", "first", keep=[1, 2, 4]), mine("again", "method", "rereads", rounds=[1, 2, 3])]
    run = scripted.run(systems=["naive", "bm25", *swept])
    figures, rows = made(run), run.read("queries")
    rows["label"] = rows["config_id"].map(run.configs["label"])
    by_label = rows.groupby("label")

    curves = figures["precision_recall_plugins.few.keep"]
    assert set(curves["label"]) == {"few context", "cosine top-k", "naive", "bm25", "again"}
    sums = by_label[["context_gold", "context_size"]].sum().loc["few plugins.few.keep=2"]
    point = curves.query("label == 'few context' and at == 2")[["Recall", "Precision"]].values.tolist()
    assert point == [[sums["context_gold"] / rows["gold_ids"][:16].map(len).sum(), sums["context_gold"] / 32]]
    assert "precision_recall_plugins.again.rounds" not in figures

    calls = figures["cost_calls_plugins.again.rounds_em"].set_index("label")["Reader calls per question"]
    assert (calls["again"].tolist(), calls["naive"]) == ([1, 2, 3], 1)
    assert "cost_calls_plugins.few.keep_em" not in figures
    tokens = figures["cost_tokens_plugins.few.keep_em"].query("label == 'few' and at == 4").iloc[0]
    means = by_label[["total_prompt_tokens", "total_answer_tokens", "em"]].mean().loc["few plugins.few.keep=4"]
    assert tokens[["Reader tokens per question", "EM (%)"]].tolist() == [means[:2].sum(), 100 * means["em"]]


def test_curves_are_labelled_by_settings_and_not_by_names(scripted):
    def labels(*systems):
        run = scripted.run(systems=[*systems, "paper"], reader=None, curves=True)
        return set(made(run)["precision_recall_sigma"]["label"])

    renamed = [{"name": "naive", "base": "bm25"}, {"name": "sigma_rag", "base": "sigma_rag", "set": {"rerank": True}}]
    assert labels(*renamed) == {"cosine z, uncapped", "naive", "sigma_rag", "paper"}
    assert "cosine top-k" in labels({"name": "plain", "base": "naive"})


@pytest.mark.parametrize("gold_match", ["passage", "document"])
def test_curves_count_a_judgment_once_as_the_stored_recalls_do(scripted, gold_match):
    """Each gold paragraph is cut into several chunks, and the second question has one that the corpus lacks."""
    corpus = [
        {
            "id": f"d{number}",
            "title": f"Title {number}",
            "text": f"Fact{number} is old. Fact{number} is true. So it is.",
        }
        for number in range(12)
    ]
    questions = [
        {"id": "a", "question": "Is fact1 as old as fact2?", "answer": "yes", "gold_ids": ["d1", "d2"]},
        {
            "id": "b",
            "question": "Is fact3 true?",
            "answer": "yes",
            "gold_ids": ["d3", "d99" if gold_match == "passage" else "d9"],
        },
    ]
    for name, records in (("corpus", corpus), ("questions", questions)):
        (scripted.folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    dataset = {"name": "own", "path": "questions.jsonl", "corpus": "corpus.jsonl", "chunk_words": 4}
    systems = ["naive", "sigma_rag", {"name": "calibrated", "set": {"sigma.n": None}}]
    run = scripted.run(datasets=[dataset | {"gold_match": gold_match}], systems=systems, reader=None, curves=True)
    naive, figures = run.read("queries", system="naive"), made(run)
    assert len(naive["judgments"][0]) == 2 < len(naive["judgments"][0][0]["passage_ids"])

    recall = figures["precision_recall_sigma"].groupby("label")
    assert recall.get_group("naive")["Recall"].item() == naive["context_recall"].mean()
    top_k = recall.get_group("cosine top-k").set_index("at")["Recall"]
    assert top_k[[2, 5, 10]].tolist() == naive[["recall_at_2", "recall_at_5", "recall_at_10"]].mean().tolist()
    findable = 3 / 4 if gold_match == "passage" else 1
    assert recall.get_group("cosine z, uncapped")["Recall"].max() == findable

    candidates = run.read("candidates", system="calibrated")
    by_sds = figures["precision_recall_sds"].query("label == 'calibrated candidates'").set_index("at")
    assert by_sds["Recall"][0] == findable
    for threshold in by_sds.index[::10]:
        assert by_sds["Precision"][threshold] == candidates["is_gold"][candidates["sds"] >= threshold].mean()
