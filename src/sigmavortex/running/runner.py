"""Running a plan from start to finish. Running it again is how one resumes."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rich.console import Console

from sigmavortex.errors import InputError
from sigmavortex.executors import opening
from sigmavortex.executors.executor import Executor
from sigmavortex.executors.opening import Where
from sigmavortex.executors.progress import bar
from sigmavortex.executors.replicas import requests_at_once
from sigmavortex.executors.services import Services
from sigmavortex.executors.tally import Tally
from sigmavortex.indexing.building import Built, build_indices
from sigmavortex.indexing.model_placement import prepare_plan
from sigmavortex.jobs.plan import Plan
from sigmavortex.results.stored.derived_files import remove_derived_files
from sigmavortex.running.calibration import Measurements, calibrate
from sigmavortex.running.health import Health
from sigmavortex.running.output import RunOutput, claimed, earlier_record
from sigmavortex.running.passages import PassageSource, write_passages
from sigmavortex.running.resuming import Blocks
from sigmavortex.running.rows import Origin
from sigmavortex.running.tasks import BlockTask, run_block
from sigmavortex.settings.models import ServableSpec
from sigmavortex.stages.paper.sigma import floor_key
from sigmavortex.storage import Location

# A block waits for its slowest reply, so many more questions than requests are in flight.
_QUESTIONS_PER_REQUEST = 8
_QUESTIONS_PER_GPU = 2048
# A plug-in may wait for a service of its own.
_QUESTIONS_FOR_PLUGINS = 2048
_MOST_BLOCKS_IN_FLIGHT = 4096


def run_plan(
    plan: Plan,
    out: str | Path | None,
    cache: Location,
    console: Console,
    where: Where = Where(),  # noqa: B008
    command: str | None = None,
) -> Location:
    """Writes the run's tables, its summary and, if the job wants one, its report. Gives the folder."""
    if out:
        earlier_record(Location.of(out))
    if plan.only_rescores and not where.address and not any(model.is_loaded_here for model in plan.models):
        where = where._replace(in_process=True)  # Ray would take longer to start than the work does
    with ExitStack() as workers:
        executor = workers.enter_context(opening.open_executor(cache, where))
        plan = prepare_plan(plan, executor, loads_ahead=True)
        location = Location.of(out or Path("results") / f"{Path(plan.job.name).name}-{plan.identity[:8]}")
        with claimed(location, plan):
            output = RunOutput(location, plan, executor.resources(), command)
            executor.check_shared(location / "run.json")
            _evaluate(plan, executor, cache, output, console)
            workers.close()  # the models' memory is free again before the summary needs its own
            _conclude(output, plan.job.report)
    return location


def _evaluate(plan: Plan, executor: Executor, cache: Location, output: RunOutput, console: Console) -> None:
    record, health, tally = output.record, Health(plan.configs), Tally()
    tasks: list[BlockTask] = []
    sources: list[PassageSource] = []
    for cut in plan.by_chunk_size.values():
        with output.timed("index"):
            built = build_indices(cut, executor, cache, console)
        with output.timed("calibration"):
            measured = _calibrate_all(cut, built, executor)
        output.describe_corpora(cut, built.folders, measured, built.notes)
        tally.add(built.tally)
        tasks += _block_tasks(plan, cut, len(tasks), output.location, built, measured)
        sources += [
            PassageSource(data.name, built.folders[data.name], data.corpus.held_source_ids) for data in cut.datasets
        ]
        sources += [
            PassageSource(name, built.outside_folders[name], outside.dataset.corpus.held_source_ids)
            for name, outside in cut.outside.items()
        ]

    blocks = Blocks(output.location, tasks, executor)
    record.resumed_rows = plan.rows - sum(task.rows for task in blocks.waiting)
    if blocks.waiting:
        remove_derived_files(output.location)
    for counts in blocks.counts:
        health.add(counts)
    with output.timed("questions"), bar(console, "Evaluating", plan.rows, record.resumed_rows, executor) as advance:
        for done in executor.map(run_block, ((task,) for task in blocks.waiting), _blocks_in_flight(plan, executor)):
            advance(done.rows)
            tally.add(done.tally)
            health.add(done.counts)
            blocks.note_done(done.block)
        executor.flush()
        blocks.finish()
    output.record.notes += [note for model in executor.activity().result() for note in model.notes]
    output.describe_outcome(health, tally)
    with output.timed("passages"):
        executor.submit(write_passages, output.location, sources).result()


def _blocks_in_flight(plan: Plan, executor: Executor) -> int:
    """Enough that no server or GPU runs out of work."""
    servers = [model for model in plan.models if isinstance(model, ServableSpec) and model.served]
    questions = _QUESTIONS_PER_REQUEST * sum(map(requests_at_once, servers))
    if any(config.settings.plugins for config in plan.configs):
        questions = max(questions, _QUESTIONS_FOR_PLUGINS // len(plan.configs))
    if any(model.gpus for model in plan.models):
        questions += _QUESTIONS_PER_GPU * max(
            executor.resources().gpus, *(model.replicas or 1 for model in plan.models)
        )
    return min(math.ceil(questions / plan.block_size), _MOST_BLOCKS_IN_FLIGHT)


def _calibrate_all(plan: Plan, built: Built, executor: Executor) -> dict[str, Measurements]:
    tasks = [
        (data.name, built.folders[data.name], plan.corpus_configs, plan.questions[data.name], data.per_question)
        for data in plan.datasets
    ]
    return dict(executor.map(_calibrate_named, tasks))


def _calibrate_named(services: Services, name: str, *arguments: Any) -> tuple[str, Measurements]:
    try:
        return name, calibrate(services, *arguments)
    except InputError as error:
        raise InputError(f"Data set {name!r}: {error}") from error


def _block_tasks(
    plan: Plan, cut: Plan, first_number: int, out: Location, built: Built, measured: dict[str, Measurements]
) -> Iterator[BlockTask]:
    """Those of `cut`, which is the part of the plan that has one size of chunks."""
    # Uncapped curves depend on the encoder alone, so one configuration of each gated system and encoder has them.
    gated = [
        config
        for config in cut.configs
        if config.settings.sigma.enabled and config.recipe.profile.gates_passages and not config.settings.outside
    ]
    curves = {(config.system, floor_key(config.settings)): config.id for config in reversed(gated) if plan.job.curves}
    for number, work in enumerate(cut.work(), first_number):
        dataset, calibrations = work.dataset, measured[work.dataset.name].calibrations
        ids = frozenset(config.id for config in work.configs if not config.is_stored)
        optional = {
            "candidates": ids if plan.writes_candidates else frozenset(),
            "traces": ids & plan.traced_ids,
            "exceedance": frozenset(config_id for (_, key), config_id in curves.items() if key in calibrations),
        }
        origin = Origin(
            dataset.name, work.variant, dataset.scorer, dataset.gold_match, plan.own_scorers.get(dataset.name)
        )
        corpus = built.folders[dataset.name], dataset.per_question, calibrations
        if work.configs[0].settings.outside:
            corpus = built.outside_folders[dataset.name], False, calibrations
        yield BlockTask(out, number, origin, *corpus, work.questions, work.configs, optional, work.outputs)


def _conclude(output: RunOutput, with_report: bool) -> None:
    from sigmavortex.results.stored.run_folder import RunFolder
    from sigmavortex.results.summary import write_summary

    with output.timed("summary"):
        write_summary(RunFolder(output.location))
    output.record.parts = RunFolder(output.location).count_parts()
    output.record.status = "finished"
    output.save()
    if with_report:
        from sigmavortex.results.report import write_report

        write_report([RunFolder(output.location)], output.location, files=False)
