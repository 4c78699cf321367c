"""The executor that is this process: no Ray, and nothing to wait for at the start."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from sigmavortex.concurrency.waiting import LoopThread
from sigmavortex.executors.executor import Executor, Resources, Result, scan_on_gpu
from sigmavortex.executors.gpu_places import SearchShare, gpu_places
from sigmavortex.executors.queues import Queues
from sigmavortex.executors.replicas import LocalModel, Replica
from sigmavortex.executors.services import Services
from sigmavortex.index.host import ShardHost
from sigmavortex.machine import return_freed_memory, usable_cores, usable_memory
from sigmavortex.models.gpus import usable_gpus
from sigmavortex.settings.models import ModelSpec
from sigmavortex.storage import Location

# Threads are made only as they are needed, and the queues bound how many calls are under way.
_MOST_THREADS = 4096
_SECONDS_TO_FINISH_WRITING = 2


class InProcess(Executor):
    """The stages have one thread and the queues another, so that a long computation never holds up a reply."""

    is_local = True

    def __init__(self, cache: Location, cores: int | None = None) -> None:
        self.cache, self._cores, self._search = cache, cores or usable_cores(), SearchShare()
        # By model key, the GPU of its one replica.
        self._devices: dict[str, str] = {}
        self._worker, self._queues_thread = LoopThread(), LoopThread()
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._queues = Queues(cache, lambda model: [self._start_replica(model)])
        self._services = Services(cache, lambda *call: asyncio.wrap_future(self.call_queues(*call)), True)
        self._hosts = {on_gpu: self._shard_host(on_gpu) for on_gpu in (False, True)}
        self._is_closed = False

    def _on_thread(self, function: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
        return asyncio.wrap_future(self._threads.submit(function, *arguments))

    async def _start_replica(self, model: ModelSpec) -> Replica:
        place = {"threads": model.threads or self._cores, "device": self._devices.get(model.key)}
        host = LocalModel(model.model_copy(update=place))
        return Replica(await self._on_thread(host.start), partial(self._on_thread, host.run))

    def _shard_host(self, on_gpu: bool) -> Callable[..., asyncio.Future[Any]]:
        host = ShardHost(self._cores, (lambda spans: scan_on_gpu(spans, self._search.is_demanded)) if on_gpu else None)
        return lambda method, *arguments: self._on_thread(getattr(host, method), *arguments)

    def resources(self) -> Resources:
        return Resources(1, self._cores, len(usable_gpus()), usable_memory())

    def workers(self) -> int:
        return 1

    def use_models(self, models: Sequence[ModelSpec], search: SearchShare = SearchShare()) -> None:  # noqa: B008
        alone = [model.model_copy(update={"replicas": 1}) for model in models]
        places = gpu_places(alone, len(usable_gpus()), can_grow=False, for_search=search.share)
        self._devices |= {key: usable_gpus()[number].device for key, (number,) in places.items()}
        self._search = search

    def use_shards(self, shards: int, passages: int) -> None:
        self._services.shards.hosts = [self._hosts[self._search.is_worth_it(passages)]]

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._worker.submit(self._services.run(function, *arguments))

    def call_queues(self, method: str, *arguments: Any) -> Future[Any]:
        return self._queues_thread.submit(getattr(self._queues, method)(*arguments))

    def check_shared(self, file: Location) -> None:
        """There is no other node."""

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        self._worker.close(_SECONDS_TO_FINISH_WRITING)
        try:
            self.call_queues("close").result()
        finally:
            self._queues_thread.close()
            self._threads.shutdown(wait=False, cancel_futures=True)
            return_freed_memory()
