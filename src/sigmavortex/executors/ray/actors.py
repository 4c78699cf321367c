"""The Ray actors and the one Ray task.

Actors ask for no CPU: tasks that hold every core wait for them, so on two cores they could never start otherwise.
"""

import queue
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, cast

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from sigmavortex.executors.broker import Broker, Replica
from sigmavortex.executors.executor import Services
from sigmavortex.executors.ray.startup import restore_home
from sigmavortex.index.dense import flat
from sigmavortex.index.shard import Exact, ShardCall, ShardHost
from sigmavortex.models.host import ModelHost, usable_cores
from sigmavortex.settings.models import ModelSpec
from sigmavortex.stages.block import Calls
from sigmavortex.storage import Location

# Faults are retried, bugs are not. No actor holds anything that the cache and the index folder do not.
_RETRIES = 5
_RESTARTED = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": _RETRIES}
_SPREAD = {"scheduling_strategy": "SPREAD"}
_MOST_PARSERS = 32
# By model key, a placement group of one GPU for each replica.
Gpus = Mapping[str, Sequence[Any]]


@ray.remote(**_RESTARTED, **_SPREAD)
class ModelActor(ModelHost):
    def __init__(self, spec: ModelSpec) -> None:
        restore_home()
        super().__init__(spec)


@ray.remote(**_RESTARTED, **_SPREAD)
class ShardActor(ShardHost):
    def __init__(self, exact: Exact = flat) -> None:
        restore_home()
        super().__init__(exact)

    def run_all(self, calls: list[ShardCall]) -> list[tuple[Any, float]]:
        return [self.run(call) for call in calls]


@ray.remote(**_RESTARTED, max_concurrency=256)
class BrokerActor(Broker):
    def __init__(self, cache: Location, gpus: Gpus) -> None:
        restore_home()
        super().__init__(cache, partial(start_replicas, gpus))


def replica_count(spec: ModelSpec, nodes: int, cores: float) -> int:
    """On CPUs: one per node, where it uses every core. spaCy uses one core, so it gets one per core."""
    if spec.replicas or spec.served:
        return spec.replicas or 1
    return max(min(int(cores), _MOST_PARSERS * nodes), 1) if spec.kind == "parser" else nodes


def share_of(gpu: Any, share: float | None) -> dict[str, Any]:
    """The options that put an actor on one GPU's placement group."""
    return {"num_gpus": share, "scheduling_strategy": PlacementGroupSchedulingStrategy(gpu)}


def start_replicas(gpus: Gpus, spec: ModelSpec) -> list[Replica]:
    """Work goes only to replicas that have started, so one that waits for a new node holds nothing up."""
    nodes = sum(node["Alive"] for node in ray.nodes())
    on_gpus = [share_of(group, spec.gpus) for group in gpus.get(spec.key, ())]
    places = on_gpus or [{}] * replica_count(spec, nodes, ray.cluster_resources().get("CPU", 1))
    if not spec.threads and len(places) > nodes:
        spec = spec.model_copy(update={"threads": max(usable_cores() * nodes // len(places), 1)})
    idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for place in places:
        actor = cast(Any, ModelActor).options(**place).remote(spec)
        actor.__ray_ready__.remote().future().add_done_callback(lambda _, started=actor: idle.put(started))

    def run(method: str, inputs: Sequence[Any]) -> tuple[list[Any], float]:
        actor = idle.get()
        try:
            return call_actor(actor, "run", method, inputs)
        finally:
            idle.put(actor)

    return [run] * len(places)


def call_actor(actor: Any, method: str, *arguments: Any, **options: Any) -> Any:
    return ray.get(getattr(actor, method).remote(*arguments, **options))


class _RemoteCalls:
    def __init__(self, broker: Any) -> None:
        self.ask, self.recall, self.keep = (partial(call_actor, broker, name) for name in ("ask", "recall", "keep"))


def _scatter(actors: Sequence[Any], turn: int, calls: list[ShardCall]) -> list[tuple[Any, float]]:
    """A shard always goes to the same actor or, where actors outnumber shards, to one of the same few."""
    shards = len(calls[0].folder.shards)
    first = shards * (turn % max(len(actors) // shards, 1))
    # One message to an actor, however many shards it has: the queries then travel once.
    places = defaultdict(list)
    for place, call in enumerate(calls):
        places[(first + call.shard) % len(actors)].append(place)
    replies = ray.get([actors[number].run_all.remote([calls[at] for at in own]) for number, own in places.items()])
    results = dict(zip(chain(*places.values()), chain(*replies), strict=True))
    return [results[place] for place in range(len(calls))]


@ray.remote(num_cpus=1, max_retries=_RETRIES, retry_exceptions=[ray.exceptions.RayActorError])
def run_task(broker: Any, shard_actors: Sequence[Any], function: Callable[..., Any], *task: Any) -> Any:
    restore_home()
    scatter = partial(_scatter, shard_actors, random.randrange(1 << 16))
    return function(Services(cast(Calls, _RemoteCalls(broker)), scatter), *task)


@ray.remote(num_cpus=0)
def sees(file: Location) -> bool:
    restore_home()
    return file.exists()
