"""Matching the outputs of systems that were run elsewhere to a data set's questions.

Their passages make a small corpus of their own, so each keeps its rank even if the data set's corpus lacks it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sigmavortex.datasets.corpus import Corpus
from sigmavortex.datasets.examples import Example
from sigmavortex.datasets.loading import Dataset
from sigmavortex.datasets.question_files import read_question_file
from sigmavortex.datasets.ranked_passages import RankedPassages
from sigmavortex.datasets.rankings import Ranking, read_rankings, spellings_of
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.pipeline.outside import Output
from sigmavortex.records import Passage, Question
from sigmavortex.results.predictions import Prediction, match_to_questions, read_predictions
from sigmavortex.settings.outside import NOT_IN_FILE, Outside

# An index needs a passage, also where nothing is ever looked up in it.
NO_CORPUS = Corpus([Passage.of("", "This data set has no corpus.")])


class Source(NamedTuple):
    outside: Outside
    path: Path
    columns: Mapping[str, str]
    # Whether any model is to see the texts of its passages.
    is_read: bool


@dataclass(frozen=True)
class OutsideOutputs:
    # The data set over the ranked passages, with gold that knows them.
    dataset: Dataset
    # By the source's digest, and then by question id.
    outputs: dict[str, dict[str, Output]]
    notes: list[str]


def match_outputs(spec: DatasetSpec, dataset: Dataset, sources: Mapping[str, Source]) -> OutsideOutputs:
    """`sources` is by system. A file is matched to the whole question file, of which the job may take a sample."""
    examples, notes = read_question_file(spec).examples, []
    rankings: dict[str, dict[str, Ranking]] = {}
    answers: dict[str, dict[str, Prediction]] = {}
    for system, (outside, path, columns, _) in sources.items():
        if outside.takes_rankings:
            ranked = _rankings(path, columns, examples)
            rankings[outside.digest] = match_to_questions(examples, ranked)
            listed, matched = len(ranked), set(rankings[outside.digest])
        if outside.takes_answers:
            mapping = {field: column for field, column in columns.items() if field != "ranking"}
            predictions = read_predictions(path, mapping, with_gold=False)
            answers[outside.digest] = match_to_questions(examples, predictions)
            listed, matched = len(predictions), set(answers[outside.digest])
        notes += _gaps(dataset, system, path, listed, matched)

    asked = [
        (question, by_id[question.id])
        for by_id in rankings.values()
        for question in dataset.questions
        if question.id in by_id
    ]
    passages = RankedPassages(dataset, [(question, ranking.passages) for question, ranking in asked])
    if passages.lacks_texts and any(source.is_read for source in sources.values()):
        raise InputError(
            f"Data set {dataset.name!r} has no corpus, and the rankings hold only ids, so no stage or reader can use "
            "them. Give it its `corpus`, or set reader=null to score the rankings alone."
        )
    notes += [f"{dataset.name}: {note}" for note in passages.notes()]
    by_id = {example.id: example for example in examples}
    outputs: dict[str, dict[str, Output]] = {source.outside.digest: {} for source in sources.values()}
    for digest, by_question in outputs.items():
        for question in dataset.questions:
            ranking = rankings.get(digest, {}).get(question.id)
            output = Output(passages.ids_of(question, ranking.passages) if ranking else ())
            if digest in answers:
                output = _with_answer(output, answers[digest].get(question.id), by_id[question.id], dataset.scorer)
            by_question[question.id] = output
    questions: list[Question] = list(map(passages.with_their_gold, dataset.questions))
    over_ranked = replace(
        dataset, corpus=passages.corpus() or NO_CORPUS, questions=questions, per_question=False, notes={}
    )
    return OutsideOutputs(over_ranked, outputs, notes)


def _gaps(dataset: Dataset, system: str, path: Path, listed: int, matched: set[str]) -> list[str]:
    """The file lists so many questions, of which these were matched."""
    missing = sum(question.id not in matched for question in dataset.questions)
    if missing == len(dataset.questions):
        raise InputError(f"{path} has neither the id nor the text of any question of data set {dataset.name!r}.")
    gaps = {
        f"lacks {missing:,} of the {len(dataset.questions):,} questions, which score 0": missing,
        f"has {listed - len(matched):,} question(s) that the data set lacks": listed - len(matched),
    }
    return [f"{dataset.name}: the file of {system} {gap}." for gap, count in gaps.items() if count]


def _rankings(path: Path, columns: Mapping[str, str], examples: list[Example]) -> list[Ranking]:
    known = {example.id for example in examples}
    return [
        ranking._replace(id=next(filter(known.__contains__, spellings_of(ranking.id)), ranking.id))
        for ranking in read_rankings(path, columns)
    ]


def _with_answer(output: Output, prediction: Prediction | None, example: Example, scorer: str) -> Output:
    if prediction is None:
        # No answer is the right one to an unanswerable question, and a gap in the file must not earn that.
        return output if example.answerable else output._replace(failure=NOT_IN_FILE)
    if prediction.answerable is False and not example.answerable:
        return output._replace(answer="")
    return output._replace(answer=prediction.text_for(scorer, example))
