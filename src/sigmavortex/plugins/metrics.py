"""A user's own metrics, as further columns of `queries`."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from sigmavortex.plugins.query import Query
from sigmavortex.plugins.steps import as_number, for_each_question
from sigmavortex.plugins.threads import UserThread
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.step import StepSettings
from sigmavortex.settings.plugins import Plugin
from sigmavortex.user_code.loading import opened


def takes_query(function: Any) -> bool:
    """A metric that has a parameter called `query` can call models through it."""
    return "query" in list(inspect.signature(function).parameters)[1:]


def measure(
    plugin: Plugin, block: Block, settings: StepSettings, rows: Sequence[Mapping[str, Any]]
) -> tuple[list[float | None], dict[int, str]]:
    """A value for each of the block's rows, and why a model failed where one did. The value is then None."""
    with opened(plugin) as function:
        calls_models = takes_query(function.func)

        def value(number: int, own: Block, thread: UserThread) -> float | None:
            query = {"query": Query(own, settings, plugin, thread)} if calls_models else {}
            return as_number(thread.run(partial(function, dict(rows[number]), **query)))

        values, reasons = for_each_question(plugin, block, settings, range(len(rows)), value, object())
    errors = {number: f"The metric {plugin.name} failed: {reason}" for number, reason in reasons.items()}
    return [values.get(number) for number in range(len(rows))], errors
