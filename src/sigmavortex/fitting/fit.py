"""From a plan to weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rich.console import Console

from sigmavortex.datasets import variants
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Executor
from sigmavortex.executors.progress import bar
from sigmavortex.fitting.batches import as_batches
from sigmavortex.fitting.checking import Checked, check, figures, fit_confidence
from sigmavortex.fitting.search_trees import HeldOut, fit_search_trees
from sigmavortex.hashing import text_key
from sigmavortex.indexing.building import build_indices
from sigmavortex.indexing.model_placement import prepare_plan
from sigmavortex.jobs.configs import Config
from sigmavortex.jobs.plan import Plan
from sigmavortex.records import Question
from sigmavortex.running.rows import Origin
from sigmavortex.stages.calibrated.files import weights_of
from sigmavortex.stages.calibrated.weights import Weights, switches
from sigmavortex.storage import Location

_FEWEST_QUESTIONS = 50
# A data set gets one foreign question for every so many of its own.
_OWN_PER_FOREIGN = 4
# With fewer unanswerable questions than that, its own are asked again without their gold.
_MOST_OWN_PER_UNANSWERABLE = 3


def for_fitting(plan: Plan) -> Plan:
    """One configuration for each choice of TVE and VRC, and the questions that can teach. Refuses before heavy work."""
    if plan.recut:
        raise InputError("Weights are fitted on chunks of one size, and the job has several. Set one `chunk_words`.")
    chosen: dict[str, Config] = {}
    for config in plan.configs:
        settings = config.settings
        if settings.profile == "calibrated" and settings.sdc.enabled:
            ungated = settings.sigma.model_copy(update={"enabled": False})
            settings = settings.model_copy(update={"sigma": ungated, "faithfulness": False})
            chosen.setdefault(switches(settings), replace(config, settings=settings))
    if not chosen:
        raise InputError("The job has nothing to fit. Give it `systems: [calibrated]`, with SDC on.")
    questions = {spec.name: _teaching(spec, plan) for spec in plan.job.datasets}
    texts = {each.text for own in questions.values() for each in own["original"]}
    if len(texts) < _FEWEST_QUESTIONS:
        raise InputError(
            f"Fitting needs {_FEWEST_QUESTIONS} questions with gold passages, and the job has {len(texts)}."
        )
    # The fullest comes first: `confidence` is fitted on its answers.
    return replace(plan, configs=[chosen[name] for name in sorted(chosen, key=len, reverse=True)], questions=questions)


def _sources(spec: DatasetSpec) -> set[object]:
    return {spec.path or spec.hub, *spec.distractors}


def _teaching(spec: DatasetSpec, plan: Plan) -> dict[str, list[Question]]:
    given = plan.questions[spec.name]
    own = [each for each in given.get("original", []) if each.gold_ids]
    if not own:
        raise InputError(f"Data set {spec.name!r} names no gold passages, so nothing can be fitted on it.")
    # Another cut of the same file is not foreign: this corpus answers its questions, under other passage ids.
    related = tuple(f"{other.name}:" for other in plan.job.datasets if _sources(other) & _sources(spec))
    by_hash = {text_key(other.text): other for other in given.get("foreign", []) if not other.id.startswith(related)}
    foreign = [by_hash[key] for key in sorted(by_hash)[: len(own) // _OWN_PER_FOREIGN]]
    # Labels are surer than removing the gold, which leaves the answer in any other passage that repeats it.
    unanswerable = list(given.get("unanswerable", []))
    if len(unanswerable) * _MOST_OWN_PER_UNANSWERABLE < len(own):
        unanswerable += variants.gold_removed(own)
    return {"original": own, "unanswerable": unanswerable, "foreign": foreign}


def fit(plan: Plan, executor: Executor, cache: Location, console: Console, answers: int) -> Weights:
    """`plan` comes from `for_fitting`. With a reader, `confidence` is fitted on that many answers."""
    plan = prepare_plan(plan, executor)
    batches = as_batches(plan, build_indices(plan, executor, cache, console).folders)
    fullest = plan.configs[0].settings
    confidence, trees, validated = weights_of(fullest).confidence, {}, {}
    about: dict[str, Any] = {"encoder": fullest.encoder.name}
    for config in plan.configs:
        name = switches(config.settings)
        trees[name], held_out = fit_search_trees(executor, batches, config.settings, console)
        reads = answers if config.settings is fullest and fullest.reader else 0
        checked = check_all(executor, plan, config, held_out, reads, console)
        validated[name] = figures(held_out, checked)
        if fullest.reader and reads:
            confidence, auroc = fit_confidence(checked)
            count = sum(len(each.answers) for each in checked)
            about["confidence"] = {"reader": fullest.reader.name, "answers": count, "auroc": auroc}
    return Weights(about=about | {"cross_validation": validated}, trees=trees, confidence=confidence)


def check_all(
    executor: Executor, plan: Plan, config: Config, held_out: Sequence[HeldOut], answers: int, console: Console
) -> list[Checked]:
    """Reads `answers` questions, drawn by their hash, each in the first data set that has it."""
    originals = [each for each in held_out if each.batch.variant == "original"]
    places: dict[int, tuple[int, int]] = {}
    for batch, _ in originals:
        for number, question in enumerate(batch.questions):
            if question.answers:
                places.setdefault(text_key(question.text), (batch.number, number))
    drawn = [places[key] for key in sorted(places)[:answers]]
    origins = {
        each.name: Origin(each.name, "original", each.scorer, each.gold_match, plan.own_scorers.get(each.name))
        for each in plan.datasets
    }
    tasks = [
        (each, config, origins[each.batch.dataset], sorted(at for batch, at in drawn if batch == each.batch.number))
        for each in originals
    ]
    checked = []
    with bar(console, "Reading" if drawn else "Checking", len(tasks)) as advance:
        for done in executor.map(check, tasks):
            checked.append(done)
            advance(1)
    return sorted(checked, key=lambda each: each.number)
