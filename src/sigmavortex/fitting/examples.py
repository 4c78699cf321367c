"""The tasks that turn labelled questions into examples, with the feature code of the stages themselves."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sigmavortex.executors.services import Services
from sigmavortex.index.folder import IndexFolder
from sigmavortex.records import Question
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import Block
from sigmavortex.stages.calibrated.candidates import Features
from sigmavortex.stages.calibrated.findings import Survey, survey
from sigmavortex.stages.calibrated.links import Chain
from sigmavortex.stages.calibrated.spiral import Spiral
from sigmavortex.stages.calibrated.trees import Trees, as_matrix
from sigmavortex.stages.calibrated.weights import turns
from sigmavortex.stages.corpus import IndexedCorpus

_CHAINS_PER_TURN = 3


class Batch(NamedTuple):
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


class Examples(NamedTuple):
    fold: int
    names: list[str]
    matrix: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, fold: int, described: Sequence[Features], labels: Sequence[np.ndarray]) -> "Examples":
        """A label of −1 leaves the candidate out."""
        names, flat = list(described[0]), np.concatenate(labels)
        return cls(fold, names, np.vstack([as_matrix(each, names) for each in described])[flat >= 0], flat[flat >= 0])


class Lessons(NamedTuple):
    number: int
    first: Examples
    steps: list[Examples]


class Surveyed(NamedTuple):
    batch: Batch
    surveys: list[Survey]
    # Whether each candidate of each question is gold.
    labels: list[np.ndarray]


def lessons(services: Services, batch: Batch, settings: Settings) -> Lessons:
    """Examples for `first`, and for `step` from chains of gold passages. A whole chain teaches when to stop."""
    block, gold = batch.block_and_gold(services)
    spiral = Spiral(block, settings)

    def labels(owner: int, chain: Chain = ()) -> np.ndarray:
        found = np.isin(spiral.pools[owner].rows, gold[owner]).astype(np.int8)
        found[list(chain)] = -1
        return found

    def longer(owner: int, chains: list[Chain]) -> list[Chain]:
        grown = [(*chain, place) for chain in chains for place in np.flatnonzero(labels(owner, chain) > 0).tolist()]
        distinct = list({frozenset(chain): chain for chain in grown}.values())
        return random.Random(block.texts[owner]).sample(distinct, min(len(distinct), _CHAINS_PER_TURN))

    owners = range(len(block))
    first = Examples.of(batch.fold, [spiral.own_features(each) for each in owners], [labels(each) for each in owners])
    steps: list[Examples] = []
    chains: list[list[Chain]] = [[()] for _ in owners]
    for _ in range(turns(settings)):
        chains = [longer(owner, own) for owner, own in enumerate(chains)]
        if flat := [(owner, chain) for owner, own in enumerate(chains) for chain in own]:
            steps.append(Examples.of(batch.fold, spiral.turn(flat), [labels(*each) for each in flat]))
    return Lessons(batch.number, first, steps)


def surveyed(services: Services, batch: Batch, settings: Settings, first: str, step: str) -> Surveyed:
    """The search as it runs on new questions, given judges that never saw this batch's fold."""
    block, gold = batch.block_and_gold(services)
    surveys = survey(block, settings, Trees(first), Trees(step), turns(settings))
    return Surveyed(batch, surveys, [np.isin(each.rows, own) for each, own in zip(surveys, gold, strict=True)])
