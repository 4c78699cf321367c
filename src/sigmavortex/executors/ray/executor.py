"""Running a job's tasks on Ray."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import ray
from ray.util import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sigmavortex.errors import InputError
from sigmavortex.executors.executor import SECONDS_BETWEEN_LOOKS, Executor, Resources, Result
from sigmavortex.executors.gpu_places import SearchShare, gpu_places
from sigmavortex.executors.ray.actors import QueuesActor, ShardActor, WorkerActor, root_cause, sees, share_of
from sigmavortex.executors.ray.startup import restore_home
from sigmavortex.log import is_verbose
from sigmavortex.machine import usable_memory
from sigmavortex.settings.models import GPU_STEPS, ModelSpec
from sigmavortex.storage import Location

_CORES_PER_SHARD_ACTOR = 4
_SECONDS_TO_CLOSE = 10


@dataclass
class _Worker:
    actor: Any
    node: str
    tasks: int = 0


class RayExecutor(Executor):
    def __init__(self, cache: Location, is_local: bool, most_workers: int | None = None) -> None:
        self.is_local, self.cache, self._most_workers = is_local, cache, most_workers
        self._places: dict[str, list[int]] = {}
        self._search = SearchShare()
        self._gpus: list[Any] = []
        self._shard_actors: list[Any] = []
        self._workers: list[_Worker] = []
        self._started_queues: Any = None
        self._last_look: tuple[float, list[dict[str, Any]]] = float("-inf"), []
        self._lock = threading.RLock()

    @property
    def _queues(self) -> Any:
        with self._lock:
            if self._started_queues is None:
                gpus = {key: [self._gpus[number] for number in numbers] for key, numbers in self._places.items()}
                # Beside the driver, so that losing a worker node never takes every model with it.
                here = _on_node(ray.get_runtime_context().get_node_id())
                self._started_queues = (
                    cast(Any, QueuesActor).options(**here).remote(self.cache, gpus, self.is_local, is_verbose())
                )
            return self._started_queues

    def _nodes(self) -> list[dict[str, Any]]:
        if time.monotonic() > self._last_look[0] + 1:
            self._last_look = time.monotonic(), [node for node in ray.nodes() if node["Alive"]]
        return self._last_look[1]

    def resources(self) -> Resources:
        nodes = self._nodes()
        cores, gpus = (int(sum(node["Resources"].get(name, 0) for node in nodes)) for name in ("CPU", "GPU"))
        memory = sum(node["Resources"].get(name, 0) for node in nodes for name in ("memory", "object_store_memory"))
        return Resources(len(nodes), cores, gpus, usable_memory() if self.is_local else int(memory))

    def call_beside_models(self, on_gpu: bool, function: Callable[..., Result], *arguments: Any) -> Result:
        if self.is_local:
            return function(*arguments)
        task = ray.remote(num_cpus=0, num_gpus=1 / GPU_STEPS if on_gpu else 0)(_at_home)
        return cast(Result, _as_future(task.remote(function, *arguments)).result())

    def workers(self) -> int:
        return self._most_workers or max(self.resources().cores, 1)

    def use_models(self, models: Sequence[ModelSpec], search: SearchShare = SearchShare()) -> None:  # noqa: B008
        present = self.resources().gpus
        places = gpu_places(models, present, can_grow=not self.is_local, for_search=search.share)
        if (places, search) == (self._places, self._search):
            return
        self.close()
        wanted = max((number + 1 for numbers in places.values() for number in numbers), default=0)
        wanted = max(wanted, present, 1) if search.share else wanted
        self._places, self._search = places, search
        self._gpus = [placement_group([{"GPU": 1}]) for _ in range(wanted)]
        if wanted > present:
            message = "The job asks for %d GPUs and the cluster has %d. A model waits until one has room for it."
            logging.getLogger(__name__).warning(message, wanted, present)

    def use_shards(self, shards: int, passages: int) -> None:
        if self._shard_actors:
            return
        cores, actor = self.workers(), cast(Any, ShardActor)
        if self._search.is_worth_it(passages):
            gpus = self._arrived_gpus()
            on_gpus = (actor.options(**share_of(gpu, self._search.share)) for gpu in gpus)
            threads = max(cores // len(gpus), 1)
            self._shard_actors = [placed.remote(threads, True, self._search.is_demanded) for placed in on_gpus]
            return
        # On a cluster they also serve BM25, which uses one core of a process.
        count = 1 if self.is_local else max(min(shards, cores), cores // _CORES_PER_SHARD_ACTOR)
        self._shard_actors = [actor.remote(cores // count) for _ in range(count)]

    def _arrived_gpus(self) -> list[Any]:
        """At least one. A shard stays with its actor, so one that waited for a node would hold up every search."""
        by_signal = {gpu.ready(): gpu for gpu in self._gpus}
        present = min(max(self.resources().gpus, 1), len(by_signal))
        ray.wait(list(by_signal))
        arrived, _ = ray.wait(list(by_signal), num_returns=present, timeout=SECONDS_BETWEEN_LOOKS)
        return [by_signal[signal] for signal in arrived]

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        with self._lock:
            worker = self._least_busy_worker()
            worker.tasks += 1

        def on_end(_: object) -> None:
            with self._lock:
                worker.tasks -= 1

        future = _as_future(worker.actor.run.remote(self._queues, self._shard_actors, function, *arguments))
        future.add_done_callback(on_end)
        return future

    def _least_busy_worker(self) -> _Worker:
        """A new one starts only when all are busy, on the node that has most cores to spare."""
        if len(self._workers) < self.workers() and all(worker.tasks for worker in self._workers):
            taken = Counter(worker.node for worker in self._workers)
            node = max(self._nodes(), key=lambda node: node["Resources"].get("CPU", 0) - taken[node["NodeID"]])[
                "NodeID"
            ]
            actor = cast(Any, WorkerActor).options(**_on_node(node)).remote(self.cache, self.is_local)
            self._workers.append(_Worker(actor, node))
        return min(self._workers, key=lambda worker: worker.tasks)

    def call_queues(self, method: str, *arguments: Any) -> Future[Any]:
        return _as_future(getattr(self._queues, method).remote(*arguments))

    def check_shared(self, file: Location) -> None:
        if self.is_local:
            return
        for node, seen in [(node, sees.options(**_on_node(node["NodeID"])).remote(file)) for node in self._nodes()]:
            if not _as_future(seen).result():
                raise InputError(
                    f"The node {node['NodeManagerAddress']} cannot see {file.parent}. Put --out, --cache, index.path "
                    "and model folders on a shared file system, or all but models on S3."
                )

    def close(self) -> None:
        for actor in (*(worker.actor for worker in self._workers), *self._shard_actors):
            ray.kill(actor)
        if self._started_queues is not None:
            ray.wait([self._started_queues.close.remote()], timeout=_SECONDS_TO_CLOSE)  # it stores the last replies
            ray.kill(self._started_queues)  # the models' actors are its own, and end with it
        for gpu in self._gpus:
            remove_placement_group(gpu)
        self._started_queues, self._gpus, self._shard_actors, self._workers = None, [], [], []


def _at_home(function: Callable[..., Result], *arguments: Any) -> Result:
    restore_home()
    return function(*arguments)


def _on_node(node: str) -> dict[str, Any]:
    return {"scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=True)}


def _as_future(reference: Any) -> Future[Any]:
    """Cancelling it cancels the task."""
    future: Future[Any] = Future()

    def on_done(done: Future[Any]) -> None:
        with suppress(InvalidStateError):  # it was cancelled
            if error := done.exception():
                future.set_exception(_for_the_user(error))
            else:
                future.set_result(done.result())

    future.add_done_callback(lambda _: future.cancelled() and ray.is_initialized() and ray.cancel(reference))
    reference.future().add_done_callback(on_done)
    return future


def _for_the_user(error: BaseException) -> BaseException:
    """Errors of the user's input or disk reach the user as they were raised."""
    cause = root_cause(error)
    if isinstance(cause, ray.exceptions.RayError):
        reason = str(cause).strip().partition("\n")[0]
        return InputError(f"Ray lost a worker again and again ({reason}). Run the same command to resume.")
    return cause if isinstance(cause, InputError | OSError) else error
