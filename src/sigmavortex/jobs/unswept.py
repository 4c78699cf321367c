"""The values that a system's parameters have without its sweep. The report shows the system at the nearest point."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sigmavortex.errors import InputError
from sigmavortex.jobs.systems import Layer, settings_of
from sigmavortex.settings.base import flatten
from sigmavortex.settings.plugins import Plugin
from sigmavortex.user_code.loading import opened


def unswept_parameters(layers: Sequence[Layer], plugins: Sequence[Plugin], folder: Path) -> dict[str, Any]:
    """By any name that can be swept. A plug-in's parameter that the job does not set has its function's default."""
    parameters = {
        f"plugins.{plugin.name}.{name}": value for plugin in plugins for name, value in plugin_defaults(plugin).items()
    }
    with suppress(InputError):  # the system may be whole only with a point of its sweep
        parameters |= flatten(settings_of(layers, "", folder).identity())
    # A sweep of `sdc` or of `reader` sets its `enabled` or its `name`.
    shorthands = {name.removesuffix(".enabled").removesuffix(".name"): value for name, value in parameters.items()}
    top_k = {"top_k": parameters["rfg.top_m"]} if "rfg.top_m" in parameters else {}
    return shorthands | top_k | parameters


def plugin_defaults(plugin: Plugin) -> dict[str, Any]:
    with opened(plugin) as function:
        arguments = inspect.signature(function.func).parameters
    return {name: argument.default for name, argument in arguments.items() if argument.default is not argument.empty}
