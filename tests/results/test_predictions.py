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
        ([{"id": "z", "prediction": "x"}], "No prediction has the id"),
        ([{"id": "a", "answer": "x"}], "no `prediction` field"),
        ([], "holds no predictions"),
    ],
)
def test_predictions_that_cannot_be_scored_name_the_cause(files, predictions, cause):
    with pytest.raises(InputError, match=cause):
        score_predictions(dataset="nq", **files(predictions, [{"id": "a", "question": "Q?", "answer": "x"}]))
