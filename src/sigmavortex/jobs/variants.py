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
    own = [question for question in dataset.questions if question.answerable]
    found = {"original": own}
    if "gold_removed" in wanted:
        found["gold_removed"] = gold_removed(own)
        if not found["gold_removed"]:
            raise InputError(f"Data set {dataset.name!r} has no gold passages, so it has no `gold_removed` variant.")
    if "foreign" in wanted:
        found["foreign"] = foreign(dataset.questions, others)
        if not found["foreign"]:
            raise InputError(
                f"No question is foreign to data set {dataset.name!r}. Add another, or `foreign: {{path: FILE}}`."
            )
    found["unanswerable"] = [question for question in dataset.questions if not question.answerable]
    return {variant: questions for variant, questions in found.items() if questions}


def gold_removed(questions: Sequence[Question]) -> list[Question]:
    return [replace(each, hidden_ids=(*each.hidden_ids, *each.gold_ids)) for each in questions if each.gold_ids]


def foreign(hosts: Sequence[Question], others: Mapping[str, Sequence[Question]]) -> list[Question]:
    """Their own gold is hidden, should this corpus hold it. Where questions have their own paragraphs, they borrow."""
    native = {question.text for question in hosts}
    guests = [(source, each) for source, own in others.items() for each in own if each.text not in native]
    return [
        replace(
            guest,
            id=f"{source}:{guest.id}",
            gold_ids=(),
            gold_titles=(),
            hidden_ids=guest.gold_ids,
            own_ids=hosts[place % len(hosts)].own_ids,
        )
        for place, (source, guest) in enumerate(guests)
    ]
