"""Settings from layers: defaults, then a domain preset, a system's file, and whatever a job changes."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

from sigmavortex.credentials import refuse_secrets
from sigmavortex.datasets.spec import locate
from sigmavortex.errors import InputError, unknown
from sigmavortex.jobs.job_file import find_file
from sigmavortex.locations import BUILTIN
from sigmavortex.settings.base import Stage, flatten
from sigmavortex.settings.configuration import MODEL_ROLES, Settings, full_name
from sigmavortex.yaml_files import MAX_BYTES, read_mapping, validated

Layer = Mapping[str, Any]
_SWITCHES = {name for name, group in Settings() if isinstance(group, Stage)}


@cache
def domain_presets() -> dict[str, Any]:
    return read_mapping(BUILTIN / "stages" / "presets" / "domains.yaml")


def system_layer(name: str, folder: Path = Path()) -> Layer:
    """A built-in system, or a YAML file of parameters."""
    return read_mapping(find_file("system", name, "stages", folder))


def settings_of(layers: Sequence[Layer], place: str, folder: Path = Path()) -> Settings:
    """Later layers win. Keys may be dotted; `sdc: false` is short for `sdc.enabled: false`."""
    domain = next((layer["domain"] for layer in reversed(layers) if "domain" in layer), "general")
    if str(domain) not in domain_presets():
        raise unknown("domain", str(domain), domain_presets())
    values: dict[str, Any] = {}
    for layer in (domain_presets()[domain], *layers):
        for key, value in layer.items():
            for name, given in _with_prompt_files(key, value, folder):
                _merge(values, _with_search_server(values, full_name(name).split("."), given), given, top=True)
    if isinstance(server := values.get("search_server"), dict):
        if "url" not in server:
            raise InputError(f"{place}: `retriever` takes a name such as bm25, or `{{url: ...}}`.")
        server["base_url"] = server.pop("url")
        server.setdefault("name", "server")
    refuse_secrets(values)
    if "own_retriever" in values:
        raise InputError(f"{place}: `own_retriever` cannot be set. Name the class under `plugins`.")
    if "outside" in values:
        raise InputError(f"{place}: `outside` cannot be set. Name the file with the system's `from`.")
    try:
        settings = validated(Settings, values, place, ("top_k",))
    except InputError as error:
        raise InputError(str(error).replace("`rfg.top_m`", "`top_k`").replace("search_server", "retriever")) from None
    if settings.search.factory:
        from sigmavortex.index.approximate import check_factory

        check_factory(settings.search.factory)
    return settings


def _with_search_server(values: dict[str, Any], path: list[str], given: Any) -> list[str]:
    """`retriever: {url: ...}` sets the role `search_server`, and a later `retriever: bm25` takes it back."""
    if path[0] != "retriever":
        return path
    if len(path) > 1 or isinstance(given, dict):
        return ["search_server", *path[1:]]
    values.pop("search_server", None)
    return path


def _with_prompt_files(key: str, value: Any, folder: Path) -> Iterator[tuple[str, Any]]:
    """`prompt.NAME: {file: PATH}` stands for the text of that file, less its last line break.

    An agent's prompts are kept whole, since a trained checkpoint needs them to the letter.
    """
    if (group := key.partition(".")[0]) not in ("prompt", "search_r1", "search_agent"):
        yield key, value
        return
    for name, given in flatten({key: value}).items():
        if name.count(".") == 2 and name.endswith(".file"):
            path = locate(Path(str(given)), folder)
            if not path.is_file() or path.stat().st_size > MAX_BYTES:
                raise InputError(
                    f"`{name}` should name a text file of at most {MAX_BYTES:,} bytes, and {path} is not one."
                )
            try:
                yield name.removesuffix(".file"), path.read_text("utf-8-sig").removesuffix("\n" * (group == "prompt"))
            except UnicodeError:
                raise InputError(f"{path} is not text in UTF-8.") from None
        else:
            yield name, given


def _merge(values: dict[str, Any], path: list[str], value: Any, top: bool = False) -> None:
    key, *rest = path
    is_model = top and key in MODEL_ROLES
    if top and not rest and isinstance(value, bool) and key in _SWITCHES:
        rest = ["enabled"]
    if is_model and not rest:
        # Another model takes nothing from the one before, such as its revision or its server.
        values[key] = (
            {"name": value} if isinstance(value, str) else deepcopy(value) if isinstance(value, dict) else value
        )
    elif rest or isinstance(value, dict):
        if is_model and values.get(key, {}) is None:
            return
        inner = values.setdefault(key, {})
        if not isinstance(inner, dict):
            raise InputError(f"`{key}` is {inner!r}, so it has no parameters to set.")
        entries = [(rest, value)] if rest else [(name.split("."), given) for name, given in value.items()]
        for inner_path, given in entries:
            _merge(inner, inner_path, given)
    else:
        values[key] = value
