"""The tasks that turn labelled questions into examples, with the feature code of the stages themselves."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sigmavortex.executors.services import Services
from sigmavortex.fitting.batches import TrainingBatch
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.calibrated.evidence import evidence_features
from sigmavortex.stages.calibrated.search.arrays import Features
from sigmavortex.stages.calibrated.search.links import Chains
from sigmavortex.stages.calibrated.search.spiral import Spiral
from sigmavortex.stages.calibrated.search.survey import Survey, survey
from sigmavortex.stages.calibrated.search.trees import Trees, as_matrix
from sigmavortex.stages.calibrated.weights import turns

_CHAINS_PER_TURN = 3


class Examples(NamedTuple):
    fold: int
    names: list[str]
    # [examples, names], and [examples].
    matrix: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, fold: int, features: Features, labels: np.ndarray, is_example: np.ndarray) -> "Examples":
        """The last two are [groups, columns]."""
        return cls(fold, list(features), as_matrix(features, list(features), is_example), labels[is_example])


class GoldExamples(NamedTuple):
    batch_number: int
    first: Examples
    steps: list[Examples]


class Surveyed(NamedTuple):
    batch: TrainingBatch
    survey: Survey
    # [questions, columns]
    is_gold: np.ndarray


def _is_gold(rows: np.ndarray, gold: Sequence[Sequence[int]]) -> np.ndarray:
    return np.array([np.isin(candidates, wanted) for candidates, wanted in zip(rows, gold, strict=True)])


def follow_gold(services: Services, batch: TrainingBatch, settings: Settings) -> GoldExamples:
    """Examples for `first`, and for `step` from chains of gold passages. A whole chain teaches when to stop."""
    block, gold = batch.block_and_gold(services)
    spiral = Spiral(block, settings)
    candidates, steps = spiral.candidates, []
    is_gold = _is_gold(candidates.rows, gold)
    first = Examples.of(batch.fold, spiral.question_features, is_gold, candidates.is_present)
    chains = Chains(np.arange(len(block)), np.zeros((len(block), 0), int))
    for _ in range(turns(settings)):
        chains = _longer(chains, is_gold[chains.owners] & chains.others(candidates), block.texts)
        if not len(chains.owners):
            break
        features, is_gold = spiral.turn(chains), _is_gold(candidates.rows, gold)
        steps.append(Examples.of(batch.fold, features, is_gold[chains.owners], chains.others(candidates)))
    return GoldExamples(batch.number, first, steps)


def _longer(chains: Chains, is_next: np.ndarray, texts: Sequence[str]) -> Chains:
    """For each question, a few of the chains that one more gold passage makes. `is_next` is [chains, columns]."""
    by_owner: dict[int, dict[frozenset[int], list[int]]] = {}
    for number, column in np.argwhere(is_next).tolist():
        members = [*chains.members[number].tolist(), column]
        by_owner.setdefault(int(chains.owners[number]), {})[frozenset(members)] = members
    drawn = [
        [owner, *members]
        for owner, options in by_owner.items()
        for members in random.Random(texts[owner]).sample(list(options.values()), min(len(options), _CHAINS_PER_TURN))
    ]
    table = np.array(drawn, int).reshape(-1, chains.members.shape[1] + 2)
    return Chains(table[:, 0], table[:, 1:])


def search_held_out(services: Services, batch: TrainingBatch, settings: Settings, first: str, step: str) -> Surveyed:
    """The search as it runs on new questions, given trees that never saw this batch's fold."""
    block, gold = batch.block_and_gold(services)
    surveyed = survey(block, settings, Trees(first), Trees(step), turns(settings))
    return Surveyed(batch, surveyed, _is_gold(surveyed.rows, gold))


def describe_evidence(
    services: Services, surveyed: Surveyed, settings: Settings, final: str | None
) -> tuple[int, np.ndarray, Features]:
    """The batch's number, the SDS of its candidates, and the features of each question's evidence."""
    block, _ = surveyed.batch.block_and_gold(services)
    sds = surveyed.survey.sds(final)
    return surveyed.batch.number, sds, evidence_features(block, settings.relevance, surveyed.survey, sds)
