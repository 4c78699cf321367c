"""Answers whose support is known, for fitting the judge and for measuring it."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sigmavortex.cache.folders import cache_location
from sigmavortex.executors.in_process import InProcess
from sigmavortex.models import resolving
from sigmavortex.records import Passage
from sigmavortex.settings.models import NliSpec
from sigmavortex.stages.support.statements import is_yes_or_no


class Case(NamedTuple):
    dataset: str
    kind: str
    question: str
    answer: str
    passages: list[Passage]


def passages_of(run: Path) -> dict[str, Passage]:
    table = pd.read_parquet(run / "passages")
    return {row[0]: Passage(*row) for row in table[["passage_id", "title", "text"]].itertuples(index=False)}


def gold_cases(run: Path, per_dataset: int) -> Iterator[Case]:
    """From a run of `naive`: the `gold` answer over its gold passages, the answer of an `other` question over the same,
    and the gold answer with the gold `removed`, over the five best other passages.
    """
    passages = passages_of(run)
    for dataset, rows in pd.read_parquet(run / "queries").query("system == 'naive'").groupby("dataset"):
        answers = [gold[0] for gold in rows["gold_answers"]]
        for number, row in enumerate(rows.head(per_dataset).itertuples()):
            gold, others = ([passages[key] for key in ids] for ids in (row.gold_ids, row.ranked_ids))
            other = next(answer for answer in answers[number:] + answers if answer != answers[number])
            yield Case(dataset, "gold", row.question, answers[number], gold)
            yield Case(dataset, "other", row.question, other, gold)
            yield Case(dataset, "removed", row.question, answers[number], [p for p in others if p not in gold][:5])


def reader_cases(run: Path) -> Iterator[Case]:
    """`right` is an exact match with all the gold in the context, and `wrong` has an F1 of 0. Neither is yes or no."""
    passages = passages_of(run)
    for row in (
        pd.read_parquet(run / "queries")
        .query("status == 'answered' and system in ['naive', 'calibrated']")
        .itertuples()
    ):
        kind = "right" if row.em == row.context_recall == 1 else "wrong" if row.f1 == 0 else None
        if kind and row.answer.strip() and not is_yes_or_no(row.answer):
            yield Case(row.dataset, kind, row.question, row.answer, [passages[key] for key in row.context_ids])


def entailments(model: NliSpec, pairs: Sequence[tuple[str, str]], cache: str | None) -> tuple[list[float], list[float]]:
    """The probabilities, and the processor seconds that each cost when it was first computed."""
    resolving.prepare(model := resolving.resolve(model, on_gpu=False))
    with closing(InProcess(cache_location(cache))) as executor:
        served = executor.submit(lambda services: services.ask(model, "entail", pairs)).result()
    return [output.output for output in served], [output.seconds for output in served]
