"""Scores a file of predicted answers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

from sigmavortex.datasets.aliases import alias_caveat
from sigmavortex.datasets.answers import answer_key, answers_in
from sigmavortex.datasets.examples import Example, question_text
from sigmavortex.datasets.fields import FIELDS, QUESTION_FIELDS, ColumnUse, Record, blame, has_column
from sigmavortex.datasets.files import columns_for, read_file
from sigmavortex.datasets.layouts import examples_of
from sigmavortex.datasets.limits import check_question_count
from sigmavortex.datasets.question_files import distinct_ids, read_question_file, resolve_choices, scorer_for
from sigmavortex.datasets.rankings import Ranking, is_trec_run
from sigmavortex.datasets.scorers import SCORERS, score_answer
from sigmavortex.datasets.spec import DatasetSpec, locate
from sigmavortex.datasets.values import as_flag, as_text
from sigmavortex.errors import InputError, unknown

_MAPPABLE = ("prediction", *QUESTION_FIELDS)
# The scorers under which an unanswerable question counts, and its right answer is the empty one.
_SCORING_UNANSWERABLE = ("squad", "general", "characters")


class Prediction(NamedTuple):
    id: str
    # One text, or two for a boolean: `yes` and `true`.
    spellings: tuple[str, ...]
    question: str = ""
    answerable: bool | None = None
    # The question as the prediction file gives it, with any gold answers.
    example: Example | None = None

    def text_for(self, scorer: str, example: Example) -> str:
        """The spelling that scores best. A choice may be predicted by its letter or its position."""
        choices = example.choices.by_key if example.choices else {}
        texts = [text if text in choices.values() else choices.get(text.upper(), text) for text in self.spellings]
        scorer = scorer if scorer in SCORERS else "general"  # a user's own is called only when the rows are scored
        return max(texts, key=lambda text: score_answer(scorer, text, example.answers))

    def score(self, scorer: str, example: Example) -> tuple[float, float]:
        return score_answer(scorer, self.text_for(scorer, example), example.answers)


Output = TypeVar("Output", Prediction, Ranking)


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
    # The commit of the gold answers, where they came from the hub.
    revision: str | None = None
    # Why these scores are not the official ones.
    caveat: str | None = None


def score_predictions(
    path: Path, dataset: str, gold: Path | None = None, columns: Mapping[str, str] | None = None
) -> Scores:
    """Gold answers come from `gold`, else from the predictions themselves, else from the data set's card.

    `columns` maps fields to columns. With `gold` it describes that file, apart from `prediction`.
    """
    columns = dict(columns or {})
    if dataset not in SCORERS and not gold:
        raise unknown("data set", dataset, SCORERS)
    if misspelt := [field for field in columns if field not in _MAPPABLE]:
        raise unknown("field", misspelt[0], _MAPPABLE)
    predictions = read_predictions(locate(path, Path.cwd()), columns, with_gold=not gold)
    if any(prediction.example and prediction.example.answers for prediction in predictions):
        return _against_own_gold(predictions, dataset, source=str(path))
    scorer = dataset if dataset in SCORERS else None
    gold_columns = {field: column for field, column in columns.items() if gold and field != "prediction"}
    spec = DatasetSpec(name=scorer or "gold", path=gold, scorer=scorer, columns=gold_columns).resolved(Path.cwd())
    file = read_question_file(spec)
    scores = _against(file.examples, predictions, _by_script(file.scorer, file.examples), str(spec.path or spec.hub))
    return replace(scores, caveat=" ".join(file.caveats) or None, revision=file.revision)


def _by_script(scorer: str, examples: list[Example]) -> str:
    """The two scorers that are used for any data give way in a script without spaces. The others never do."""
    return scorer_for(examples, scorer) if scorer in ("squad", "general") else scorer


def _is_scored(example: Example, scorer: str) -> bool:
    return bool(example.answers) or (scorer in _SCORING_UNANSWERABLE and not example.answerable)


def _against_own_gold(predictions: list[Prediction], dataset: str, source: str) -> Scores:
    paired = [(prediction, prediction.example) for prediction in predictions if prediction.example]
    examples = [example for _, example in paired]
    resolve_choices(examples)
    scorer = _by_script(dataset, examples)
    pairs = [prediction.score(scorer, example) for prediction, example in paired if _is_scored(example, scorer)]
    caveat = alias_caveat(examples, None) if scorer == "2wiki" else None
    return Scores(*_means(pairs), scorer=scorer, gold=source, unscored=len(predictions) - len(pairs), caveat=caveat)


def _against(examples: list[Example], predictions: list[Prediction], scorer: str, source: str) -> Scores:
    matched = match_to_questions(examples, predictions)
    if not matched:
        raise InputError(f"No prediction has the id or the text of a question in {source}. Name the right --gold file.")
    scores = {
        example.id: matched[example.id].score(scorer, example) if example.id in matched else (0.0, 0.0)
        for example in examples
        if _is_scored(example, scorer)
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


def match_to_questions(examples: list[Example], predictions: list[Output]) -> dict[str, Output]:
    """By id, or by question text where that matches more. Repeats pair up in the order of the two files."""
    by_id = dict(zip(distinct_ids(prediction.id for prediction in predictions), predictions, strict=True))
    by_text = dict(zip(distinct_ids(prediction.question for prediction in predictions), predictions, strict=True))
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
        if all(judged.get(twin.id) == twin.answerable for twin in pair)
        else 0.0
        for pair in twins.values()
    )


def holds_predictions(path: Path, columns: Mapping[str, str]) -> bool:
    """Whether a file of rankings has answers too."""
    if "prediction" in columns or is_trec_run(path):
        return "prediction" in columns
    with closing(read_file(path, FIELDS["prediction"])) as records:
        return any(_prediction_key(Record(source)) for _, source in islice(records, 1))


def read_predictions(path: Path, columns: dict[str, str], with_gold: bool) -> list[Prediction]:
    predictions: list[Prediction] = []
    column_use = ColumnUse()
    required = {field: column for field, column in columns.items() if with_gold or field == "prediction"}
    for place, source in read_file(path, columns_for("prediction", required)):
        # The two files may name their ids and questions alike.
        shared = {field: columns[field] for field in ("id", "question") if field in columns}
        mapping = {field: column for field, column in shared.items() if has_column(source, [column])} | required
        with blame(place):
            record = Record(source, mapping)
            predictions += _predictions_of(source, record, with_gold)
        column_use.add(record)
        check_question_count(len(predictions), place)
    if not predictions:
        raise InputError(f"{path} holds no predictions.")
    column_use.check_mapping(path, required)
    return predictions


def _predictions_of(source: dict[str, Any], record: Record, with_gold: bool) -> Iterator[Prediction]:
    if key := _prediction_key(record):
        verdict = record.get("predicted_answerable")
        yield Prediction(
            id=as_text(record.pick("id")),
            spellings=_spellings(record[key]),
            question=question_text(record.pick("question")),
            answerable=None if verdict is None else as_flag(verdict),
            example=examples_of(record)[0] if with_gold else None,
        )
    elif any(name in record for name in FIELDS["id"] + FIELDS["question"]):
        raise ValueError(f"it has no `prediction` field. {record.listing()} Name yours with `--column prediction=NAME`")
    else:
        # By id: HotpotQA's and 2Wiki's answers are under `answer`, and SQuAD's are the whole object.
        answers = source["answer"] if isinstance(source.get("answer"), dict) else source
        yield from (Prediction(name, _spellings(answer)) for name, answer in answers.items())


def _prediction_key(record: Record) -> str | None:
    if not record.key_of("prediction"):
        record.lift("output")  # FlashRAG keeps `pred` there
    if "prediction" in record.mapped:
        return "prediction"
    # A blank prediction is an abstention, so the first of these columns counts even where it is blank.
    if key := next((key for key in FIELDS["prediction"] if key in record), None):
        return key
    # In RAGAS's first layout, `answer` is the prediction and another column is the gold.
    has_other_gold = "answers" in record.mapped or answer_key(record) not in ("answer", "answers", None)
    return "answer" if "answer" in record and has_other_gold else None


def _spellings(value: Any) -> tuple[str, ...]:
    if isinstance(value, list) and len(value) <= 1:
        value = next(iter(value), None)
    return answers_in(value) if isinstance(value, bool) else (as_text(value),)
