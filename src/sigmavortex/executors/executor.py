"""What a run needs of the place where it runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from sigmavortex.executors.gpu_places import SearchShare
from sigmavortex.executors.queues import Activity
from sigmavortex.index.dense import Scan, Span
from sigmavortex.settings.models import ModelSpec
from sigmavortex.storage import Location

Result = TypeVar("Result")
# A second task keeps a worker's core busy while the first waits for a model.
TASKS_PER_WORKER = 2
# A cluster may grow while long tasks run.
SECONDS_BETWEEN_LOOKS = 10


class Resources(NamedTuple):
    nodes: int
    cores: int
    gpus: int
    # In bytes, over all nodes.
    memory: int


class Executor(ABC):
    # Whether the models run on this machine.
    is_local: bool
    cache: Location

    @abstractmethod
    def resources(self) -> Resources: ...

    @abstractmethod
    def workers(self) -> int:
        """How many tasks can compute at the same moment."""

    @abstractmethod
    def use_models(self, models: Sequence[ModelSpec], search: SearchShare = SearchShare()) -> None:  # noqa: B008
        """Told the placed models before the first task. Raises if they can never fit."""

    @abstractmethod
    def use_shards(self, shards: int, passages: int) -> None:
        """Told the size of the largest index before the first search."""

    @abstractmethod
    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Runs `function(services, *arguments)` as a strand of a worker."""

    @abstractmethod
    def call_queues(self, method: str, *arguments: Any) -> Future[Any]: ...

    @abstractmethod
    def check_shared(self, file: Location) -> None:
        """Raises if any node cannot see the file."""

    @abstractmethod
    def close(self) -> None: ...

    def map(
        self, function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]], at_once: int = 0
    ) -> Iterator[Result]:
        """The result of each task, in any order. Enough run at once for the cores, or `at_once` if that is more."""
        waiting = iter(tasks)
        running: set[Future[Result]] = set()
        try:
            while True:
                room = max(at_once, TASKS_PER_WORKER * self.workers()) - len(running)
                running.update(self.submit(function, *task) for task in islice(waiting, max(room, 0)))
                if not running:
                    return
                done, running = wait(running, SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED)
                yield from (future.result() for future in done)
        finally:
            for abandoned in running:
                abandoned.cancel()

    def call_beside_models(self, on_gpu: bool, function: Callable[..., Result], *arguments: Any) -> Result:
        """Calls a plain function on a machine like those that will run the models."""
        return function(*arguments)

    def expect(self, models: Sequence[ModelSpec]) -> None:
        """Lets these load ahead of their first call, unless the cache may hold all that they will be asked."""
        self.call_queues("expect", models)

    def flush(self) -> None:
        """Returns once every reply so far is stored."""
        self.call_queues("flush").result()

    def activity(self) -> Future[list[Activity]]:
        return self.call_queues("activity")


def scan_on_gpu(spans: Sequence[Span], is_demanded: bool) -> Scan | None:
    from sigmavortex.models.torch.search import on_gpu  # torch is slow to import

    return on_gpu(spans, is_demanded)
