"""Making a plan definite for the hardware that it will run on."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Executor
from sigmavortex.executors.gpu_places import SearchShare, gpu_places
from sigmavortex.indexing.memory import fitted_to_memory
from sigmavortex.indexing.named_index import bind_named_index
from sigmavortex.jobs.configs import Config
from sigmavortex.jobs.model_settling import can_use_gpu
from sigmavortex.jobs.plan import Plan
from sigmavortex.models import engines, resolving
from sigmavortex.models.gpus import Gpu, fullest_gpu
from sigmavortex.models.sources import files
from sigmavortex.settings.models import GPU_STEPS, ModelSpec, ReaderSpec
from sigmavortex.storage import Location

# Beside its weights, a model needs room for its process's context and for a batch, which shrinks to what is left.
_ROOM_PER_WEIGHT, _WORKING_BYTES = 1.15, 1 << 30
# Converting the default reader takes about half of this.
_BYTES_PER_TRIAL = 6 << 30


def prepare_plan(plan: Plan, executor: Executor, loads_ahead: bool = False) -> Plan:
    """The plan with its models placed, and bound to the index that it names. They may start loading at once."""
    plan = place_models(plan, executor)
    if loads_ahead:
        executor.expect([model for model in plan.models if model.is_loaded_here])
    return bind_named_index(plan, executor)


def search_share(plan: Plan, gpus: int) -> SearchShare:
    is_exact = any(config.recipe.all_settings.encodes and not config.settings.search.factory for config in plan.configs)
    return SearchShare.of(plan.job.index.gpus, plan.models, gpus if is_exact else 0)


def place_models(plan: Plan, executor: Executor, roles: Sequence[str] = ()) -> Plan:
    """Resolves the models, fetches them, has their engines tried, and books their GPUs. Search is fitted too.

    With `roles`, only models of those roles will run, and no server is asked but theirs.
    """

    def running(plan: Plan) -> list[ModelSpec]:
        return [model for model in plan.models if not roles or model.role in roles]

    gpus = executor.resources().gpus
    search = search_share(plan, gpus)
    is_gpu_used = gpus and (search.share or any(map(can_use_gpu, plan.models)))
    gpu = executor.call_beside_models(True, fullest_gpu) if is_gpu_used else None
    plan = fitted_to_gpus(plan, gpu, gpus, search, roles)
    asks_servers = not roles or any(model.served and model.kind in roles for model in plan.models)
    plan = plan.resolve_models(gpus, search.share, executor.cache if asks_servers else None)
    plan = fitted_to_memory(plan, executor.resources().memory, gpus * gpu.free_bytes if gpu and search.share else 0)
    alone = [model.model_copy(update={"replicas": 1}) for model in running(plan)]
    gpu_places(alone, gpus, not executor.is_local, search.share)  # what can never fit is refused before its download
    plan = _with_proven_engines(plan, [model for model in running(plan) if model.is_loaded_here], executor)
    executor.use_models(running(plan), search)
    sampling = [model for model in running(plan) if isinstance(model, ReaderSpec) and "temperature" in model.omit]
    notes = [f"The {model.label} is sent no temperature, so its replies may be samples." for model in sampling]
    return replace(plan, notes=[*plan.notes, *notes])


def fitted_to_gpus(plan: Plan, gpu: Gpu | None, gpus: int, search: SearchShare, roles: Sequence[str] = ()) -> Plan:
    """Each network that has no `gpus` gets the share that its size calls for, or the CPU if there is no room for it.

    `gpu` is None where nothing is known of the GPUs. The networks then share them equally.
    """
    if gpu is None:
        return plan
    models = {spec.key: (role, spec) for config in plan.configs for role, spec in config.recipe.models.items()}
    changes: dict[str, dict[str, Any]] = {}
    for key, (role, model) in models.items():
        if can_use_gpu(model) and model.gpus != 0 and (not roles or role in roles):
            settled = resolving.resolve(model.model_copy(update={"role": role}), on_gpu=True)
            precision = settled.precision
            if (model.precision, precision) == ("auto", "bf16") and not gpu.has_bf16:
                precision = "fp32" if engines.overflows_fp16(settled) else "fp16"
            needed = _ROOM_PER_WEIGHT * files.weight_bytes(settled, precision) + _WORKING_BYTES
            share = math.ceil(GPU_STEPS * needed / max(gpu.free_bytes, 1)) / GPU_STEPS
            changes[key] = {"precision": precision, "gpus": model.gpus or share}
        elif can_use_gpu(model):
            changes[key] = {"gpus": 0}
    placed, notes = [], []
    # What the job has placed itself stays. Then the largest come first, since they gain most from a GPU.
    for key in sorted(changes, key=lambda key: (not models[key][1].gpus, -changes[key]["gpus"])):
        role, model = models[key]
        placed.append(model.model_copy(update=changes[key] | {"role": role, "replicas": 1}))
        try:
            gpu_places(placed, gpus, can_grow=False, for_search=search.share)
        except InputError:
            if not model.gpus:
                changes[key] = {"gpus": 0}
                free = decimal(gpu.free_bytes)
                notes.append(f"The {placed.pop().label} runs on the CPU. A GPU has {free} free, and no room for it.")
    return _with_models(plan, lambda model: model.model_copy(update=changes.get(model.key)), notes)


def _with_proven_engines(plan: Plan, models: Sequence[ModelSpec], executor: Executor) -> Plan:
    """A model whose engine fails its trial is changed before anything is cached or indexed under its key."""
    changes: dict[str, dict[str, Any]] = {}

    def prove(given: ModelSpec) -> str | None:
        model, first_fault = given, None
        while True:
            try:
                executor.call_beside_models(bool(model.gpus), resolving.prepare, model)
            except engines.EngineFault as fault:
                first_fault = first_fault or f"The {model.label} failed {engines.manner(model)}: {fault.reason}."
                changes[given.key] = changes.get(given.key, {}) | engines.safer(model)
                model = changed(given)
            else:
                return first_fault and f"{first_fault} It runs {engines.manner(model)}."

    def changed(model: ModelSpec) -> ModelSpec:
        if model.key not in changes:
            return model
        safer = model.model_copy(update=changes[model.key])
        return resolving.resolve(safer, on_gpu=bool(safer.gpus))

    resources, trials = executor.resources(), []
    with ThreadPoolExecutor(max(min(resources.cores, resources.memory // _BYTES_PER_TRIAL), 1)) as threads:
        for model in models:
            if executor.is_local:  # on this thread, which Ctrl-C reaches, and while the earlier models are converted
                resolving.prepare(engines.in_stock_library(model))
            elif Path(model.name).is_dir():
                executor.check_shared(Location.of(model.name) / "config.json")
            # A cluster may have no node for it yet. Each replica still holds the trial, and stops the run if it fails.
            if resources.gpus or not model.gpus:
                trials.append(threads.submit(prove, model))
    return _with_models(plan, changed, [note for trial in trials if (note := trial.result())])


def _with_models(plan: Plan, change: Callable[[ModelSpec], ModelSpec], notes: Sequence[str]) -> Plan:
    def changed(config: Config) -> Config:
        models = {role: new for role, model in config.recipe.models.items() if (new := change(model)) is not model}
        return replace(config, settings=config.settings.model_copy(update=models)) if models else config

    return replace(plan, configs=list(map(changed, plan.configs)), notes=[*plan.notes, *notes])
