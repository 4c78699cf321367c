"""Scores a file of predicted answers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from sigmavortex.datasets.examples import distinct_ids, read_question_file
from sigmavortex.datasets.fields import FIELDS, Record, as_flag, as_text, as_texts, blame, keyed, pick
from sigmavortex.datasets.files import read_file
from sigmavortex.datasets.layouts import Example
from sigmavortex.datasets.scorers import SCORERS, score_answer
from sigmavortex.datasets.spec import DatasetSpec, locate
from sigmavortex.errors import InputError, unknown

_PREDICTION_KEYS = ("prediction", "predicted_answer", "pred")


class Prediction(NamedTuple):
    id: str
    answer: str
    question: str = ""
    golds: tuple[str, ...] = ()
    answerable: bool | None = None


@dataclass(frozen=True)
class Scores:
    n: int
    em: float
    f1: float
    scorer: str
    gold: str
    # Questions without a prediction. They score zero and stay in n.
    missing: int = 0
    # Predictions for questions that the gold file lacks.
    unmatched: int = 0
    # Questions that have no gold answer, or that the official scorer leaves out as unanswerable.
    unscored: int = 0
    # MuSiQue-Full: a pair earns its answerable question's F1 only if both answerability predictions are right.
    group_answer_sufficiency_f1: float | None = None


def score_predictions(path: Path, dataset: str, gold: Path | None = None) -> Scores:
    """Gold answers come from `gold`, else from the predictions themselves, else from the data set's card."""
    if dataset not in SCORERS and not gold:
        raise unknown("data set", dataset, SCORERS)
    predictions = _read_predictions(locate(path, Path.cwd()))
    if not gold and any(prediction.golds for prediction in predictions):
        pairs = [score_answer(dataset, found.answer, found.golds) for found in predictions if found.golds]
        return Scores(*_means(pairs), scorer=dataset, gold=str(path), unscored=len(predictions) - len(pairs))
    scorer = dataset if dataset in SCORERS else None
    spec = DatasetSpec(name=scorer or "gold", path=gold, scorer=scorer).resolved(Path.cwd())
    file = read_question_file(spec)
    return _against(file.examples, predictions, file.scorer, source=str(spec.path or spec.hub))


def _against(examples: list[Example], predictions: list[Prediction], scorer: str, source: str) -> Scores:
    matched = _match(examples, predictions)
    if not matched:
        raise InputError(f"No prediction has the id or the text of a question in {source}. Name the right --gold file.")
    scores = {
        example.id: score_answer(scorer, matched[example.id].answer, example.answers)
        if example.id in matched
        else (0.0, 0.0)
        for example in examples
        if example.answers or (scorer == "squad" and not example.answerable)
    }
    if not scores:
        raise InputError(f"{source} has no answers to score against.")
    return Scores(
        *_means(list(scores.values())),
        scorer=scorer,
        gold=source,
        missing=len(scores.keys() - matched.keys()),
        unmatched=len(predictions) - len(matched),
        unscored=len(examples) - len(scores),
        group_answer_sufficiency_f1=_sufficiency_f1(examples, matched, scores),
    )


def _means(pairs: list[tuple[float, float]]) -> tuple[int, float, float]:
    return len(pairs), fmean(em for em, _ in pairs), fmean(f1 for _, f1 in pairs)


def _match(examples: list[Example], predictions: list[Prediction]) -> dict[str, Prediction]:
    """By id, or by question text where that matches more. Repeats pair up in the order of the two files."""
    by_id = dict(zip(distinct_ids(found.id for found in predictions), predictions, strict=True))
    by_text = dict(zip(distinct_ids(found.question for found in predictions), predictions, strict=True))
    texts = distinct_ids(example.text for example in examples)
    return max(
        {example.id: by_text[text] for example, text in zip(examples, texts, strict=True) if text in by_text},
        {example.id: by_id[example.id] for example in examples if example.id in by_id},
        key=len,
    )


def _sufficiency_f1(
    examples: list[Example], matched: dict[str, Prediction], scores: dict[str, tuple[float, float]]
) -> float | None:
    twins = defaultdict(list)
    for example in examples:
        twins[example.id.removesuffix("#2")].append(example)
    if not all(sorted(twin.answerable for twin in pair) == [False, True] for pair in twins.values()):
        return None
    judged = {name: prediction.answerable for name, prediction in matched.items()}
    if all(verdict is None for verdict in judged.values()):
        return None
    return fmean(
        sum(scores.get(twin.id, (0, 0))[1] for twin in pair if twin.answerable)
        * all(judged.get(twin.id) == twin.answerable for twin in pair)
        for pair in twins.values()
    )


def _read_predictions(path: Path) -> list[Prediction]:
    predictions: list[Prediction] = []
    for place, record in read_file(path):
        with blame(place):
            predictions += _predictions_of(record, keyed(record, {}))
    if not predictions:
        raise InputError(f"{path} holds no predictions.")
    return predictions


def _predictions_of(record: dict[str, Any], fields: Record) -> Iterator[Prediction]:
    key = next((key for key in _PREDICTION_KEYS if key in fields), None)
    if key:
        verdict = fields.get("predicted_answerable")
        yield Prediction(
            id=as_text(pick(fields, "id")),
            answer=as_text(fields[key]),
            question=as_text(pick(fields, "question")),
            golds=as_texts(pick(fields, "answers")),
            answerable=None if verdict is None else as_flag(verdict),
        )
    elif isinstance(record.get("answer"), dict):  # HotpotQA and 2Wiki
        yield from (Prediction(name, as_text(answer)) for name, answer in record["answer"].items())
    elif any(name in fields for name in FIELDS["id"] + FIELDS["question"]):
        raise ValueError("it has no `prediction` field")
    else:  # SQuAD
        yield from (Prediction(name, as_text(answer)) for name, answer in record.items())
