"""From a model as a job names it to one that is settled in every respect, fetched, and loaded.

The module of a kind has three functions. `settle(spec, on_gpu)` checks the model and gives the fields that were left
open, `prepare(spec)` downloads and converts it, and `load(spec, threads)` gives the object whose methods run it.
"""

from importlib import import_module
from typing import Any, TypeVar

from sigmavortex.cache.folders import retrievers_folder, servers_folder
from sigmavortex.concurrency.waiting import run_to_end
from sigmavortex.models.engines import engine_modules
from sigmavortex.settings.models import EncoderSpec, ModelSpec, OwnRetrieverSpec, ParserSpec, ServableSpec
from sigmavortex.source_code import source_key
from sigmavortex.storage import Location

Spec = TypeVar("Spec", bound=ModelSpec)


def resolve(spec: Spec, on_gpu: bool, cache: Location | None = None) -> Spec:
    """Fails before any weights are fetched. A server is asked only where there is a cache to remember it in."""
    if isinstance(spec, OwnRetrieverSpec) and cache:
        return spec.model_copy(update={"builds": retrievers_folder(cache).url})
    if isinstance(spec, ServableSpec) and spec.served:
        from sigmavortex.models.served import connection, settling  # the client is slow to import

        connection.api_key(spec)
        return run_to_end(settling.settled(spec, servers_folder(cache))) if cache else spec
    if not spec.is_loaded_here:
        return spec
    spec = spec.model_copy(update=import_module(_module_of(spec)).settle(spec, on_gpu))
    # What `settle` decides is in the spec by now, so only the code that runs the model counts.
    starts = [f"{_module_of(spec)}:load", *engine_modules(spec)]
    if isinstance(spec, EncoderSpec | ParserSpec):  # an index holds what they make of each passage's `content`
        starts.append("sigmavortex.records:Passage")
    return spec.model_copy(update={"code": source_key(*starts)})


def prepare(spec: ModelSpec) -> None:
    """Downloads and converts a resolved model now, where the user sees the progress."""
    if spec.is_loaded_here:
        import_module(_module_of(spec)).prepare(spec)


def load(spec: ModelSpec, threads: int) -> Any:
    return import_module(_module_of(spec)).load(spec, threads)


def _module_of(spec: ModelSpec) -> str:
    return f"sigmavortex.models.{spec.kind}"
