"""The one loop over steps."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import Declared, Step, StepSettings
from sigmavortex.settings.configuration import Settings

Value = TypeVar("Value")


class System(Protocol):
    """What running steps needs of a `Recipe`."""

    settings: Settings
    choosing: tuple[Step, ...]

    def values_of(self, names: Iterable[str]) -> dict[str, Any]: ...

    def with_window_size(self, size: int | None) -> "System": ...


class Progress(NamedTuple):
    """A pool, and what stands for all the steps and settings that made it."""

    pool: Pool
    key: Hashable

    @classmethod
    def start(cls, block: Block, recipe: System) -> "Progress":
        return cls(Pool.of(np.full((len(block), 1), -1)), recipe.settings.profile)


def run_steps(block: Block, recipe: System, steps: Sequence[Step], progress: Progress) -> Progress:
    """Configurations that agree in all that the steps so far read share their result."""
    pool, key = progress
    for current in steps:
        values = recipe.values_of(current.reads)
        key = block.memo.number_of((key, current.name, current.variant, *values.values()))
        settings = cast(StepSettings, Declared(current.name, values | {"step_key": key}))
        pool = block.memo.shared(key, partial(current.run, block, pool, settings))
    return Progress(pool, key)


def choose_context(block: Block, recipe: System) -> Pool:
    return run_steps(block, recipe, recipe.choosing, Progress.start(block, recipe)).pool


def each_or_failure(block: Block, work: Callable[[Block], list[Value]]) -> list[Value | str]:
    """`work` gives a value for each question. One that a model could not serve gets the reason instead."""
    results: dict[int, Value | str] = {}
    for numbers, outcomes in block.without_failures(work):
        results.update(zip(numbers, outcomes, strict=True))
    return [results[number] for number in range(len(block))]
