"""Reading users' YAML, and saying what is wrong with it."""

import typing
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from sigmavortex.errors import InputError, unknown

Model = TypeVar("Model", bound=BaseModel)
MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
MAX_CHARACTERS = 4_000_000
MAX_NESTING = 32


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key should be a plain name", problem_mark=key.start_mark)
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {name!r} is given twice", problem_mark=key.start_mark)
            seen.add(name)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


def parse_yaml(source: bytes | str, place: str) -> Any:
    loader = None
    try:
        loader = _Loader(source)
        node = loader.get_single_node()
        _check_size(node, place)
        return node and loader.construct_document(node)
    except RecursionError:
        raise InputError(f"{place} is nested deeper than the limit of {MAX_NESTING} levels.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{place}{line} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{place} is not YAML in UTF-8: {str(error).splitlines()[0]}.") from None


def _check_size(root: yaml.Node | None, place: str) -> None:
    """Before anything is built, since aliases can multiply a small file without bound."""
    waiting, count, characters = [(root, 0)], 0, 0
    while waiting:
        node, depth = waiting.pop()
        count += 1
        if count > MAX_VALUES or depth > MAX_NESTING:
            raise InputError(f"{place} is over the limit of {MAX_VALUES:,} values or {MAX_NESTING} levels.")
        if isinstance(node, yaml.ScalarNode) and (characters := characters + len(node.value)) > MAX_CHARACTERS:
            raise InputError(
                f"{place} is over the limit of {MAX_CHARACTERS:,} characters, with its aliases written out."
            )
        if isinstance(node, yaml.CollectionNode):
            children = (
                [inner for pair in node.value for inner in pair] if isinstance(node, yaml.MappingNode) else node.value
            )
            waiting += [(child, depth + 1) for child in children]


def read_mapping(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a job or system file.")
    content = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} should hold keys and values, such as `datasets: [hotpotqa]`.")
    return content


def validated(model: type[Model], values: Any, place: str, also_known: tuple[str, ...] = ()) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key is the likely cause of a missing one.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        path = [str(part) for part in first["loc"]]
        if first["type"] == "extra_forbidden":
            names = _keys_at(model, first["loc"][:-1]) + (list(also_known) if len(path) == 1 else [])
            known = [".".join([*path[:-1], name]) for name in names]
            raise InputError(f"{place}: {unknown('key', '.'.join(path), known)}") from None
        given = (
            ""
            if first["type"] == "missing" or isinstance(first["input"], dict)
            else f", not {str(first['input'])[:80]!r}"
        )
        raise InputError(f"{place}: `{'.'.join(path)}`: {first['msg'].removeprefix('Value error, ')}{given}.") from None


def _keys_at(model: Any, path: tuple[int | str, ...]) -> list[str]:
    for part in path:
        if part in model.model_fields:
            kinds = [model.model_fields[part].annotation]
            while not hasattr(kinds[0], "model_fields"):
                kinds = [*kinds[1:], *typing.get_args(kinds[0])]
            model = kinds[0]
    return list(model.model_fields)
