"""The points of a sweep."""

import math
from decimal import Decimal
from itertools import product
from typing import Any

from sigmavortex.errors import InputError
from sigmavortex.jobs.job import listed
from sigmavortex.jobs.systems import domain_presets
from sigmavortex.settings.configuration import MODEL_ROLES, full_name

MAX_CONFIGURATIONS = 20_000
_RANGE = {"start", "stop", "step"}


def check_size(count: float) -> None:
    if count > MAX_CONFIGURATIONS:
        raise InputError(
            f"The job has over {MAX_CONFIGURATIONS:,} configurations, which is the limit. Split its sweep."
        )


def points(own_grids: list[dict[str, Any]], job_grids: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Every combination within each of a system's grids, crossed with each of the job's.

    Where both sweep a parameter, the system's values hold. With no grid there is one point, which changes nothing.
    """
    found: list[dict[str, Any]] = []
    for own, shared in product(map(_axes, own_grids or [{}]), map(_axes, job_grids or [{}])):
        taken = set(map(full_name, own))
        axes = own | {name: values for name, values in shared.items() if full_name(name) not in taken}
        check_size(len(found) + math.prod(map(len, axes.values())))
        found += [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return found


def as_layer(point: dict[str, Any]) -> dict[str, Any]:
    """A model comes before its own parameters, which naming it would otherwise reset."""
    return dict(sorted(point.items(), key=lambda pair: pair[0] not in MODEL_ROLES))


def _axes(grid: dict[str, Any], prefix: str = "") -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {}
    for key, given in grid.items():
        name = prefix + key
        if isinstance(given, dict) and not given.keys() & _RANGE and name not in MODEL_ROLES:
            axes |= _axes(given, f"{name}.")
        elif isinstance(given, dict) and given.keys() & _RANGE:
            axes[name] = _range(name, given)
        elif given == []:
            raise InputError(f"The sweep of {name} has no values.")
        else:
            axes[name] = list(domain_presets()) if (name, given) == ("domain", "all") else listed(given) or [None]
    return axes


def _range(name: str, given: dict[str, Any]) -> list[Any]:
    """Includes its stop. In decimal, so that the points are the numbers one would type."""
    try:
        start, stop, step = (
            Decimal(str((given | {"step": given.get("step", 1)})[key])) for key in ("start", "stop", "step")
        )
        count = math.floor((stop - start) / step) + 1
    except (KeyError, ArithmeticError, ValueError):
        count = 0
    if count < 1 or given.keys() - _RANGE:
        raise InputError(f"The sweep of {name} should be a list, or numbers as in {{start: 0, stop: 5, step: 0.5}}.")
    check_size(count)
    values = (start + step * place for place in range(count))
    return [int(value) if value == value.to_integral_value() else float(value) for value in values]
