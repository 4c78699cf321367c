"""Making a plan definite for the hardware that it will run on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sigmavortex.executors.executor import Executor
from sigmavortex.executors.gpu_places import SearchShare
from sigmavortex.indexing.named_index import bind_named_index
from sigmavortex.jobs.plan import Plan
from sigmavortex.models import resolving
from sigmavortex.settings.models import ReaderSpec
from sigmavortex.storage import Location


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
    """Resolves the models and books their GPUs, and fetches them if they run on this machine.

    With `roles`, only models of those roles will run, and no server is asked but theirs.
    """
    gpus = executor.resources().gpus
    search = search_share(plan, gpus)
    asks_servers = not roles or any(model.served and model.kind in roles for model in plan.models)
    resolved = plan.resolve_models(gpus, search.share, asks_servers)
    models = [model for model in resolved.models if not roles or model.role in roles]
    executor.use_models(models, search)
    for model in models:
        if executor.is_local:
            resolving.prepare(model)
        elif model.is_loaded_here and Path(model.name).is_dir():
            executor.check_shared(Location.of(model.name) / "config.json")
    sampling = [model for model in models if isinstance(model, ReaderSpec) and "temperature" in model.omit]
    notes = [f"The {model.label} is sent no temperature, so its replies may be samples." for model in sampling]
    return replace(resolved, notes=[*resolved.notes, *notes])
