"""The Ray actors and the one Ray task.

Actors ask for no CPU: tasks that hold every core wait for them, so on two cores they could never start otherwise.
"""

import math
import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import ray

from sigmavortex.index.shard import ShardCall, ShardHost
from sigmavortex.jobs.broker import Broker, Replica
from sigmavortex.jobs.executor import Services
from sigmavortex.jobs.ray_startup import restore_home
from sigmavortex.models.host import ModelHost, usable_cores
from sigmavortex.settings.models import ModelSpec
from sigmavortex.stages.block import Calls
from sigmavortex.storage import Location

# Faults are retried, bugs are not. No actor holds anything that the cache and the index folder do not.
_RETRIES = 5
_RESTARTED = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": _RETRIES}
_SPREAD = {"scheduling_strategy": "SPREAD"}
_MOST_PARSERS = 32


@ray.remote(**_RESTARTED, **_SPREAD)
class ModelActor(ModelHost):
    def __init__(self, spec: ModelSpec) -> None:
        restore_home()
        super().__init__(spec)


@ray.remote(**_RESTARTED, **_SPREAD)
class ShardActor(ShardHost):
    def __init__(self) -> None:
        restore_home()
        super().__init__()


@ray.remote(**_RESTARTED, max_concurrency=256)
class BrokerActor(Broker):
    def __init__(self, cache: Location) -> None:
        restore_home()
        super().__init__(cache, start_replicas)


def replica_count(spec: ModelSpec, nodes: int, cores: float, gpus: float) -> int:
    """One per GPU, or else per node, where it uses every core. spaCy uses one core, so it gets one per core."""
    if spec.replicas or spec.served:
        return spec.replicas or 1
    if spec.gpus:
        return max(math.floor(gpus / math.ceil(spec.gpus)), 1)
    return max(min(int(cores), _MOST_PARSERS * nodes), 1) if spec.kind == "parser" else nodes


def start_replicas(spec: ModelSpec) -> list[Replica]:
    resources, nodes = ray.cluster_resources(), sum(node["Alive"] for node in ray.nodes())
    count = replica_count(spec, nodes, resources.get("CPU", 1), resources.get("GPU", 0))
    if not spec.threads and count > nodes:
        spec = spec.model_copy(update={"threads": max(usable_cores() * nodes // count, 1)})
    actors = [cast(Any, ModelActor).options(num_gpus=spec.gpus or 0).remote(spec) for _ in range(count)]
    return [partial(call_actor, actor, "run") for actor in actors]


def call_actor(actor: Any, method: str, *arguments: Any, **options: Any) -> Any:
    return ray.get(getattr(actor, method).remote(*arguments, **options))


class _RemoteCalls:
    def __init__(self, broker: Any) -> None:
        self.ask, self.recall, self.keep = (partial(call_actor, broker, name) for name in ("ask", "recall", "keep"))


def _scatter(actors: Sequence[Any], turn: int, calls: list[ShardCall]) -> list[tuple[Any, float]]:
    """A shard always goes to the same actor or, where actors outnumber shards, to one of the same few."""
    shards = len(calls[0].folder.shards)
    first = shards * (turn % max(len(actors) // shards, 1))
    return ray.get([actors[(first + call.shard) % len(actors)].run.remote(call) for call in calls])


@ray.remote(num_cpus=1, max_retries=_RETRIES, retry_exceptions=[ray.exceptions.RayActorError])
def run_task(broker: Any, shard_actors: Sequence[Any], function: Callable[..., Any], *task: Any) -> Any:
    restore_home()
    scatter = partial(_scatter, shard_actors, random.randrange(1 << 16))
    return function(Services(cast(Calls, _RemoteCalls(broker)), scatter), *task)


@ray.remote(num_cpus=0)
def sees(file: Location) -> bool:
    restore_home()
    return file.exists()
