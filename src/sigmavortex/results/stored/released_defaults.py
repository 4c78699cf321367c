"""The defaults of swept parameters in runs of release 0.1.0, whose `configs` has no `swept_defaults`."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import yaml

from sigmavortex.locations import BUILTIN
from sigmavortex.settings.base import flatten
from sigmavortex.settings.configuration import Settings, full_name


def released_default(job: Mapping[str, Any], system: str, parameter: str) -> Any:
    """From the job in `run.json`. A user's system file and a plug-in's own defaults are not in it, and give None."""
    entry: Mapping[str, Any] = next((entry for entry in job.get("systems", []) if entry["name"] == system), {})
    by_job = [job.get("models"), {"plugins": job.get("plugins", {})}, job.get("set"), entry.get("set")]
    for layer in reversed([_built_in(entry.get("base") or system), *(flatten(given or {}) for given in by_job)]):
        for name in (parameter, full_name(parameter), f"{parameter}.enabled", f"{parameter}.name"):
            if name in layer:
                return layer[name]
    return None


@cache
def _built_in(system: str) -> dict[str, Any]:
    files = [file for file in (BUILTIN / "stages").glob("*.yaml") if file.stem == system]
    given = flatten(yaml.safe_load(files[0].read_bytes())) if files else {}
    return flatten(Settings().model_dump()) | {full_name(name): value for name, value in given.items()}
