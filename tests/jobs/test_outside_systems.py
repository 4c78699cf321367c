"""Systems that were run elsewhere, named with `from`."""

import json

import pytest

from sigmavortex.errors import InputError
from sigmavortex.results.export import export_run
from sigmavortex.results.predictions import score_predictions

CORPUS = {
    "d1": ("Crane", "The harbour crane lifts forty tonnes."),
    "d2": ("Rails", "The crane stands on rails."),
    "d3": ("Plums", "Plums ripen in August."),
    "d4": ("Tide", "The tide turns at noon."),
}
QUESTIONS = [
    {"id": "a", "question": "How much does the harbour crane lift?", "answer": "forty tonnes", "gold_ids": ["d1"]},
    {"id": "b", "question": "When do plums ripen?", "answer": "August", "gold_ids": ["d3"]},
]


def lines(path, records):
    path.write_text("".join((record if isinstance(record, str) else json.dumps(record)) + "\n" for record in records))
    return str(path)


@pytest.fixture
def run(scripted, tmp_path):
    """Gives the rows of the system `theirs` by question, and the run."""

    def run(records, has_corpus=True, others=(), job=None, **entry):
        dataset = {"name": "port", "path": lines(tmp_path / "questions.jsonl", QUESTIONS)}
        if has_corpus:
            rows = [{"id": key, "title": title, "text": text} for key, (title, text) in CORPUS.items()]
            dataset["corpus"] = lines(tmp_path / "corpus.jsonl", rows)
        theirs = {"name": "theirs", "from": lines(tmp_path / "theirs", records)} | entry
        done = scripted.run(datasets=[dataset], systems=[theirs, *others], **(job or {}))
        return done.read("queries", system="theirs").set_index("query_id"), done

    return run


def flashrag(question, prediction, passages):
    retrieved = [{"id": key, "contents": f'"{title}"\n{text}'} for key, (title, text) in passages.items()]
    return question | {"output": {"retrieval_result": retrieved, "pred": prediction}}


def test_answers_alone_need_no_corpus_and_no_model_and_gaps_are_counted(run, scripted):
    rows, done = run([{"id": "a", "prediction": "Forty tonnes."}, {"id": "z", "prediction": "x"}], has_corpus=False)
    assert rows[["em", "status"]].values.tolist() == [[1, "answered"], [0, "abstained"]]
    assert rows[["recall_at_5", "context_size", "latency_ms", "reader_calls"]].isna().all(axis=None)
    assert rows["error"].notna().tolist() == [False, True] and done.record.failed == 0
    assert scripted.loaded == [] and done.record.datasets["port"].passages is None
    notes = " ".join(done.record.notes)
    assert "lacks 1 of the 2 questions" in notes and "has 1 question(s) that the data set lacks" in notes


@pytest.mark.parametrize(
    "ranking",
    [
        ["a Q0 d1 1 1.0 t", "a Q0 d2 3 2.5 t", "a Q0 gone 2 9 t", "b Q0 d3 1 1 t"],
        ["a\tgone\t1", "a\td2\t2", "a\td1\t3", "b\td3\t1"],
        [{"a": {"d1": 1.0, "gone": 9, "d2": 2.5}, "b": {"d3": 1}}],
        [{"id": "a", "ranked_ids": ["gone", "d2", "d2", "d1"]}, {"id": "b", "ranked_ids": ["d3"]}],
    ],
    ids=["trec", "ms marco", "beir", "ids"],
)
@pytest.mark.parametrize("has_corpus", [True, False])
def test_a_ranking_is_ordered_by_score_and_an_unknown_passage_keeps_its_rank(run, ranking, has_corpus):
    rows, done = run(ranking, has_corpus, job={"reader": None})
    assert rows[["mrr", "recall_at_2"]].values.tolist() == [[1 / 3, 0], [1, 1]]
    assert rows["answer_in_context"].notna().all() == has_corpus
    [exported] = (file for file in export_run(done, done.location / "export") if file.name.endswith(".run"))
    assert [line.split()[2] for line in exported.read_bytes().decode().splitlines()] == ["gone", "d2", "d1", "d3"]


def test_flashrags_answers_and_passages_are_taken_as_they_are_whatever_the_job_sets(run, scripted):
    elsewhere = {"d1": ("Plums", "Another corpus gives this id to a page on plums.")}
    records = [
        flashrag(QUESTIONS[0], "forty tonnes", elsewhere | {"d2": CORPUS["d1"]}),
        flashrag(QUESTIONS[1], "", elsewhere),
    ]
    job = {"set": {"rerank": True}, "sweep": {"rfg.top_m": [1, 2]}}
    rows, done = run(records, others=["bm25"], job=job)
    assert rows[["em", "status", "mrr", "context_size"]].values.tolist() == [
        [1, "answered", 0.5, 2],
        [0, "abstained", 1, 1],
    ]
    assert done.configs["system"].tolist() == ["theirs", "bm25", "bm25"]
    assert done.configs["baseline_id"].iloc[1] == done.configs.index[0]
    assert "1 of the 2 passages that were ranked elsewhere are not in the corpus" in " ".join(done.record.notes)


@pytest.mark.parametrize("has_corpus", [True, False])
def test_dprs_results_feed_the_reranker_and_the_reader(run, scripted, has_corpus):
    passages = [
        {"id": key, "title": title, "text": text, "score": "1"} for key, (title, text) in reversed(CORPUS.items())
    ]
    records = [{"question": asked["question"], "answers": [asked["answer"]], "ctxs": passages} for asked in QUESTIONS]
    scripted.reply = lambda prompt: "forty tonnes" if "forty" in prompt else "unknown"
    unranked, _ = run([records], has_corpus, set={"rfg.top_m": 1})
    reranked, _ = run([records], has_corpus, base="bm25_rerank", set={"rfg.top_m": 1})
    assert unranked.loc["a", ["mrr", "em"]].tolist() == [0.25, 0] and reranked.loc["a", ["mrr", "em"]].tolist() == [
        1,
        1,
    ]
    assert set(scripted.loaded) == {"reader", "reranker"}


@pytest.mark.parametrize("base", ["sigma_rag", "paper"])
def test_an_exported_ranking_gives_the_stages_the_same_context(scripted, base):
    job = {"reader": None, "set": {"tve.enabled": False, "tve.pool": 10}}
    plain = scripted.run(systems=["naive"], **job)
    [ranking] = (file for file in export_run(plain, plain.location / "export") if file.name.endswith(".run"))
    done = scripted.run(systems=[base, {"name": "theirs", "from": ranking.url, "base": base}], **job)
    ours, theirs = (done.read("queries", system=name).set_index("query_id") for name in (base, "theirs"))
    assert ours["context_ids"].map(list).to_dict() == theirs["context_ids"].map(list).to_dict()
    assert ours["context_size"].any() and ours["sigma"].to_dict() == pytest.approx(
        theirs["sigma"].to_dict(), nan_ok=True
    )


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        ([{"id": "z", "prediction": "x"}], {}, "neither the id nor the text"),
        ([{"id": "a", "prediction": "x"}], {"base": "naive"}, "no rankings to feed"),
        ([{"id": "a", "reply": "x"}], {}, "no `prediction` field"),
        (["a Q0 d1 1 1 t"], {"base": "calibrated"}, "its own searching"),
        (["a Q0 d1 1 1 t"], {"base": "ircot"}, "its own searching"),
        (["a Q0 d1 1 1 t"], {"job": {"variants": ["gold_removed"]}}, "original questions only"),
        (["a Q0 d1 1 1 t"], {"has_corpus": False}, "hold only ids"),
        (["a Q0 x1 1 1 t"], {}, "not in the corpus"),
        (["a Q0 d1 1 nan t"], {}, "not finite"),
        (["a Q0 d1 1 1 t", "a Q0 d2"], {}, "line 2 is not a line of a TREC run"),
    ],
)
def test_what_cannot_be_meant_is_refused(run, records, options, message):
    with pytest.raises(InputError, match=message):
        run(records, **options)


def test_real_predictions_score_as_the_score_command_scores_them(scripted, real_data):
    files = {name: real_data / f"predictions/NQ_{name}.jsonl" for name in ("DPR", "FiD")}
    systems = [{"name": name, "from": str(path)} for name, path in files.items()]
    done = scripted.run(datasets=[{"name": "nq", "path": str(files["DPR"])}], systems=systems)
    rows = done.read("queries").groupby("system")
    assert rows["em"].sum().to_dict() == {"DPR": 1477, "FiD": 1678}
    assert rows["f1"].mean()["FiD"] == pytest.approx(score_predictions(files["FiD"], "nq").f1)
