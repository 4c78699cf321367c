"""The questions of a data set by variant: its own, and unanswerable copies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sigmavortex.datasets.loading import Dataset
from sigmavortex.errors import InputError
from sigmavortex.records import Question


def by_variant(
    dataset: Dataset, wanted: Sequence[str], others: Mapping[str, Sequence[Question]]
) -> dict[str, list[Question]]:
    """`others` holds, by the name of their source, the questions that are foreign here."""
    asked = [question for question in dataset.questions if question.answerable]
    by_name = {"original": asked}
    if "gold_removed" in wanted:
        by_name["gold_removed"] = gold_removed(asked)
        if not by_name["gold_removed"]:
            raise InputError(f"Data set {dataset.name!r} has no gold passages, so it has no `gold_removed` variant.")
    if "foreign" in wanted:
        by_name["foreign"] = foreign(dataset.questions, others)
        if not by_name["foreign"]:
            raise InputError(
                f"No question is foreign to data set {dataset.name!r}. Add another, or `foreign: {{path: FILE}}`."
            )
    by_name["unanswerable"] = [question for question in dataset.questions if not question.answerable]
    return {variant: questions for variant, questions in by_name.items() if questions}


def gold_removed(questions: Sequence[Question]) -> list[Question]:
    return [
        replace(question, hidden_ids=(*question.hidden_ids, *question.gold_ids))
        for question in questions
        if question.gold_ids
    ]


def foreign(hosts: Sequence[Question], others: Mapping[str, Sequence[Question]]) -> list[Question]:
    """Their gold is hidden, should this corpus hold it. Where hosts have paragraphs of their own, each borrows some."""
    native = {question.text for question in hosts}
    outsiders = [
        (source, question) for source, asked in others.items() for question in asked if question.text not in native
    ]
    return [
        replace(
            outsider,
            id=f"{source}:{outsider.id}",
            gold_ids=(),
            gold_titles=(),
            hidden_ids=outsider.gold_ids,
            own_ids=hosts[place % len(hosts)].own_ids,
        )
        for place, (source, outsider) in enumerate(outsiders)
    ]
