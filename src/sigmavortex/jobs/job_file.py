"""From a job's name or file, and `key=value` overrides, to a checked job."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from sigmavortex.errors import InputError, unknown
from sigmavortex.jobs.job import Job, listed
from sigmavortex.locations import BUILTIN
from sigmavortex.settings.base import flatten
from sigmavortex.settings.configuration import MODEL_ROLES, Settings, full_name
from sigmavortex.settings.plugins import KINDS
from sigmavortex.yaml_files import parse_yaml, read_mapping, validated

# Overrides that go to every data set.
_DATASET_KEYS = ("limit", "sample", "seed", "corpus", "titles")


def find_file(kind: str, name: str, builtin_folder: str, base: Path = Path()) -> Path:
    """A file of that name, or else the built-in one."""
    builtin = {path.stem: path for path in (BUILTIN / builtin_folder).glob("*.yaml")}
    path = base / Path(name).expanduser()
    if path.is_file():
        return path
    if path.suffix or "/" in name:
        raise InputError(f"No such {kind} file: {path.absolute()}.")
    if name not in builtin:
        raise unknown(kind, name, builtin)
    return builtin[name]


def parse_overrides(pairs: Sequence[str]) -> dict[str, Any]:
    overrides = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals or not key:
            raise InputError(f"{pair!r} is not of the form key=value, such as limit=50 or sigma.n=3.")
        overrides[key] = parse_yaml(value, f"The value of {key}")
    return overrides


def load_job(source: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> Job:
    """`source` is a job file, a built-in job's name, or a mapping with a job file's keys."""
    if isinstance(source, Mapping):
        content, place = deepcopy(dict(source)), "The job"
    else:
        path = find_file("job", str(source), "jobs")
        content, place = {"name": path.stem, "folder": path.absolute().parent} | read_mapping(path), str(source)
    # Whole lists first, so that `limit` reaches the data sets that another override names.
    for key, value in sorted((overrides or {}).items(), key=lambda pair: pair[0] not in Job.model_fields):
        _override(content, key, value)
    return validated(Job, content, place, MODEL_ROLES)


def _override(job: dict[str, Any], key: str, value: Any) -> None:
    head, _, rest = key.partition(".")
    if key in _DATASET_KEYS:
        if not job.get("datasets"):
            raise InputError(f"`{key}` goes to each of the job's `datasets`, and it lists none.")
        cleared = {"limit": None, "sample": None} if key in ("limit", "sample") else {}
        job["datasets"] = [_mapping(entry) | cleared | {key: value} for entry in listed(job.get("datasets"))]
    elif head in ("sweep", "set") and rest:
        _set_parameter(job, rest, value, head)
    elif full_name(key).partition(".")[0] in Settings.model_fields:
        _set_parameter(job, key, value, "set")
    elif head not in Job.model_fields:
        known_keys = {*Job.model_fields, *Settings.model_fields, *_DATASET_KEYS, "top_k"}
        raise unknown("key", head, known_keys - {"models", "folder"})
    elif key in ("datasets", "systems"):
        # A bare name keeps what the file says of that data set or system.
        known = {_mapping(entry).get("name"): entry for entry in listed(job.get(key))}
        job[key] = [known.get(entry, entry) if isinstance(entry, str) else entry for entry in listed(value)]
    else:
        _assign(job, key.split("."), value, key)


def _set_parameter(job: dict[str, Any], key: str, value: Any, section: str) -> None:
    """The command line has the last word, also over a sweep of the same parameter and over a system's own `set`."""
    replaced = f"{full_name(key)}."

    def without(values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {name: given for name, given in values.items() if not f"{full_name(name)}.".startswith(replaced)}

    for owner in (job, *(entry for entry in listed(job.get("systems")) if isinstance(entry, dict))):
        owner["set"] = without(owner.get("set") or {})
        if owner.get("sweep"):
            owner["sweep"] = [without(grid) for grid in listed(owner["sweep"])]
    if section == "set" and (owners := _systems_with_plugin(job, key)):
        for owner in owners:
            owner["set"] |= {key: value}
    elif section == "set":
        job["set"] = _mapping(job["set"]) | {key: value}
    else:
        job["sweep"] = [_mapping(grid) | {key: value} for grid in job.get("sweep") or [{}]]


def _systems_with_plugin(job: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """For a parameter of a plug-in that only some systems have, those systems."""
    group, *rest = key.split(".")
    if group != "plugins" or len(rest) < 2 or rest[0] in (job.get("plugins") or {}):
        return []
    names = {f"plugins.{rest[0]}.{kind}" for kind in KINDS}
    systems = (entry for entry in listed(job.get("systems")) if isinstance(entry, dict))
    return [entry for entry in systems if isinstance(entry["set"], dict) and names & flatten(entry["set"]).keys()]


def _assign(holder: Any, path: list[str], value: Any, key: str) -> None:
    place: Any = path[0]
    if isinstance(holder, list):
        if not place.isdecimal() or int(place) >= len(holder):
            raise InputError(f"In {key}, {place!r} should be a place in a list of {len(holder)}, counted from 0.")
        place = int(place)
    if len(path) > 1:
        inner = holder[place] if isinstance(holder, list) else holder.get(place)
        value, outer = inner if isinstance(inner, list) else _mapping(inner), value
        _assign(value, path[1:], outer, key)
    holder[place] = value


def _mapping(entry: Any) -> dict[str, Any]:
    return entry if isinstance(entry, dict) else {} if entry is None else {"name": entry}
