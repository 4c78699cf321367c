"""The questions of a fit, in folds and batches."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sigmavortex.errors import InputError
from sigmavortex.executors.services import Services
from sigmavortex.hashing import text_key
from sigmavortex.index.folder import IndexFolder
from sigmavortex.jobs.plan import Plan
from sigmavortex.records import Question
from sigmavortex.results.statistics import gold_clusters
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.stages.calibrated.search.terms import normalise

FOLDS = 3
_BATCH_SIZE = 128


class TrainingBatch(NamedTuple):
    """Questions of one data set, variant and fold."""

    number: int
    dataset: str
    variant: str
    fold: int
    folder: IndexFolder
    per_question: bool
    questions: list[Question]

    def block_and_gold(self, services: Services) -> tuple[Block, list[tuple[int, ...]]]:
        """The gold is each question's corpus rows."""
        corpus = IndexedCorpus(services.index(self.folder), services, self.per_question)
        return corpus.block(self.questions), corpus.rows_of(question.gold_ids for question in self.questions)


def folds_by_text(by_dataset: Sequence[Sequence[Question]]) -> dict[str, int]:
    """The fold of each normalised question.

    Questions that share a gold passage or their text form a cluster, in whichever data sets they stand, and a cluster
    is never split. Each goes to the fold that has the fewest questions of its data sets, the largest first.
    """
    texts = [normalise(question.text) for questions in by_dataset for question in questions]
    gold = [question.gold_ids for questions in by_dataset for question in questions]
    clusters = gold_clusters([[text, *ids] for text, ids in zip(texts, gold, strict=True)])
    if clusters.max() + 1 < FOLDS:
        raise InputError(f"Fitting needs {FOLDS} groups of questions that share no gold passage with one another.")
    sizes = np.zeros((clusters.max() + 1, len(by_dataset)))
    np.add.at(sizes, (clusters, np.repeat(np.arange(len(by_dataset)), list(map(len, by_dataset)))), 1)
    held, fold_of_cluster = np.zeros((FOLDS, len(by_dataset))), {}
    for cluster in np.argsort(-sizes.sum(axis=1), kind="stable").tolist():
        fold_of_cluster[cluster] = fold = int(np.argmin(held @ sizes[cluster]))
        held[fold] += sizes[cluster]
    return {text: fold_of_cluster[cluster] for text, cluster in zip(texts, clusters.tolist(), strict=True)}


def as_batches(plan: Plan, folders: Mapping[str, IndexFolder]) -> list[TrainingBatch]:
    folds = folds_by_text([by_variant["original"] for by_variant in plan.questions.values()])

    def fold_of(question: Question) -> int:
        """A foreign question may come from outside the fitted data sets."""
        return folds.get(text := normalise(question.text), text_key(text) % FOLDS)

    batches: list[TrainingBatch] = []
    for dataset in plan.datasets:
        for variant, questions in plan.questions[dataset.name].items():
            for fold in range(FOLDS):
                in_fold = [question for question in questions if fold_of(question) == fold]
                for start in range(0, len(in_fold), _BATCH_SIZE):
                    where = dataset.name, variant, fold, folders[dataset.name], dataset.per_question
                    batches.append(TrainingBatch(len(batches), *where, in_fold[start : start + _BATCH_SIZE]))
    return batches
