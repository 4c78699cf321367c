"""Runs over a corpus with ids of its own, graded judgments, chunks and other scripts."""

import json

import pytest
import pytrec_eval

from sigmavortex.errors import InputError
from sigmavortex.model_io import Failure
from sigmavortex.results.export import export_run

CORPUS = [
    ("d1", "The harbour crane lifts forty tonnes of cargo."),
    ("d1", "Its cabin was painted green."),
    ("d2", "A harbour crane stands on rails."),
    ("d3", "Cargo ships call at the harbour."),
    ("d4", "Plums ripen in August."),
]


def beir(folder, qrels, corpus=CORPUS, question="How much cargo does the harbour crane lift?"):
    (folder / "qrels").mkdir(parents=True)
    (folder / "corpus.jsonl").write_text("".join(json.dumps({"_id": key, "text": text}) + "\n" for key, text in corpus))
    (folder / "queries.jsonl").write_text(json.dumps({"_id": "q", "text": question}))
    (folder / "qrels" / "test.tsv").write_text("".join(f"q\t{key}\t{grade}\n" for key, grade in qrels.items()))
    return {"name": folder.name, "path": str(folder)}


def exported(run, name):
    files = {file.name: file.read_bytes().decode().splitlines() for file in export_run(run, run.location / "export")}
    return pytrec_eval.parse_qrel(files[f"{name}.qrels"]), pytrec_eval.parse_run(files[f"{name}.bm25.run"])


def test_grades_count_and_the_export_scores_the_same_against_the_users_own_judgments(scripted, tmp_path):
    qrels = {"d1": 1, "d2": 0, "d3": 3, "d4": 2}
    run = scripted.run(datasets=[beir(tmp_path / "port", qrels)], systems=["bm25"], reader=None)
    written, ranking = exported(run, "port")
    assert written == {"q": {"d1": 1, "d3": 3, "d4": 2}}
    expected = pytrec_eval.RelevanceEvaluator({"q": qrels}, {"ndcg_cut.10", "recall.5"}).evaluate(ranking)["q"]
    [row] = run.read("queries").itertuples()
    assert (row.ndcg_at_10, row.recall_at_5) == pytest.approx((expected["ndcg_cut_10"], 2 / 3))
    assert list(row.gold_dropped_by) == ["kept", "kept", "search"]


def test_every_chunk_of_a_gold_document_is_gold_and_the_document_counts_once(scripted, tmp_path):
    run = scripted.run(datasets=[beir(tmp_path / "port", {"d1": 1})], systems=["naive"], reader=None)
    [row] = run.read("queries").itertuples()
    assert (len(row.gold_ids), run.read("candidates")["is_gold"].sum(), row.context_gold) == (2, 2, 2)
    assert (row.recall_at_5, row.context_recall, row.mrr, row.ndcg_at_10) == (1, 1, 1, 1)
    assert sorted(run.read("passages")["source_id"]) == [key for key, _ in CORPUS]


def test_each_data_set_keeps_its_own_ids_for_a_passage_that_they_share(scripted, tmp_path):
    renamed = [(f"other-{key}", text) for key, text in CORPUS]
    datasets = [beir(tmp_path / "first", {"d3": 1}), beir(tmp_path / "second", {"other-d3": 1}, renamed)]
    run = scripted.run(datasets=datasets, systems=["bm25"], reader=None)
    assert set(exported(run, "first")[1]["q"]) == {"d1", "d2", "d3"}
    assert set(exported(run, "second")[1]["q"]) == {"other-d1", "other-d2", "other-d3"}


def test_a_failed_answer_keeps_its_retrieval_scores_and_the_run_says_why(scripted):
    scripted.reply = lambda prompt: Failure("the prompt is refused") if "Eiffel" in prompt[-200:] else "Paris"
    failing, unread = scripted.run(systems=["naive"]), scripted.run(systems=["naive"], reader=None)
    recalls = [run.read("queries").set_index("query_id")["recall_at_5"].sort_index() for run in (failing, unread)]
    assert failing.record.failed and recalls[0].equals(recalls[1])
    assert "the prompt is refused" in failing.warnings[0]


def test_passages_over_the_encoders_limit_are_counted_until_they_are_cut_into_chunks(run_job, tmp_path):
    long_text = "The tide came in again. " * 80 + "The harbour crane lifts forty tonnes of cargo."
    dataset = beir(tmp_path / "port", {"d5": 1}, [*CORPUS[1:], ("d5", long_text)])
    assert "1 of 5 passages are over the limit" in " ".join(run_job(datasets=[dataset], systems=["naive"]).record.notes)
    chunked = run_job(datasets=[dataset | {"chunk_words": 20}], systems=["naive"])
    assert "limit" not in " ".join(chunked.record.notes) and chunked.read("queries")["recall_at_2"].tolist() == [1]


def test_a_sweep_of_chunk_words_gives_the_rows_of_each_size_alone_and_pairs_them(scripted, tmp_path):
    long_text = " ".join(f"Tide {number} came in again." for number in range(150)) + " The harbour crane lifts cargo."
    dataset = beir(tmp_path / "port", {"d5": 1}, [*CORPUS[1:], ("d5", long_text)])
    job = {"systems": ["naive", "bm25"], "reader": None}
    swept = scripted.run(datasets=[dataset], sweep={"chunk_words": [10, 40]}, **job)
    columns, ids = (
        ["ranked_ids", "gold_ids", "recall_at_2"],
        swept.configs.reset_index().set_index("label")["config_id"],
    )
    for size in (10, 40):
        alone = scripted.run(datasets=[dataset | {"chunk_words": size}], **job)
        for system in job["systems"]:
            rows = swept.read("queries", config_id=ids[f"{system} chunk_words={size}"])
            assert rows[columns].to_json() == alone.read("queries", system=system)[columns].to_json()
            assert set(rows["ranked_ids"][0]) <= set(swept.read("passages")["passage_id"])
    assert swept.configs["baseline_id"][ids["naive chunk_words=40"]] == ids["naive chunk_words=10"]
    assert set(swept.read("noise")["config_id"]) == {ids["naive chunk_words=10"], ids["naive chunk_words=40"]}
    exported = export_run(swept, swept.location)
    assert [" d5 " in file.read_bytes().decode() for file in exported] == [True] * 5
    with pytest.raises(InputError, match="chunks of one size"):
        scripted.run(datasets=[dataset], sweep={"chunk_words": [10, 40]}, index={"path": str(tmp_path / "i")}, **job)


def test_bm25_finds_chinese_paragraphs(run_job, real_data):
    rows = run_job(datasets=[{"name": "zh", "path": real_data / "other/xquad.zh.json"}], systems=["bm25"]).read(
        "queries"
    )
    assert rows["recall_at_5"].mean() > 0.9
    assert rows.loc[rows["context_recall"] == 1, "answer_in_context"].mean() == 1
