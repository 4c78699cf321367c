"""What a run needs of the place where it runs, and the one that is this process."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from sigmavortex.executors.broker import Broker
from sigmavortex.executors.gpu_places import gpu_places
from sigmavortex.index.dense import Nearest
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.shard import ShardCall, ShardHost
from sigmavortex.index.sharded import Scatter, ShardedIndex
from sigmavortex.models.host import ModelHost, has_gpu, usable_cores
from sigmavortex.settings.models import ModelSpec
from sigmavortex.stages.block import Calls
from sigmavortex.storage import Location

Result = TypeVar("Result")


@dataclass(frozen=True)
class Services:
    """What every task is given."""

    calls: Calls
    scatter: Scatter

    def index(self, folder: IndexFolder) -> ShardedIndex:
        return ShardedIndex(folder, self.scatter)


class Resources(NamedTuple):
    nodes: int
    cores: int
    gpus: int


class Executor(Protocol):
    # Whether the models run on this machine.
    is_local: bool

    def resources(self) -> Resources: ...

    def map(self, function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        """`function(services, *task)` for each task, in any order. Tasks are drawn only as workers come free."""

    def use_models(self, models: Sequence[ModelSpec], for_search: float = 0) -> None:
        """Told the placed models, and search's share of each GPU, before the first task. Raises if they never fit."""

    def use_shards(self, shards: int) -> None:
        """Told the largest number of shards in any index before the first is searched."""

    def served(self) -> Counter[str]: ...

    def check_shared(self, file: Location) -> None:
        """Raises if any node cannot see the file."""


def on_gpu(vectors: np.ndarray) -> Nearest:
    from sigmavortex.models.torch.search import GpuVectors  # torch is slow to import

    return GpuVectors(vectors).search


class InProcess:
    """Models and shards as plain objects: no Ray, and nothing to wait for at the start."""

    is_local = True

    def __init__(self, cache: Location) -> None:
        self.broker = Broker(cache, lambda spec: [ModelHost(spec).run])
        self._shards = ShardHost()
        self.services = Services(self.broker, self._scatter)

    def _scatter(self, calls: list[ShardCall]) -> list[tuple[Any, float]]:
        return [(self._shards.run(call)[0], 0.0) for call in calls]

    def resources(self) -> Resources:
        return Resources(1, usable_cores(), int(has_gpu()))

    def map(self, function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        return (function(self.services, *task) for task in tasks)

    def use_models(self, models: Sequence[ModelSpec], for_search: float = 0) -> None:
        alone = [model.model_copy(update={"replicas": 1}) for model in models]
        gpu_places(alone, self.resources().gpus, can_grow=False, for_search=for_search)
        if for_search:
            self._shards = ShardHost(on_gpu)

    def use_shards(self, shards: int) -> None:
        """One host serves them all."""

    def served(self) -> Counter[str]:
        return self.broker.served()

    def check_shared(self, file: Location) -> None:
        """There is no other node."""

    def close(self) -> None:
        self.broker.close()
