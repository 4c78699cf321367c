"""Settling the models of a job's configurations: their revisions, precisions and shares of the GPUs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from sigmavortex.models import resolving
from sigmavortex.recipes.recipe import Recipe
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import GPU_STEPS, ModelSpec, ParserSpec
from sigmavortex.storage import Location

_SERVERS_ASKED_AT_ONCE = 8


def settle_models(
    recipes: Sequence[Recipe], gpus: int, for_search: float, cache: Location | None = None
) -> list[Settings]:
    """Where there are GPUs, every network gets an equal share of each, unless its `gpus` says otherwise."""
    wanted = list(dict.fromkeys(role_and_spec for recipe in recipes for role_and_spec in recipe.models.items()))
    networks = {spec.key: spec for _, spec in wanted if can_use_gpu(spec)}.values()
    room = min(gpus * (1 - for_search) - sum(spec.gpus or 0 for spec in networks), 1 - for_search)
    sharers = sum(spec.gpus is None for spec in networks)
    # Rounded down, so that the shares fit.
    equal_share = room * GPU_STEPS // sharers / GPU_STEPS if sharers and room > 0 else None

    def settled(role: str, spec: ModelSpec) -> ModelSpec:
        share = (equal_share if spec.gpus is None else spec.gpus) if can_use_gpu(spec) else None
        return resolving.resolve(spec.model_copy(update={"gpus": share, "role": role}), bool(share), cache)

    # Servers are slow to answer, so they are asked side by side.
    with ThreadPoolExecutor(_SERVERS_ASKED_AT_ONCE) as threads:
        asked = {(role, spec): threads.submit(settled, role, spec) for role, spec in wanted if spec.served}
        resolved = {(role, spec): settled(role, spec) for role, spec in wanted if not spec.served}
        resolved |= {role_and_spec: future.result() for role_and_spec, future in asked.items()}
    return [
        recipe.settings.model_copy(update={role: resolved[role, spec] for role, spec in recipe.models.items()})
        for recipe in recipes
    ]


def can_use_gpu(spec: ModelSpec) -> bool:
    is_for_cpu = isinstance(spec, ParserSpec) or (spec.precision == "int8" and not spec.gpus)
    return spec.is_loaded_here and not is_for_cpu
