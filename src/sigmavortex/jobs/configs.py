"""A job's configurations: each system at each point of its sweep, and at each step of its ablations."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from sigmavortex.datasets.loading import Dataset
from sigmavortex.errors import InputError, unknown
from sigmavortex.hashing import fingerprint
from sigmavortex.jobs import outside_files, sweeps
from sigmavortex.jobs.ablations import AblationStep, ablation_steps
from sigmavortex.jobs.checks import check_plugin_names
from sigmavortex.jobs.job import Job, SystemEntry, Variation
from sigmavortex.jobs.systems import settings_of, system_layer
from sigmavortex.jobs.unswept import unswept_parameters
from sigmavortex.plugins.files import undeclared_inputs, with_code
from sigmavortex.recipes.recipe import PROFILES, Recipe
from sigmavortex.results.stored.schemas import CONFIGS
from sigmavortex.settings.base import flatten
from sigmavortex.settings.configuration import Settings, full_name
from sigmavortex.settings.methods import Method
from sigmavortex.settings.outside import Outside
from sigmavortex.stages.calibrated.files import with_null_gold_found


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

    @property
    def is_stored(self) -> bool:
        """Whether it is a stored run's."""
        return bool(self.settings.outside and self.settings.outside.system)

    def __getstate__(self) -> dict[str, Any]:
        """The recipe is quicker to make again than to send to a worker."""
        return {name: value for name, value in vars(self).items() if name != "recipe"}


def expand(job: Job, stored: Mapping[str, Outside] | None = None) -> tuple[list[Config], list[str]]:
    """The configurations, and notes on those left out. `stored` describes the systems that are stored runs."""
    by_label: dict[str, Config] = {}
    ids: set[str] = set()
    skipped: dict[str, None] = {}
    for entry in job.systems:
        for config in _of_system(job, entry, (stored or {}).get(entry.name)):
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
    notes += dict.fromkeys(note for each in by_label.values() for note in undeclared_inputs(each.settings, job.folder))
    notes += [note for entry in job.systems for note in _idle_methods(entry, by_label.values())]
    return _with_baselines(list(by_label.values()), job.baseline), notes


def _idle_methods(entry: SystemEntry, configs: Iterable[Config]) -> Iterator[str]:
    own = [config.settings for config in configs if config.system == entry.name]
    for name in {key.partition(".")[0] for key in flatten(entry.set) if "." in key and not key.endswith(".enabled")}:
        methods = [getattr(settings, name, None) for settings in own]
        if methods and all(isinstance(method, Method) and not method.enabled for method in methods):
            yield f"{entry.name} sets a parameter of `{name}`, which is off there. To run it, add `{name}: true`."


def bound_to_corpora(configs: list[Config], datasets: list[Dataset]) -> list[Config]:
    """With the labels in the files that they name looked up in the data sets' corpora."""
    bound = with_null_gold_found([config.settings for config in configs], datasets)
    return [replace(config, settings=settings) for config, settings in zip(configs, bound, strict=True)]


def _of_system(job: Job, entry: SystemEntry, stored: Outside | None) -> Iterator[Config]:
    if entry.columns and entry.source is None:
        raise InputError(f"System {entry.name!r} has `columns`, which describe the file of a `from`.")
    outside = None if entry.source is None else stored or outside_files.describe(job, entry)
    if outside and outside.is_complete:
        outside_files.check_only_measures(entry)
    try:
        base = system_layer(entry.base or ("naive" if outside else entry.name), job.folder)
    except InputError as error:
        if entry.base or not entry.set:
            raise
        raise InputError(f"{error} A system of your own needs a `base`, such as `base: naive`.") from None
    layers = [base, job.models, {"plugins": job.plugins}, job.set, entry.set]
    # Answers that are given stay the same, whatever the job varies.
    varied = Variation() if outside and outside.is_complete else job
    ablations = (varied.ablation if entry.ablation is None else entry.ablation) or []
    # A system with `sweep: []` stands outside the job's sweep.
    points = sweeps.points(entry.sweep or [], [] if entry.sweep == [] else varied.sweep or [])

    def settings_at(point: dict[str, Any], step: str | None, changes: dict[str, Any]) -> Settings:
        place = f"System {_label(entry.name, point, step)}"
        settings = settings_of([*layers, sweeps.as_layer(point), changes], place, job.folder)
        return _checked(outside_files.with_outside(settings, outside) if outside else settings, job.folder, place)

    unswept: dict[str, Any] = {}
    for point in points:
        whole = settings_at(point, None, {})
        if point and not unswept:
            unswept = unswept_parameters(layers, whole.plugins, job.folder)
        defaults = tuple(_shown(unswept[name]) if name in unswept else None for name in point)
        steps = list(ablation_steps(whole, ablations, partial(settings_at, point)))
        if entry.ablation and not steps:
            raise InputError(
                f"System {entry.name!r} has no stage for its `ablation` to take out. "
                "Name the variants, as in `ablation: {fewer passages: {top_k: 1}}`."
            )
        for kind, step, settings in steps or [AblationStep(None, None, whole)]:
            config_id = fingerprint(entry.name, step, settings.identity())[:12]
            label = _label(entry.name, point, step)
            yield Config(config_id, entry.name, label, settings, point, kind, step, defaults=defaults)


def _label(system: str, point: dict[str, Any], step: str | None) -> str:
    return " ".join([system, *(f"{name}={_shown(value)}" for name, value in point.items()), *filter(None, [step])])


def _checked(settings: Settings, folder: Path, place: str) -> Settings:
    """The settings with what the files that they name hold."""
    check_plugin_names(settings)
    settings = with_code(settings, folder)
    try:
        Recipe(settings).check()
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return PROFILES[settings.profile].with_files(settings, folder)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(_shown(inner) if name == "name" else f"{name}:{_shown(inner)}" for name, inner in value.items())
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _with_baselines(configs: list[Config], baseline: str | None) -> list[Config]:
    """An ablation's rows are tested against its first; all others against the baseline system, at their own point."""
    systems = [config.system for config in configs]
    if baseline and baseline not in systems:
        raise unknown("baseline system", baseline, set(systems))
    baseline = baseline or ("naive" if "naive" in systems else systems[0])
    firsts: dict[tuple[str, str | None, str], str] = {}
    for config in configs:
        firsts.setdefault((config.system, config.ablation, str(config.point)), config.id)
    # The baseline's whole system, by the parameters that it sweeps and then by their values.
    offered: dict[tuple[str, ...], dict[str, str]] = {}
    for config in sorted(configs, key=lambda config: config.step not in (None, "full")):
        if config.system == baseline:
            point = _by_full_name(config.point)
            offered.setdefault(tuple(point), {}).setdefault(str([*point.values()]), config.id)
    default = next(iter(next(iter(offered.values())).values()))
    offered = dict(sorted(offered.items(), key=lambda pair: -len(pair[0])))  # the closest match wins

    def compared_with(config: Config) -> str | None:
        if config.ablation:
            chosen = firsts[config.system, config.ablation, str(config.point)]
        else:
            point = _by_full_name(config.point)
            matches = (ids.get(str([point.get(name, ...) for name in names])) for names, ids in offered.items())
            chosen = next((match for match in matches if match and match != config.id), default)
        return None if chosen == config.id else chosen

    return [replace(config, baseline_id=compared_with(config)) for config in configs]


def _by_full_name(point: dict[str, Any]) -> dict[str, Any]:
    return {full_name(name): value for name, value in point.items()}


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
    parameters = flatten(config.settings.identity()) | {"top_k": config.settings.rfg.top_m}
    return parameters | {
        name: _shown(value)
        for name, value in config.point.items()
        if parameters.get(name) is None and value is not None
    }
