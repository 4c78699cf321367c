"""Running a job's tasks on Ray."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, cast

import ray
from ray.util import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Resources, Result, on_gpu
from sigmavortex.executors.gpu_places import gpu_places
from sigmavortex.executors.ray.actors import BrokerActor, ShardActor, call_actor, run_task, sees, share_of
from sigmavortex.settings.models import ModelSpec
from sigmavortex.storage import Location

_CORES_PER_SHARD_ACTOR = 4
# At the cluster's size, which may grow while long tasks run.
_SECONDS_BETWEEN_LOOKS = 10


class RayExecutor:
    def __init__(self, cache: Location, is_local: bool) -> None:
        self.is_local = is_local
        self._cache = cache
        self._places: dict[str, list[int]] = {}
        self._for_search = 0.0
        self._gpus: list[Any] = []
        self._shard_actors: list[Any] = []
        self._started_broker: Any = None

    @property
    def _broker(self) -> Any:
        if self._started_broker is None:
            gpus = {key: [self._gpus[number] for number in own] for key, own in self._places.items()}
            # Beside the driver, so that losing a worker node never takes every model with it.
            here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
            self._started_broker = cast(Any, BrokerActor).options(scheduling_strategy=here).remote(self._cache, gpus)
        return self._started_broker

    def resources(self) -> Resources:
        total = ray.cluster_resources()
        return Resources(len(_nodes()), int(total.get("CPU", 0)), int(total.get("GPU", 0)))

    def use_models(self, models: Sequence[ModelSpec], for_search: float = 0) -> None:
        present = self.resources().gpus
        places = gpu_places(models, present, can_grow=not self.is_local, for_search=for_search)
        if (places, for_search) == (self._places, self._for_search):
            return
        self.close()
        wanted = max((number + 1 for own in places.values() for number in own), default=0)
        wanted = max(wanted, present, 1) if for_search else wanted
        self._places, self._for_search = places, for_search
        self._gpus = [placement_group([{"GPU": 1}]) for _ in range(wanted)]
        if wanted > present:
            message = "The job asks for %d GPUs and the cluster has %d. A model waits until one has room for it."
            logging.getLogger(__name__).warning(message, wanted, present)

    def use_shards(self, shards: int) -> None:
        if self._for_search:
            self._shard_actors = self._shard_actors or [
                cast(Any, ShardActor).options(**share_of(gpu, self._for_search)).remote(on_gpu)
                for gpu in self._arrived_gpus()
            ]
            return
        cores = self.resources().cores
        wanted = max(min(shards, cores), cores // _CORES_PER_SHARD_ACTOR, 1)
        self._shard_actors += [cast(Any, ShardActor).remote() for _ in range(wanted - len(self._shard_actors))]

    def _arrived_gpus(self) -> list[Any]:
        """At least one. A shard stays with its actor, so one that waited for a node would hold up every search."""
        ready = {gpu.ready(): gpu for gpu in self._gpus}
        present = min(max(self.resources().gpus, 1), len(ready))
        ray.wait(list(ready))
        return [ready[each] for each in ray.wait(list(ready), num_returns=present, timeout=_SECONDS_BETWEEN_LOOKS)[0]]

    def map(self, function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        waiting = iter(tasks)
        running: list[Any] = []
        try:
            while True:
                # A task that waits for an actor gives its core back, so Ray would start a process for every task.
                room = max(self.resources().cores, 2) - len(running)
                for task in islice(waiting, max(room, 0)):
                    running.append(run_task.remote(self._broker, self._shard_actors, function, *task))
                if not running:
                    return
                done, running = ray.wait(running, timeout=_SECONDS_BETWEEN_LOOKS)
                with _plain_errors():
                    results = ray.get(done)
                yield from results
        finally:
            for abandoned in running if ray.is_initialized() else []:
                ray.cancel(abandoned)

    def served(self) -> Counter[str]:
        try:
            return call_actor(self._broker, "served")
        except ray.exceptions.RayError:
            return Counter()

    def check_shared(self, file: Location) -> None:
        if self.is_local:
            return
        nodes = _nodes()
        strategies = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
        with _plain_errors():
            seen = ray.get([sees.options(scheduling_strategy=strategy).remote(file) for strategy in strategies])
        if not all(seen):
            raise InputError(
                f"The node {nodes[seen.index(False)]['NodeManagerAddress']} cannot see {file.parent}. "
                "Put --out, --cache, index.path and model folders on a shared file system, or all but models on S3."
            )

    def close(self) -> None:
        for actor in self._shard_actors:
            ray.kill(actor)
        if self._started_broker is not None:
            ray.kill(self._started_broker)  # the models' actors are its own, and end with it
        for gpu in self._gpus:
            remove_placement_group(gpu)
        self._started_broker, self._gpus, self._shard_actors = None, [], []


def _nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Errors of the user's input or disk reach the user as they were raised."""
    try:
        yield
    except ray.exceptions.RayError as error:
        cause: BaseException = error
        while isinstance(cause, ray.exceptions.RayTaskError):
            cause = cause.cause
        if isinstance(cause, ray.exceptions.RayError):
            reason = str(cause).strip().partition("\n")[0]
            raise InputError(
                f"Ray lost a worker again and again ({reason}). Run the same command to resume."
            ) from error
        if isinstance(cause, InputError | OSError):
            raise cause from None
        raise
