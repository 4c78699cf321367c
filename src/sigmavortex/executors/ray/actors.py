"""The Ray actors: workers, which run the stages' tasks, the queues, the models and the shards.

None asks Ray for a CPU. They wait for each other, so on two cores they could never all start otherwise. None holds
anything that the cache and the index folder do not, so any can be started again.
"""

import asyncio
import gc
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from sigmavortex.executors.executor import scan_on_gpu
from sigmavortex.executors.queues import Queues
from sigmavortex.executors.ray.startup import restore_home
from sigmavortex.executors.replicas import LocalModel, Replica
from sigmavortex.executors.services import GARBAGE_THRESHOLDS, Services
from sigmavortex.index.host import ShardHost
from sigmavortex.log import start_logging
from sigmavortex.machine import usable_cores
from sigmavortex.settings.models import ModelSpec, ParserSpec
from sigmavortex.storage import Location

# Faults are retried, and bugs are not. Ray takes up to a minute to declare a node dead, and the retries, which come
# at most five seconds apart, must outlast that.
_RESTARTED = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": 24}
_SPREAD = {"scheduling_strategy": "SPREAD"}
# Callers bound what is in flight, so an asynchronous actor takes all that comes.
_UNBOUNDED = 1_000_000
_MOST_PARSERS_A_NODE = 32

# By model key, a placement group of one GPU for each replica.
Gpus = Mapping[str, Sequence[Any]]


async def call(actor: Any, method: str, *arguments: Any) -> Any:
    reference = getattr(actor, method).remote(*arguments)
    try:
        return await reference
    except asyncio.CancelledError:
        if method == "ask":  # so that the queue sends nothing more for this caller
            ray.cancel(reference)
        raise
    except ray.exceptions.RayTaskError as error:
        raise root_cause(error) from error


def root_cause(error: BaseException) -> BaseException:
    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    return error


@ray.remote(**_RESTARTED, max_concurrency=_UNBOUNDED)
class WorkerActor:
    """Runs the tasks of many blocks at once on one core: while one waits for a model, another computes."""

    def __init__(self, cache: Location, is_beside_shards: bool) -> None:
        restore_home()
        gc.set_threshold(*GARBAGE_THRESHOLDS)
        self._queues: Any = None
        self._services = Services(cache, lambda *message: call(self._queues, *message), is_beside_shards)

    async def run(self, queues: Any, shard_actors: Sequence[Any], function: Callable[..., Any], *arguments: Any) -> Any:
        """The other actors come with each task, since Ray cannot restart an actor whose constructor was given one."""
        self._queues = self._queues or queues
        if len(shard_actors) != len(self._services.shards.hosts):
            self._services.shards.hosts = [partial(call, actor) for actor in shard_actors]
        return await self._services.run(function, *arguments)


@ray.remote(**_RESTARTED, max_concurrency=_UNBOUNDED)
class QueuesActor(Queues):
    def __init__(self, cache: Location, gpus: Gpus, is_local: bool, is_verbose: bool) -> None:
        restore_home()
        if is_verbose:
            start_logging()
        super().__init__(cache, partial(_start_replicas, gpus, is_local))


@ray.remote(**_RESTARTED, **_SPREAD)
class ModelActor(LocalModel):
    def __init__(self, spec: ModelSpec, sharers: int) -> None:
        """`sharers` is the number of its model's replicas on a node."""
        restore_home()
        super().__init__(spec.model_copy(update={"threads": spec.threads or max(usable_cores() // sharers, 1)}))


@ray.remote(**_RESTARTED, **_SPREAD, max_concurrency=4)
class ShardActor(ShardHost):
    def __init__(self, threads: int, on_gpu: bool = False, is_demanded: bool = False) -> None:
        restore_home()
        super().__init__(threads, partial(scan_on_gpu, is_demanded=is_demanded) if on_gpu else None)


@ray.remote(num_cpus=0)
def sees(file: Location) -> bool:
    restore_home()
    return file.exists()


def share_of(gpu: Any, share: float | None) -> dict[str, Any]:
    """The options that put an actor on one GPU's placement group."""
    return {"num_gpus": share, "scheduling_strategy": PlacementGroupSchedulingStrategy(gpu)}


def _replicas_on_cpus(spec: ModelSpec, nodes: int, cores: int) -> int:
    """One a node, where it uses every core. spaCy uses one core, so it gets one a core."""
    if spec.replicas:
        return spec.replicas
    return min(cores, _MOST_PARSERS_A_NODE * nodes) if isinstance(spec, ParserSpec) else nodes


def _start_replicas(gpus: Gpus, is_local: bool, spec: ModelSpec) -> list[Awaitable[Replica]]:
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cores = max(int(sum(node.get("CPU", 0) for node in alive)), 1)
    on_gpus = [share_of(group, spec.gpus) for group in gpus.get(spec.key, ())]
    places = on_gpus or [{}] * _replicas_on_cpus(spec, len(alive), cores)
    sharers = -(-len(places) // len(alive))
    if is_local and not spec.threads:  # `--workers` may be fewer than the machine's cores
        spec = spec.model_copy(update={"threads": max(cores // sharers, 1)})
    # Enough threads for its lanes on the largest node, and for the fitting of prompts beside them.
    threads = (spec.threads or usable_cores() + int(max(node.get("CPU", 0) for node in alive))) + 8

    async def start(place: dict[str, Any]) -> Replica:
        actor = cast(Any, ModelActor).options(**place, max_concurrency=threads).remote(spec, sharers)
        return Replica(await call(actor, "start"), partial(call, actor, "run"))

    return [start(place) for place in places]
