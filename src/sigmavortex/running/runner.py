"""Running a plan from start to finish. Running it again is how one resumes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console

from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Executor, InProcess, Services
from sigmavortex.executors.progress import bar
from sigmavortex.executors.ray.startup import ray_session
from sigmavortex.executors.tally import Tally
from sigmavortex.index.folder import IndexFolder
from sigmavortex.indexing import building as indexing
from sigmavortex.indexing.named_index import bound
from sigmavortex.jobs.plan import Plan
from sigmavortex.locations import home
from sigmavortex.models.sources import prepare
from sigmavortex.running.calibration import Calibration, calibrate
from sigmavortex.running.output import Output, claimed, earlier_record
from sigmavortex.running.rows import Origin
from sigmavortex.running.tasks import BlockTask, run_block, write_passages
from sigmavortex.stages.paper.sigma import floor_key
from sigmavortex.storage import Location


def cache_location(cache: str | Path | None) -> Location:
    return Location.of(cache or home() / "cache")


@contextmanager
def open_executor(cache: Location, address: str | None = None, in_process: bool = False) -> Iterator[Executor]:
    if in_process and address:
        raise InputError("A run cannot both stay in this process and join a cluster.")
    if in_process:
        with closing(InProcess(cache)) as executor:
            yield executor
        return
    with ray_session(address) as is_local:
        from sigmavortex.executors.ray.executor import RayExecutor

        with closing(RayExecutor(cache, is_local)) as on_ray:
            yield on_ray


def run_plan(
    plan: Plan,
    out: str | Path | None,
    cache: Location,
    console: Console,
    address: str | None = None,
    in_process: bool = False,
    command: str | None = None,
) -> Location:
    """Writes the run's tables, its summary and, if the job wants one, its report. Gives the folder."""
    if out:
        earlier_record(Location.of(out))
    with ExitStack() as workers:
        executor = workers.enter_context(open_executor(cache, address, in_process))
        plan = ready(plan, executor)
        location = Location.of(out or Path("results") / f"{Path(plan.job.name).name}-{plan.identity[:8]}")
        with claimed(location, plan):
            output = Output(location, plan, executor.resources(), command)
            executor.check_shared(location / "run.json")
            _evaluate(plan, executor, cache, output, console)
            workers.close()  # the models' memory is free again before the summary needs its own
            _conclude(output, plan.job.report)
    return location


def ready(plan: Plan, executor: Executor) -> Plan:
    """The plan, placed on the executor and bound to the index that it names."""
    return bound(placed_on(plan, executor))


def placed_on(plan: Plan, executor: Executor, kinds: Sequence[str] = ()) -> Plan:
    """The plan with its models, or those of some kinds, placed on the hardware and fetched if that is this machine."""
    plan = plan.placed(executor.resources().gpus)
    models = [model for model in plan.models if not kinds or model.kind in kinds]
    executor.use_models(models, plan.job.index.gpus)
    for model in models:
        if executor.is_local:
            prepare(model)
        elif Path(model.name).is_dir():
            executor.check_shared(Location.of(model.name) / "config.json")
    return plan


def build_indices(
    plan: Plan, executor: Executor, cache: Location, console: Console, tally: Tally
) -> dict[str, IndexFolder]:
    """By data set, for a plan that is `ready`."""
    parts, options = indexing.parts_for(config.settings for config in plan.configs), plan.job.index
    folders = {}
    for dataset in plan.datasets:
        location = indexing.index_location(dataset, options, cache)
        folder = indexing.stored_passages(dataset, options, location)
        folders[dataset.name] = folder.with_vectors(plan.stand_ins.get(dataset.name, {}), parts)
        executor.check_shared(location / "index.json")
        indexing.announce(folders[dataset.name], parts, dataset.name, console)
    for name, folder in folders.items():
        tally.add(indexing.build(executor, folder, parts, name, console))
    # Only now, as a cluster may have grown meanwhile.
    executor.use_shards(max(len(folder.shards) for folder in folders.values()))
    return folders


def _evaluate(plan: Plan, executor: Executor, cache: Location, output: Output, console: Console) -> None:
    record, tally = output.record, Tally()
    with output.timed("index"):
        folders = build_indices(plan, executor, cache, console, tally)
    with output.timed("calibration"):
        configurations = [config.settings for config in plan.configs]
        tasks = [
            (each.name, folders[each.name], configurations, plan.questions[each.name], each.per_question)
            for each in plan.datasets
        ]
        found = dict(executor.map(_calibrate_named, tasks))
    calibrations = {name: found[name] for name in folders}
    output.write_noise(calibrations)
    for name, calibration in calibrations.items():
        about = record["datasets"][name]
        about |= {
            "passages": folders[name].size,
            "shards": len(folders[name].shards),
            "search_recall": calibration.search_recall,
        }
        about["notes"] |= dict(folders[name].notes)
        if oddities := [f"{kind.replace('_', ' ')}: {count:,}" for kind, count in about["notes"].items()]:
            record["notes"].append(f"{name}: {'; '.join(oddities)}.")
        record["notes"] += [f"{name}: {note}" for note in calibration.notes]
        tally.add(calibration.tally)
    output.save()

    blocks = output.unfinished(_block_tasks(plan, output.location, folders, calibrations))
    record["resumed_rows"] = plan.rows - sum(len(each.questions) * len(each.configs) for each in blocks)
    if record["resumed_rows"] < plan.rows:
        output.drop_derived()
    with output.timed("questions"), bar(console, "Evaluating", plan.rows, record["resumed_rows"]) as advance:
        for done in executor.map(run_block, ((task,) for task in blocks)):
            advance(done.rows)
            tally.add(done.tally)
            record["failed"] += done.failed
    record["calls"] = tally.by_model()
    with output.timed("passages"):
        list(executor.map(write_passages, [(output.location, list(folders.values()))]))


def _calibrate_named(services: Services, name: str, *arguments: Any) -> tuple[str, Calibration]:
    try:
        return name, calibrate(services, *arguments)
    except InputError as error:
        raise InputError(f"Data set {name!r}: {error}") from error


def _block_tasks(
    plan: Plan, out: Location, folders: dict[str, IndexFolder], calibrations: dict[str, Calibration]
) -> Iterator[BlockTask]:
    # Uncapped curves depend on the encoder alone, so one configuration of each gated system and encoder has them.
    gated = [
        each
        for each in plan.configs
        if plan.job.curves and each.settings.sigma.enabled and each.settings.profile == "paper"
    ]
    curves = {(each.system, floor_key(each.settings)): each.id for each in reversed(gated)}
    for piece in plan.pieces():
        dataset, measured = piece.dataset, calibrations[piece.dataset.name].values
        yield BlockTask(
            out,
            piece.name,
            Origin(dataset.name, piece.variant, dataset.scorer, dataset.gold_match),
            folders[dataset.name],
            dataset.per_question,
            measured,
            piece.questions,
            piece.configs,
            plan.writes_candidates,
            frozenset(config_id for (_, key), config_id in curves.items() if key in measured),
        )


def _conclude(output: Output, with_report: bool) -> None:
    from sigmavortex.results.run_folder import RunFolder
    from sigmavortex.results.summary import write_summary

    with output.timed("summary"):
        write_summary(RunFolder(output.location))
    output.record["status"] = "finished"
    output.save()
    if with_report:
        from sigmavortex.results.report import write_report

        write_report([RunFolder(output.location)], output.location, files=False)
