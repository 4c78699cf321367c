"""Fitting the four sets of trees in turn. Each learns from what those before it say of questions they never saw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rich.console import Console

from sigmavortex.executors.executor import Executor
from sigmavortex.executors.progress import bar
from sigmavortex.fitting import learning
from sigmavortex.fitting.batches import TrainingBatch
from sigmavortex.fitting.examples import Examples, Surveyed, describe_evidence, follow_gold, search_held_out
from sigmavortex.fitting.learning import Learned, learn_trees
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.calibrated.evidence import RELEVANCE
from sigmavortex.stages.calibrated.findings import Finding, learned_findings
from sigmavortex.stages.calibrated.weights import SearchTrees, switches, turns


class HeldOut(NamedTuple):
    """A batch's findings by trees that were fitted on the other folds."""

    batch: TrainingBatch
    findings: list[Finding]


def fit_search_trees(
    executor: Executor, batches: Sequence[TrainingBatch], settings: Settings, console: Console
) -> tuple[SearchTrees, list[HeldOut]]:
    # Passages are ranked as if the evidence were there. Whether it is, is for the trees of the evidence to say.
    answerable = [batch for batch in batches if batch.variant == "original"]
    first, step = _learn_from_gold(executor, answerable, settings, console)
    tasks = [
        (batch, settings, first.held_out[batch.fold], step.held_out[batch.fold] if step else "") for batch in batches
    ]
    searched = []
    with bar(console, f"Searching: {switches(settings)}", sum(len(batch.questions) for batch in batches)) as advance:
        for done in executor.map(search_held_out, tasks):
            searched.append(done)
            advance(len(done.batch.questions))
    searched.sort(key=lambda done: done.batch.number)
    final = _learn_from_searches(searched) if step else None
    evidence, held_out = _learn_evidence(executor, searched, final, settings, console)
    trees = SearchTrees(
        first=first.whole, step=step and step.whole, final=final and final.whole, evidence=evidence.whole
    )
    return trees, held_out


def _learn_from_gold(
    executor: Executor, batches: Sequence[TrainingBatch], settings: Settings, console: Console
) -> tuple[Learned, Learned | None]:
    followed = []
    with bar(console, f"Following gold: {switches(settings)}", len(batches)) as advance:
        for done in executor.map(follow_gold, [(batch, settings) for batch in batches]):
            followed.append(done)
            advance(1)
    followed.sort(key=lambda done: done.batch_number)
    steps = [examples for done in followed for examples in done.steps]
    first = learn_trees([done.first for done in followed], learning.FIRST)
    return first, learn_trees(steps, learning.STEP) if turns(settings) else None


def _learn_from_searches(searched: Sequence[Surveyed]) -> Learned:
    examples = [
        Examples.of(batch.fold, survey.of_chains, is_gold, survey.rows >= 0)
        for batch, survey, is_gold in searched
        if batch.variant == "original"
    ]
    return learn_trees(examples, learning.FINAL)


def _learn_evidence(
    executor: Executor, searched: Sequence[Surveyed], final: Learned | None, settings: Settings, console: Console
) -> tuple[Learned, list[HeldOut]]:
    """Each question is an example twice, with its relevance and without, so that the trees can do without it."""
    tasks = [(done, settings, final and final.held_out[done.batch.fold]) for done in searched]
    weighed = {}
    with bar(console, f"Weighing evidence: {switches(settings)}", len(tasks)) as advance:
        for number, sds, features in executor.map(describe_evidence, tasks):
            weighed[number] = sds, features
            advance(1)
    examples = []
    for batch, _, _ in searched:
        everyone, (_, features) = np.ones((len(batch.questions), 1), bool), weighed[batch.number]
        is_answerable = np.full(everyone.shape, batch.variant == "original")
        for relevance in (features[RELEVANCE], np.full(everyone.shape, np.nan)):
            examples.append(Examples.of(batch.fold, features | {RELEVANCE: relevance}, is_answerable, everyone))
    evidence = learn_trees(examples, learning.EVIDENCE)
    return evidence, [
        HeldOut(batch, learned_findings(survey, *weighed[batch.number], evidence.held_out[batch.fold]))
        for batch, survey, _ in searched
    ]
