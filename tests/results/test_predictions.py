import json

import pytest

from sigmavortex.errors import InputError
from sigmavortex.results.predictions import score_predictions


@pytest.fixture
def files(tmp_path):
    def files(predictions, gold):
        for name, records in [("predictions", predictions), ("gold", gold)]:
            (tmp_path / name).write_text("\n".join(map(json.dumps, records)))
        return {"path": tmp_path / "predictions", "gold": tmp_path / "gold"}

    return files


@pytest.mark.parametrize(("name", "matches"), [("NQ_DPR.jsonl", 1477), ("NQ_FiD.jsonl", 1678)])
def test_real_nq_predictions(real_data, name, matches):
    scores = score_predictions(real_data / "predictions" / name, "nq")
    assert (scores.n, scores.em) == (3610, pytest.approx(matches / 3610))


@pytest.mark.parametrize("dataset", ["hotpotqa", "2wiki"])
def test_a_missing_prediction_scores_zero_and_stays_in_the_denominator(files, dataset):
    answers = {"A": "yes", "B": "Lake Veyra", "C": "Pellam", "D": "The The"}
    gold = [{"_id": name, "question": f"{name}?", "answer": answer} for name, answer in answers.items()]
    predictions = {"answer": {"A": "yes it is", "B": "Veyra", "C": "pellam", "Z": "x"}, "sp": {}}
    scores = score_predictions(dataset=dataset, **files([predictions], gold))
    assert (scores.n, scores.em, scores.missing, scores.unmatched) == (4, 0.25, 1, 1)
    assert scores.f1 == pytest.approx((2 / 3 + 1) / 4)


def test_musique_full_scores_answerable_rows_and_pairs(files):
    rows = [("a", True, True), ("a", False, False), ("b", False, True), ("b", True, True)]
    gold = [{"id": name, "question": f"{name}?", "answer": "x", "answerable": truth} for name, truth, _ in rows]
    predictions = [
        {"id": name, "predicted_answer": "x" * truth, "predicted_answerable": said} for name, truth, said in rows
    ]
    scores = score_predictions(dataset="musique", **files(predictions, gold))
    assert (scores.n, scores.em, scores.unscored, scores.group_answer_sufficiency_f1) == (2, 1, 2, 0.5)


def test_nq_predictions_match_by_question_in_any_order(files):
    gold = [{"question": text, "answer": [text * 2]} for text in "xy"]
    predictions = [{"question": text, "prediction": text * 2} for text in "yx"]
    assert score_predictions(dataset="nq", **files(predictions, gold)).em == 1


def test_squad_rewards_an_empty_answer_to_an_unanswerable_question(files):
    gold = [{"id": name, "question": "Q?", "answers": {"text": []}} for name in "ab"]
    assert score_predictions(dataset="squad", **files([{"a": "", "b": "x"}], gold)).em == 0.5


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        ([{"id": "z", "prediction": "x"}], "neither the id nor the text"),
        ([{"id": "a", "answer": "x"}], "no `prediction` field"),
        ([], "holds no predictions"),
    ],
)
def test_predictions_that_cannot_be_scored_name_the_cause(files, predictions, cause):
    with pytest.raises(InputError, match=cause):
        score_predictions(dataset="nq", **files(predictions, [{"id": "a", "question": "Q?", "answer": "x"}]))


@pytest.mark.parametrize(
    "record",
    [
        {"prediction": "Veyra", "answers": {"text": ["Veyra"], "answer_start": [3]}},
        {"prediction": "Veyra", "answer": {"value": "Lake Veyra", "aliases": ["Veyra"]}},
        {"prediction": "Veyra", "golden_answers": [1], "choices": ["Orm", "Veyra"]},
        {"prediction": "B", "answer": "B", "choices": ["Orm", "Veyra"]},
        {"prediction": "Yes.", "answer": True},
        {"prediction": False, "answer": "no"},
        {"prediction": 1931, "answer": 1931},
        {"prediction": "Veyra", "answer": "Orm", "ground_truth": "Veyra"},
        {"question": "Q?", "answer": "Veyra", "contexts": ["So."], "ground_truth": "Veyra"},
        {"user_input": "Q?", "response": "Veyra", "reference": "Veyra"},
        {"input": "Q?", "actual_output": "Veyra", "expected_output": "Veyra"},
        {"id": "a", "golden_answers": ["Veyra"], "output": {"pred": "Veyra"}},
        {"results": [{"query": "Q?", "response": "Veyra", "gt_answer": "Veyra"}]},
        {"prediction": ["Veyra", "Orm"], "answer": ["Veyra", "Orm"]},
    ],
    ids=str,
)
def test_gold_beside_a_prediction_is_read_as_in_a_question_file(files, record):
    assert score_predictions(files([record], [])["path"], "squad").em == 1


def test_the_general_scorer_gives_way_to_characters_and_an_official_one_does_not(files):
    paths = files([{"a": "在维拉湖边"}], [{"id": "a", "question": "河流入哪里？", "answer": "维拉湖"}])
    general, official = (score_predictions(dataset=name, **paths) for name in ("squad", "nq"))
    assert (general.scorer, general.f1, official.scorer, official.f1) == ("characters", 0.75, "nq", 0)


def test_a_mapping_describes_the_gold_file_and_the_prediction(files):
    paths = files([{"key": "a", "out": {"text": "x"}}], [{"key": "a", "question": "Q?", "label": "x"}])
    columns = {"id": "key", "prediction": "out.text", "answers": "label"}
    assert score_predictions(dataset="nq", columns=columns, **paths).em == 1
    with pytest.raises(InputError, match=r"no column 'out\.txt'"):
        score_predictions(dataset="nq", columns=columns | {"prediction": "out.txt"}, **paths)


def test_2wiki_without_aliases_is_marked(files):
    paths = files([{"a": "x"}], [{"id": "a", "question": "Q?", "answer": "x"}])
    assert "id_aliases.json" in score_predictions(dataset="2wiki", **paths).caveat
