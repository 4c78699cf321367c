"""Scores a file of predicted answers."""

import filecmp
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from sigmavortex.datasets.cards import built_in_cards
from sigmavortex.datasets.containers.files import first_records
from sigmavortex.datasets.fields import FIELDS, QUESTION_FIELDS
from sigmavortex.datasets.outputs.matching import check_own_gold, match_to_questions
from sigmavortex.datasets.outputs.reading import OutputFile, Prediction
from sigmavortex.datasets.questions.aliases import alias_caveat
from sigmavortex.datasets.questions.examples import Example
from sigmavortex.datasets.questions.question_files import read_question_file, resolve_choices, scorer_for
from sigmavortex.datasets.scorers import SCORERS, score_answer
from sigmavortex.datasets.spec import DatasetSpec, locate
from sigmavortex.errors import InputError, unknown

_MAPPABLE = ("prediction", *QUESTION_FIELDS)
# The scorers under which an unanswerable question counts, and its right answer is the empty one.
_SCORING_UNANSWERABLE = ("squad", "general", "characters")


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

    `columns` maps fields to columns, and an empty one leaves its field unread. With `gold`, `prediction` describes the
    predictions, `id` and `question` whichever file has them, and the other fields the gold file.
    """
    mapping = {field: column or None for field, column in (columns or {}).items()}
    if dataset not in SCORERS and not gold:
        raise unknown("data set", dataset, SCORERS)
    if misspelt := [field for field in mapping if field not in _MAPPABLE]:
        raise unknown("field", misspelt[0], _MAPPABLE)
    path = locate(path, Path.cwd())
    gold_columns: dict[str, str] = {}
    if gold:
        gold = locate(gold, Path.cwd())
        mapping, gold_columns = _shared_out(mapping, path, gold)
    else:
        own = OutputFile(path, mapping, with_gold=True)
        predictions = own.read()
        if any(prediction.example and prediction.example.answers for prediction in predictions):
            return _against_own_gold(own, predictions, dataset)
        if dataset not in built_in_cards():
            raise own.refusal(f"{path} has no gold answers under a known name. Map `answers`, or name a --gold file.")
    scorer = dataset if dataset in SCORERS else None
    spec = DatasetSpec(name=scorer or "gold", path=gold, scorer=scorer, columns=gold_columns).resolved(Path.cwd())
    questions, file, source = read_question_file(spec), OutputFile(path, mapping), str(spec.path or spec.hub)
    predictions = file.read(questions.examples)
    if spec.path and spec.path.is_file() and filecmp.cmp(path, spec.path, shallow=False):
        check_own_gold(file, predictions, questions.examples)
    matched = match_to_questions(file, predictions, questions.examples, source)
    scorer = _by_script(questions.scorer, questions.examples)
    return replace(
        _against([(matched.get(example.id), example) for example in questions.examples], scorer, source),
        unmatched=len(predictions) - len(matched),
        group_answer_sufficiency_f1=_sufficiency_f1(questions.examples, matched, scorer),
        revision=questions.revision,
        caveat=" ".join(questions.caveats) or None,
    )


def _shared_out(mapping: dict[str, str | None], path: Path, gold: Path) -> tuple[dict[str, str | None], dict[str, str]]:
    """The columns of the predictions, and those of the gold file."""

    def has(file: Path, column: str) -> bool:
        wanted = (*FIELDS["question"], *FIELDS["prediction"], column)
        return file.is_file() and any(record.at(column) is not None for record in first_records(file, 1, wanted))

    own: dict[str, str | None] = {}
    of_gold: dict[str, str] = {}
    for field, column in mapping.items():
        is_shared = field in ("id", "question")
        if column and field != "prediction" and (not is_shared or has(gold, column) or not gold.is_file()):
            of_gold[field] = column
        if not column or field not in of_gold or (is_shared and has(path, column)):
            own[field] = column
    return own, of_gold


def _by_script(scorer: str, examples: list[Example]) -> str:
    """The two scorers that are used for any data give way in a script without spaces. The others never do."""
    return scorer_for(examples, scorer) if scorer in ("squad", "general") else scorer


def _is_scored(example: Example, scorer: str) -> bool:
    return bool(example.answers) or (scorer in _SCORING_UNANSWERABLE and not example.answerable)


def _score(prediction: Prediction | None, scorer: str, example: Example) -> tuple[float, float]:
    if prediction is None or not prediction.spellings:
        return 0.0, 0.0
    return score_answer(scorer, prediction.text_for(scorer, example), example.answers)


def _against_own_gold(file: OutputFile, predictions: list[Prediction], dataset: str) -> Scores:
    paired = [(prediction, prediction.example) for prediction in predictions if prediction.example]
    examples = [example for _, example in paired]
    check_own_gold(file, predictions, examples)
    resolve_choices(examples)
    scorer = _by_script(dataset, examples)
    scores = _against(paired, scorer, str(file.path))
    caveat = alias_caveat(examples, None) if scorer == "2wiki" else None
    return replace(scores, unscored=len(predictions) - scores.n, caveat=caveat)


def _against(paired: Sequence[tuple[Prediction | None, Example]], scorer: str, source: str) -> Scores:
    scored = [(prediction, example) for prediction, example in paired if _is_scored(example, scorer)]
    if not scored:
        raise InputError(f"{source} has no answers to score against.")
    em, f1 = map(fmean, zip(*(_score(prediction, scorer, example) for prediction, example in scored), strict=True))
    missing = sum(not (prediction and prediction.spellings) for prediction, _ in scored)
    return Scores(len(scored), em, f1, scorer, source, missing, unscored=len(paired) - len(scored))


def _sufficiency_f1(examples: list[Example], matched: dict[str, Prediction], scorer: str) -> float | None:
    twins = defaultdict(list)
    for example in examples:
        twins[example.id.removesuffix("#2")].append(example)
    if not all(sorted(twin.answerable for twin in pair) == [False, True] for pair in twins.values()):
        return None
    judged = {name: prediction.answerable for name, prediction in matched.items()}
    if all(verdict is None for verdict in judged.values()):
        return None
    return fmean(
        sum(_score(matched[twin.id], scorer, twin)[1] for twin in pair if twin.answerable and twin.answers)
        if all(judged.get(twin.id) == twin.answerable for twin in pair)
        else 0.0
        for pair in twins.values()
    )
