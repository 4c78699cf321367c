"""Answers whose support is known, for fitting the judge and for measuring it."""

import json
import random
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from manuals import MANUALS
from timing import data_file

from sigmavortex.cache.folders import cache_location
from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.executors.in_process import InProcess
from sigmavortex.hashing import text_key
from sigmavortex.models import resolving
from sigmavortex.records import Passage
from sigmavortex.settings.models import NliSpec
from sigmavortex.stages.support.details import details_in, own_details, rivals_of
from sigmavortex.stages.support.prose import claiming_sentences
from sigmavortex.stages.support.statements import is_yes_or_no, stands_alone

DATA = data_file("").parent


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


def ragtruth_cases(for_fitting: bool) -> Iterator[tuple[Case, list[Case]]]:
    """One half of the questions. Each answer comes with its sentences: those in a span that people marked are false."""
    for line in filter(None, (DATA / "wide" / "ragtruth.jsonl").read_text().split("\n")):
        record = json.loads(line)
        if (text_key(record["question"]) % 2 == 0) != for_fitting:
            continue
        kind, passages = (
            "true" if record["supported"] else "false",
            [Passage.of("", text) for text in record["contexts"]],
        )
        whole, sentences, end = Case("ragtruth", kind, record["question"], record["answer"], passages), [], 0
        for written, claimed in claiming_sentences(whole.answer):
            start = whole.answer.index(written, end)
            end = start + len(written)
            is_marked = any(min(end, span["end"]) - max(start, span["start"]) > 3 for span in record["spans"])
            sentences.append(whole._replace(kind="false" if is_marked else "true", answer=claimed))
        yield whole, sentences


def short_answers(for_fitting: bool, per_dataset: int) -> Iterator[Case]:
    """Gold answers over their gold passages, on Wikipedia and on manuals."""
    for name in ("hotpotqa.json", "2wiki.json", "musique.jsonl"):
        path = DATA / ("fit" if for_fitting else "dev") / name
        path = Path("results/fitting", name) if for_fitting and name == "musique.jsonl" else path
        dataset = load_dataset(DatasetSpec(name="wikipedia", path=path, sample=per_dataset))
        passages = {passage.id: passage for passage in dataset.corpus.held}
        for question in dataset.questions:
            yield Case(
                "wikipedia", "true", question.text, question.answers[0], [passages[key] for key in question.gold_ids]
            )
    for manual in MANUALS:
        if manual.is_for_fitting == for_fitting:
            for question, (answer, passage) in manual.gold().items():
                yield Case("manuals", "true", question, answer, [passage])


def with_false_detail(case: Case) -> Case | None:
    """With one number, option or name exchanged for another from a passage that holds the right one."""
    taken = [*details_in(case.question), *details_in(case.answer)]
    exchanges = [
        case.answer[: detail.start] + rival.text + case.answer[detail.start + len(detail.text) :]
        for detail in own_details(case.question, case.answer, stands_alone(case.question, case.answer))
        for passage in case.passages
        if any(map(detail.is_same, details_in(passage.text)))
        for rival in rivals_of(detail, passage, taken)
    ]
    return case._replace(kind="false", answer=random.Random(case.answer).choice(exchanges)) if exchanges else None


def entailments(model: NliSpec, pairs: Sequence[tuple[str, str]], cache: str | None) -> tuple[list[float], list[float]]:
    """The probabilities, and the processor seconds that each cost when it was first computed."""
    resolving.prepare(model := resolving.resolve(model, on_gpu=False))
    with closing(InProcess(cache_location(cache))) as executor:
        served = executor.submit(lambda services: services.ask(model, "entail", pairs)).result()
    return [output.output for output in served], [output.seconds for output in served]
