"""Limits on one record. The largest published ones, in DPR's training files, hold about 120,000 characters."""

from typing import Any

from sigmavortex.errors import InputError

MAX_RECORD_CHARS = 16_000_000
MAX_NESTING = 32


def too_large(place: str) -> InputError:
    return InputError(f"{place}: the record is over the limit of {MAX_RECORD_CHARS:,} characters.")


def too_deep(place: str) -> InputError:
    return InputError(f"{place}: the record is nested deeper than the limit of {MAX_NESTING} levels.")


def check_shape(record: Any, place: str) -> None:
    level, size = [record], 0
    for _ in range(MAX_NESTING + 1):
        size += sum(len(value) if isinstance(value, str | bytes) else 1 for value in level)
        if size > MAX_RECORD_CHARS:
            raise too_large(place)
        nested = [
            value.values() if isinstance(value, dict) else value for value in level if type(value) in (dict, list)
        ]
        if not nested:
            return
        level = [child for children in nested for child in children]
    raise too_deep(place)
