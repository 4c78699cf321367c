"""A user's own metrics, as further columns of `queries`."""

import inspect
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from sigmavortex.errors import InputError
from sigmavortex.plugins.loading import opened
from sigmavortex.plugins.query import Query
from sigmavortex.plugins.steps import for_each_question
from sigmavortex.settings.plugins import Plugin
from sigmavortex.stages.block import Block, QuestionsFailed
from sigmavortex.stages.step import StepSettings


def takes_query(function: Any) -> bool:
    """A metric that has a parameter called `query` can call models through it."""
    return "query" in list(inspect.signature(function).parameters)[1:]


def measure(
    plugin: Plugin, block: Block, settings: StepSettings, rows: Sequence[Mapping[str, Any]]
) -> tuple[list[float | None], dict[int, str]]:
    """A value for each of the block's rows, and why a model failed where one did. The value is then None."""
    errors: dict[int, str] = {}
    with opened(plugin) as function:
        calls_models = takes_query(function.func)

        def value(number: int) -> float | None:
            query = {"query": Query(block, number, settings)} if calls_models else {}
            try:
                return _number(function(dict(rows[number]), **query))
            except QuestionsFailed as error:
                errors[number] = f"The metric {plugin.name} failed: {min(error.reasons.values())}"
                return None

        numbers = range(len(rows))
        return list(for_each_question(numbers, value).values() if calls_models else map(value, numbers)), errors


def _number(value: Any) -> float | None:
    if value is not None and not isinstance(value, Real | np.bool_):
        raise InputError(f"A metric returns a number or None, not {type(value).__name__}.")
    return None if value is None else float(value)
