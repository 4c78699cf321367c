"""Fitting the four judges in turn. Each learns from what the ones before it say of questions that they never saw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rich.console import Console

from sigmavortex.executors.executor import Executor
from sigmavortex.executors.progress import bar
from sigmavortex.fitting import learning
from sigmavortex.fitting.examples import Batch, Examples, Surveyed, lessons, surveyed
from sigmavortex.fitting.learning import Learned, learn_trees
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.calibrated.findings import Finding, conclude, evidence_features, probabilities
from sigmavortex.stages.calibrated.trees import Trees
from sigmavortex.stages.calibrated.weights import Judges, switches, turns


class HeldOut(NamedTuple):
    """A batch's findings by judges that were fitted on the other folds."""

    batch: Batch
    findings: list[Finding]


def fit_judges(
    executor: Executor, batches: Sequence[Batch], settings: Settings, console: Console
) -> tuple[Judges, list[HeldOut]]:
    first, step = _learn_from_gold(executor, batches, settings, console)
    tasks = [(each, settings, first.held_out[each.fold], step.held_out[each.fold] if step else "") for each in batches]
    searched = []
    with bar(console, f"Searching: {switches(settings)}", sum(len(each.questions) for each in batches)) as advance:
        for done in executor.map(surveyed, tasks):
            searched.append(done)
            advance(len(done.surveys))
    final, evidence, held_out = learn_from_searches(sorted(searched, key=lambda each: each.batch.number), bool(step))
    judges = Judges(first=first.whole, step=step and step.whole, final=final and final.whole, evidence=evidence.whole)
    return judges, held_out


def _learn_from_gold(
    executor: Executor, batches: Sequence[Batch], settings: Settings, console: Console
) -> tuple[Learned, Learned | None]:
    taught = []
    with bar(console, f"Following gold: {switches(settings)}", len(batches)) as advance:
        for done in executor.map(lessons, [(batch, settings) for batch in batches]):
            taught.append(done)
            advance(1)
    taught.sort(key=lambda each: each.number)
    steps = [examples for each in taught for examples in each.steps]
    first = learn_trees([each.first for each in taught], learning.FIRST)
    return first, learn_trees(steps, learning.STEP) if turns(settings) else None


def learn_from_searches(
    searched: Sequence[Surveyed], has_chains: bool
) -> tuple[Learned | None, Learned, list[HeldOut]]:
    final = None
    if has_chains:
        examples = [Examples.of(batch.fold, [each.features for each in own], gold) for batch, own, gold in searched]
        final = learn_trees(examples, learning.FINAL)
    chances = [probabilities(surveys, final and final.held_out[batch.fold]) for batch, surveys, _ in searched]
    described = [list(map(evidence_features, each.surveys, own)) for each, own in zip(searched, chances, strict=True)]
    questions = [
        Examples.of(batch.fold, own, [np.full(len(own), batch.variant == "original")])
        for (batch, _, _), own in zip(searched, described, strict=True)
    ]
    evidence = learn_trees(questions, learning.EVIDENCE)
    held_out = []
    for (batch, surveys, _), sds, own in zip(searched, chances, described, strict=True):
        scores = np.concatenate(Trees(evidence.held_out[batch.fold]).log_odds(own))
        held_out.append(
            HeldOut(batch, [conclude(*each, learned=True) for each in zip(surveys, sds, scores, strict=True)])
        )
    return final, evidence, held_out
