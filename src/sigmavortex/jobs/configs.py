"""A job's configurations: each system at each point of its sweep, and at each step of its ablations."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from sigmavortex.datasets.loading import Dataset
from sigmavortex.errors import InputError, unknown
from sigmavortex.hashing import fingerprint
from sigmavortex.jobs import outside_files, sweeps
from sigmavortex.jobs.checks import check_plugin_names
from sigmavortex.jobs.job import Job, SystemEntry, Variation
from sigmavortex.jobs.systems import settings_of, system_layer
from sigmavortex.jobs.unswept import unswept_parameters
from sigmavortex.pipeline.recipe import PROFILES, Recipe
from sigmavortex.plugins.files import with_code
from sigmavortex.results.schemas import CONFIGS, STAGES
from sigmavortex.settings.base import flatten
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.calibrated.files import with_null_gold_found

_SHOWN = {stage: "σ" if stage == "sigma" else stage.upper() for stage in STAGES}
_OFF = {"enabled": False}


@dataclass(frozen=True)
class Config:
    id: str
    system: str
    label: str
    settings: Settings
    point: dict[str, Any]
    ablation: str | None = None
    step: str | None = None
    baseline_id: str | None = None
    # For each parameter of `point`, the value that it has without the sweep, where that is known.
    defaults: tuple[str | None, ...] = ()

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self.settings)

    def __getstate__(self) -> dict[str, Any]:
        """The recipe is quicker to make again than to send to a worker."""
        return {name: value for name, value in vars(self).items() if name != "recipe"}


def expand(job: Job) -> tuple[list[Config], list[str]]:
    """The configurations, and notes on those left out."""
    by_label: dict[str, Config] = {}
    ids: set[str] = set()
    skipped: dict[str, None] = {}
    for entry in job.systems:
        for config in _of_system(job, entry):
            if config.recipe.lacks_reader:
                skipped[config.system] = None
            elif config.label not in by_label:
                config = replace(config, id=fingerprint(config.id, config.label)[:12]) if config.id in ids else config
                by_label[config.label] = config
                ids.add(config.id)
                sweeps.check_size(len(by_label))
            elif by_label[config.label].settings != config.settings:
                raise InputError(f"Two systems are called {config.label!r}. Give one another `name`, and a `base`.")
    notes = [f"Left out, as they need a reader: {', '.join(skipped)}."] if skipped else []
    if not by_label:
        raise InputError(f"Nothing is left to run. {notes[0]}")
    return _with_baselines(list(by_label.values()), job.baseline), notes


def bound_to_corpora(configs: list[Config], datasets: list[Dataset]) -> list[Config]:
    """With the labels in the files that they name looked up in the data sets' corpora."""
    bound = with_null_gold_found([config.settings for config in configs], datasets)
    return [replace(config, settings=settings) for config, settings in zip(configs, bound, strict=True)]


def _of_system(job: Job, entry: SystemEntry) -> Iterator[Config]:
    if entry.columns and entry.source is None:
        raise InputError(f"System {entry.name!r} has `columns`, which describe the file of a `from`.")
    outside = None if entry.source is None else outside_files.describe(job, entry)
    base = system_layer(entry.base or ("naive" if outside else entry.name), job.folder)
    layers = [base, job.models, {"plugins": job.plugins}, job.set, entry.set]
    # Answers that are given stay the same, whatever the job varies.
    varied = Variation() if outside and outside.takes_answers else job
    kinds = (varied.ablation if entry.ablation is None else entry.ablation) or []
    unswept: dict[str, Any] = {}
    for point in sweeps.points((varied.sweep if entry.sweep is None else entry.sweep) or []):
        label = " ".join([entry.name, *(f"{name}={_shown(value)}" for name, value in point.items())])
        whole = settings_of([*layers, point], f"System {label}", job.folder)
        whole = _checked(
            outside_files.with_outside(whole, outside) if outside else whole, job.folder, f"System {label}"
        )
        if point and not unswept:
            unswept = unswept_parameters(layers, whole.plugins, job.folder)
        defaults = tuple(_shown(unswept[name]) if name in unswept else None for name in point)
        steps: list[Any] = [(kind, step, settings) for kind in kinds for step, settings in _ablated(whole, kind)]
        for kind, step, settings in steps or [(None, None, whole)]:
            config_id = fingerprint(entry.name, step, settings.identity())[:12]
            step_label = f"{label} {step}" if step else label
            yield Config(config_id, entry.name, step_label, settings, point, kind, step, defaults=defaults)


def _checked(settings: Settings, folder: Path, place: str) -> Settings:
    """The settings with what the files that they name hold."""
    check_plugin_names(settings)
    try:
        Recipe(settings).check()
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return with_code(PROFILES[settings.profile].with_files(settings, folder), folder)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(_shown(inner) if name == "name" else f"{name}:{_shown(inner)}" for name, inner in value.items())
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _ablated(whole: Settings, kind: str) -> list[tuple[str, Settings]]:
    """Nothing for a system without stages. A stage that is off keeps its parameters, so every row has one m."""
    stages = []
    for stage in STAGES:
        if getattr(whole, stage).enabled:
            stages.append(stage)
        stages += [plugin.name for plugin in whole.enabled_plugins("stage") if plugin.after == stage]
    shown = {stage: _SHOWN.get(stage, stage) for stage in stages}

    def without(off: list[str]) -> Settings:
        built_in = {name: getattr(whole, name).model_copy(update=_OFF) for name in off if name in STAGES}
        plugins = tuple(plugin.model_copy(update=_OFF) if plugin.name in off else plugin for plugin in whole.plugins)
        return whole.model_copy(update=built_in | {"plugins": plugins})

    if not stages:
        return []
    if kind == "leave_one_out":
        return [("full", whole), *((f"−{shown[stage]}", without([stage])) for stage in stages)]
    added = [(f"+{shown[stage]}", without(stages[place + 1 :])) for place, stage in enumerate(stages)]
    return [("baseline", without(stages)), *added]


def _with_baselines(configs: list[Config], baseline: str | None) -> list[Config]:
    """An ablation's rows are tested against its first; all others against the baseline system, at their own point."""
    systems = [config.system for config in configs]
    if baseline and baseline not in systems:
        raise unknown("baseline system", baseline, set(systems))
    baseline = baseline or ("naive" if "naive" in systems else systems[0])
    firsts: dict[tuple[str, str | None, str], str] = {}
    for config in configs:
        firsts.setdefault((config.system, config.ablation, str(config.point)), config.id)
    default = configs[systems.index(baseline)].id

    def compared_with(config: Config) -> str | None:
        system = config.system if config.ablation else baseline
        chosen = firsts.get((system, config.ablation, str(config.point)), default)
        chosen = default if chosen == config.id and not config.ablation else chosen
        return None if chosen == config.id else chosen

    return [replace(config, baseline_id=compared_with(config)) for config in configs]


def configs_table(configs: list[Config]) -> pa.Table:
    about = [
        (
            config.id,
            config.system,
            config.label,
            config.ablation,
            config.step,
            list(config.point),
            config.baseline_id,
            config.recipe.is_prompted,
            list(config.defaults),
        )
        for config in configs
    ]
    table = pa.table(list(map(list, zip(*about, strict=True))), schema=CONFIGS)
    parameters = [_parameters(config) for config in configs]
    for name in dict.fromkeys(name for by_name in parameters for name in by_name):
        values = [by_name.get(name) for by_name in parameters]
        try:
            column = pa.array(values)
        except (pa.ArrowException, OverflowError):  # values of several types
            column = pa.array([None if value is None else _shown(value) for value in values])
        table = table.append_column(name, column)
    return table


def _parameters(config: Config) -> dict[str, Any]:
    """Also under the names that were swept, where those stand for a whole model or stage."""
    parameters = flatten(config.settings.identity())
    return parameters | {
        name: _shown(value)
        for name, value in config.point.items()
        if parameters.get(name) is None and value is not None
    }
