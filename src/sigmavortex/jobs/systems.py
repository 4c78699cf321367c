"""Settings from layers: defaults, then a domain preset, a system's file, and whatever a job changes."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from sigmavortex.errors import InputError, unknown
from sigmavortex.jobs.job_file import find_file
from sigmavortex.jobs.yaml_files import read_mapping, validated
from sigmavortex.locations import BUILTIN
from sigmavortex.settings.base import Stage
from sigmavortex.settings.configuration import MODEL_ROLES, Settings

Layer = Mapping[str, Any]


@cache
def domain_presets() -> dict[str, Any]:
    return read_mapping(BUILTIN / "stages" / "presets" / "domains.yaml")


def system_layer(name: str, folder: Path = Path()) -> Layer:
    """A built-in system, or a YAML file of parameters."""
    return read_mapping(find_file("system", name, "stages", folder))


def settings_of(layers: Sequence[Layer], place: str) -> Settings:
    """Later layers win. Keys may be dotted; `sdc: false` is short for `sdc.enabled: false`."""
    domain = next((layer["domain"] for layer in reversed(layers) if "domain" in layer), "general")
    if str(domain) not in domain_presets():
        raise unknown("domain", str(domain), domain_presets())
    values: dict[str, Any] = {}
    for layer in (domain_presets()[domain], *layers):
        for key, value in layer.items():
            _merge(values, key.split("."), value, top=True)
    settings = validated(Settings, values, place)
    if settings.search.factory:
        from sigmavortex.index.dense import check_factory

        check_factory(settings.search.factory)
    return settings


def _merge(values: dict[str, Any], path: list[str], value: Any, top: bool = False) -> None:
    key, *rest = path
    is_model = top and key in MODEL_ROLES
    if top and not rest and isinstance(value, bool) and isinstance(getattr(Settings(), key, None), Stage):
        rest = ["enabled"]
    if is_model and not rest:
        # Another model takes nothing from the one before, such as its revision or its server.
        values[key] = {"name": value} if isinstance(value, str) else dict(value) if isinstance(value, dict) else value
    elif rest or isinstance(value, dict):
        if is_model and values.get(key, {}) is None:
            return
        inner = values.setdefault(key, {})
        if not isinstance(inner, dict):
            raise InputError(f"`{key}` is {inner!r}, so it has no parameters to set.")
        for inner_path, each in [(rest, value)] if rest else [(name.split("."), each) for name, each in value.items()]:
            _merge(inner, inner_path, each)
    else:
        values[key] = value
