"""Other tools' files give the right score, or one refusal with a mapping that works for `score` and `from` alike."""

import json
import re
import shlex

import pandas as pd
import pytest
import yaml

from sigmavortex.errors import InputError
from sigmavortex.results.predictions import score_predictions

QUESTIONS = [
    {"id": "a", "question": "How much does the crane lift?", "answers": ["forty tonnes"], "gold_ids": ["d1"]},
    {"id": "b", "question": "When do plums ripen?", "answers": ["August"], "gold_ids": ["d3"]},
]
# The first answer is right, and its gold is at rank 1. The second is wrong, and its gold is at rank 2.
SAID = [("forty tonnes", ["d1", "d2"]), ("May", ["d2", "d3"])]


def written(path, records):
    path.write_text("".join((record if isinstance(record, str) else json.dumps(record)) + "\n" for record in records))
    return path


def outputs(shape):
    return [shape(asked["id"], asked["question"], *said) for asked, said in zip(QUESTIONS, SAID, strict=True)]


def advised(error):
    """The mappings in a refusal: for `score`, and for `from`."""
    options = shlex.split("".join(re.findall(r"to `score`:(.*)", str(error))))[1::2]
    return dict(option.split("=") for option in options), yaml.safe_load(str(error).split("`from`:")[-1])["columns"]


@pytest.fixture
def gold(tmp_path):
    return written(tmp_path / "questions.jsonl", QUESTIONS)


@pytest.fixture
def run(scripted, gold):
    def run(path, dataset=None, **entry):
        datasets = [{"name": "port", "path": str(gold)} | (dataset or {})]
        done = scripted.run(datasets=datasets, systems=[{"name": "theirs", "from": str(path)} | entry], reader=None)
        return done.read("queries"), " ".join(done.record.notes)

    return run


def chat(text):
    return {"role": "assistant", "content": text}


ANSWER_SHAPES = {
    "batch of completions": lambda key, text, answer, _: {
        "id": f"batch_{key}",
        "custom_id": key,
        "response": {"status_code": 200, "body": {"model": "m", "choices": [{"index": 0, "message": chat(answer)}]}},
    },
    "batch of content blocks": lambda key, text, answer, _: {
        "custom_id": key,
        "result": {"type": "succeeded", "message": chat([{"type": "text", "text": answer}])},
    },
    "harness samples": lambda key, text, answer, _: {
        "doc_id": ord(key),
        "doc": {"question": text, "answer": ["August"]},
        "resps": [[f"Well, {answer}"]],
        "filtered_resps": [answer],
    },
    "conversation": lambda key, text, answer, _: {
        "uid": key,
        "messages": [{"role": "user", "content": text}, chat(answer)],
    },
    "dotted columns": lambda key, text, answer, _: {"inputs.query": text, "outputs.response": answer},
    "nested input": lambda key, text, answer, _: {"input": {"q": text}, "output": {"answer": answer}},
    "several samples": lambda key, text, answer, _: {"id": key, "predictions": [answer, "August"]},
    "spaces in names": lambda key, text, answer, _: {"Prompt": text, "LLM Reply": answer},
}


@pytest.mark.parametrize("shape", ANSWER_SHAPES.values(), ids=ANSWER_SHAPES)
def test_score_and_from_refuse_alike_and_their_mapping_works(run, gold, tmp_path, shape):
    path = written(tmp_path / "theirs.jsonl", outputs(shape))
    with pytest.raises(InputError, match="Its fields") as by_score:
        score_predictions(path, "squad", gold)
    with pytest.raises(InputError, match="Its fields") as by_job:
        run(path)
    options, columns = advised(by_score.value)
    assert (options, columns) == advised(by_job.value) and options == columns
    assert score_predictions(path, "squad", gold, options).em == 0.5
    assert run(path, columns=columns)[0]["em"].tolist() == [1, 0]


RANKING_SHAPES = {
    "hits": lambda key, text, _, ids: {"query": text, "hits": [{"docid": name, "score": 1.5} for name in ids]},
    "under a prediction's name": lambda key, text, _, ids: {"vars": {"query": text}, "response": {"docs": ids}},
    "numbered searches": lambda key, text, _, ids: {
        "id": key,
        "retrievals": {str(turn): {"docs": [{"id": name}]} for turn, name in enumerate(ids)},
    },
    "pairs": lambda key, text, _, ids: {"qid": key, "results": [[name, 2.5 - at] for at, name in enumerate(ids)]},
    "beside an unknown answer": lambda key, text, answer, ids: {"id": key, "retrieved_ids": ids, "reply": answer},
}


@pytest.mark.parametrize("shape", RANKING_SHAPES.values(), ids=RANKING_SHAPES)
def test_the_advised_mapping_finds_a_ranking(run, tmp_path, shape):
    path = written(tmp_path / "theirs.jsonl", outputs(shape))
    with pytest.raises(InputError, match="Its fields") as refusal:
        run(path)
    assert run(path, columns=advised(refusal.value)[1])[0]["mrr"].tolist() == [1, 0.5]


def test_passages_that_were_not_read_are_noted_with_their_mapping(run, tmp_path):
    records = outputs(lambda key, _, answer, ids: {"id": key, "pred": answer, "sources": [{"id": at} for at in ids]})
    rows, notes = run(path := written(tmp_path / "theirs.jsonl", records))
    assert rows["mrr"].isna().all() and "columns: {ranking: sources}" in notes
    assert run(path, columns={"ranking": "sources"})[0][["em", "mrr"]].values.tolist() == [[1, 1], [0, 0.5]]
    assert "not read" not in run(path, columns={"ranking": None})[1]


def hits_frame():
    rows = [
        {"qid": asked["id"], "Q0": "Q0", "docno": name, "rank": at + 1.0, "score": 2.5 - at, "tag": "t"}
        for asked, (_, ids) in zip(QUESTIONS, SAID, strict=True)
        for at, name in enumerate(ids)
    ]
    return pd.DataFrame(rows[::-1])


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize(("header", "index"), [(False, False), (True, False), (True, True)])
def test_a_trec_run_as_pandas_writes_it(run, tmp_path, separator, header, index):
    hits_frame().to_csv(tmp_path / "run", sep=separator, header=header, index=index)
    assert run(tmp_path / "run")[0]["mrr"].tolist() == [1, 0.5]


def test_a_table_with_a_row_for_each_passage_is_refused_until_it_is_mapped(run, gold, tmp_path):
    frame = hits_frame().drop(columns=["Q0", "tag"]).assign(generated_answer=["May", "", "", "forty tonnes"])
    frame.to_csv(path := tmp_path / "theirs.csv", index=False)
    with pytest.raises(InputError, match="several rows for one question"):
        score_predictions(path, "squad", gold)
    with pytest.raises(InputError, match="several rows for one question") as refusal:
        run(path)
    assert run(path, columns=advised(refusal.value)[1])[0][["em", "mrr"]].values.tolist() == [[1, 1], [0, 0.5]]


@pytest.mark.parametrize("key", ["id", "question"])
def test_a_file_that_is_its_own_data_set_may_not_repeat_a_question(run, tmp_path, key):
    records = [{"question": "Who?", key: "a", "answers": ["x"], "prediction": said} for said in "xyz"]
    path = written(tmp_path / "theirs.jsonl", records)
    with pytest.raises(InputError, match=r"2 row\(s\) too many"):
        score_predictions(path, "squad")
    with pytest.raises(InputError, match=r"2 row\(s\) too many"):
        run(path, {"path": str(path)})


@pytest.mark.parametrize(
    "name", ["truth", "true_answer", "Ideal Answer", "human_answer", "target", "label", "reference"]
)
def test_a_systems_answer_is_not_taken_for_the_gold_beside_it(run, tmp_path, name):
    records = [{"question": f"{gold}?", name: gold, "answer": "Orm"} for gold in ("Veyra", "Pellam", "Tavrin")]
    path = written(tmp_path / "theirs.jsonl", records)
    with pytest.raises(InputError, match=f"could be '{name}' or 'answer'"):
        run(path, {"path": str(path)}, columns={"prediction": "answer"})
    rows, _ = run(path, {"path": str(path), "columns": {"answers": name}}, columns={"prediction": "answer"})
    assert rows["em"].tolist() == [0, 0, 0]


def test_a_class_or_a_verdict_beside_the_answer_puts_it_in_no_doubt(tmp_path):
    records = [{"answer": gold, "prediction": "x", "label": "easy", "correct": gold == "x"} for gold in "xyzw"]
    assert score_predictions(written(tmp_path / "theirs.jsonl", records), "squad").em == 0.25


def test_one_column_is_never_both(run, tmp_path):
    path = written(tmp_path / "theirs.jsonl", [{"question": "Who?", "wanted": "Veyra", "answer": "Orm"}])
    for attempt in (
        lambda: run(path, {"path": str(path)}, columns={"prediction": "answer"}),
        lambda: score_predictions(path, "squad", path, {"prediction": "answer"}),
        lambda: score_predictions(path, "squad", None, {"prediction": "answer", "answers": "answer"}),
    ):
        with pytest.raises(InputError, match="both the system's answer and the gold"):
            attempt()


def test_score_without_gold_says_where_it_may_be(tmp_path):
    path = written(tmp_path / "theirs.jsonl", [{"question": "Who is it?", "response": "Orm", "label": ["Orm"]}])
    with pytest.raises(InputError, match="no gold answers") as refusal:
        score_predictions(path, "squad")
    assert score_predictions(path, "squad", None, advised(refusal.value)[0]).em == 1


@pytest.mark.parametrize("column", ["question", "asked"])
def test_row_numbers_are_not_trusted_against_the_texts(tmp_path, column):
    questions = [{"id": number, "question": f"Who is number {number}?", "answer": f"p{number}"} for number in range(20)]
    gold = written(tmp_path / "gold.jsonl", questions)
    records = [
        {"id": number, column: asked["question"], "prediction": asked["answer"]}
        for number, asked in enumerate(reversed(questions))
    ]
    assert score_predictions(written(tmp_path / "theirs.jsonl", records), "squad", gold).em == 1
    records[0][column] = "Who is the last?"
    path = written(tmp_path / "theirs.jsonl", records)
    with pytest.raises(InputError, match="disagree about 20 question"):
        score_predictions(path, "squad", gold)
    by_text = score_predictions(path, "squad", gold, {"id": ""})
    assert (by_text.em, by_text.missing, by_text.unmatched) == (0.95, 1, 1)


def test_a_question_may_stand_in_a_prompt_but_another_data_sets_is_refused(run, tmp_path):
    wrapped = outputs(lambda key, text, answer, _: {"id": key, "input": f"Q: {text.lower()} A:", "pred": answer})
    assert run(written(tmp_path / "theirs.jsonl", wrapped))[0]["em"].tolist() == [1, 0]
    path = written(tmp_path / "theirs.jsonl", [record | {"input": f"Who is {record['id']}?"} for record in wrapped])
    with pytest.raises(InputError, match="another data set"):
        run(path)
    assert run(path, columns={"question": None})[0]["em"].tolist() == [1, 0]


def test_ids_are_checked_against_prompts_under_any_name(gold, tmp_path):
    records = outputs(
        lambda key, text, answer, _: {"id": "ab".replace(key, ""), "prompt": f"Q: {text}", "pred": answer}
    )
    with pytest.raises(InputError, match="disagree about 2"):
        score_predictions(written(tmp_path / "theirs.jsonl", records), "squad", gold)


def test_records_under_their_ids_get_a_mapping_and_a_column_of_gold_is_not_advised(gold, tmp_path):
    path = written(tmp_path / "theirs.json", [{"a": {"out": "forty tonnes"}, "b": {"out": "May"}}])
    with pytest.raises(InputError, match="Its fields") as refusal:
        score_predictions(path, "squad", gold)
    assert score_predictions(path, "squad", gold, advised(refusal.value)[0]).em == 0.5
    path = written(path, [{"question": f"Who is {at}?", "answer": f"p{at}", "gpt": "Orm"} for at in range(12)])
    with pytest.raises(InputError, match="prediction=NAME"):
        score_predictions(path, "squad", path)


def test_a_request_that_failed_is_a_missing_answer(gold, tmp_path):
    records = [{"id": "a", "response": {"text": "forty tonnes"}}, {"id": "b", "response": None}]
    scores = score_predictions(
        written(tmp_path / "theirs.jsonl", records), "squad", gold, {"prediction": "response.text"}
    )
    assert (scores.em, scores.missing) == (0.5, 1)


def test_an_extraction_rule_applies_only_where_it_is_set(run, tmp_path):
    records = [
        {"id": "a", "response": "Final answer: forty tonnes"},
        {"id": "b", "response": "<think><a>May</a></think> August"},
    ]
    path = written(tmp_path / "theirs.jsonl", records)
    assert run(path)[0]["em"].tolist() == [0, 0]
    assert run(path, set={"prompt.extract": "<a>(.*)</a>"})[0]["em"].tolist() == [0, 1]
    assert run(path, set={"prompt.extract": "auto"})[0]["em"].tolist() == [1, 1]
    with pytest.raises(InputError, match=r"`rfg\.top_m` cannot change them"):
        run(path, set={"rfg.top_m": 2})


def test_a_relevance_level_counts_as_trec_evals_does(run, tmp_path):
    qrels = {"qrels": str(written(tmp_path / "qrels", ["a 0 d1 1", "a 0 d2 3", "a 0 d9 1"]))}
    path = written(tmp_path / "run", ["a Q0 d1 1 2.0 t", "a Q0 d2 2 1.0 t"])
    (plain, notes), (strict, _) = run(path, qrels), run(path, qrels | {"relevance_level": 2})
    assert plain.loc[0, ["recall_at_5", "mrr"]].tolist() == [2 / 3, 1] and "gold not in corpus" not in notes
    assert strict.loc[0, ["recall_at_5", "mrr"]].tolist() == [1, 0.5]
    assert strict.loc[0, "ndcg_at_10"] == plain.loc[0, "ndcg_at_10"] == pytest.approx(0.7003, abs=1e-4)


def test_distances_and_ids_of_another_kind_are_noted(run, tmp_path):
    distances = written(tmp_path / "distances", ["a Q0 d1 1 0.1 t", "a Q0 d2 2 0.2 t"])
    rows, notes = run(distances)
    assert rows.loc[0, "mrr"] == 0.5 and "do not fall with its ranks" in notes and "no passage" not in notes
    rows, notes = run(distances, columns={"score": None})
    assert rows.loc[0, "mrr"] == 1 and "do not fall" not in notes
    assert "as 'd1_2', and the judgments as 'd1'" in run(written(tmp_path / "chunks", ["a Q0 d1_2 1 1 t"]))[1]
