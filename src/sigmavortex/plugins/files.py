"""Reading a plug-in's source, and that of the user's modules which it imports, into its settings."""

import ast
import hashlib
import inspect
import os
import sys
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path

from sigmavortex.datasets.spec import locate
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.plugins.metrics import takes_query
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import OwnRetrieverSpec
from sigmavortex.settings.plugins import DataFile, Plugin, Source
from sigmavortex.user_code.loading import opened

_ARGUMENTS = {"method": ("query",), "stage": ("query", "candidates"), "retriever": ("query",), "metric": ("row",)}
# A data file travels with every task.
MAX_FILE_BYTES = 50_000_000
_NEVER_OWN = {*sys.stdlib_module_names, "sigmavortex"}


def with_code(settings: Settings, folder: Path) -> Settings:
    """With each plug-in's source, which is run once here so that a mistake shows before any heavy work."""
    if not settings.plugins:
        return settings
    settings = settings.model_copy(update={"plugins": tuple(_loaded(plugin, folder) for plugin in settings.plugins)})
    for plugin in settings.enabled_plugins("retriever"):
        with opened(plugin) as retriever:
            if inspect.isclass(retriever.func):
                return settings.model_copy(update={"own_retriever": OwnRetrieverSpec(name=plugin.name, plugin=plugin)})
    return settings


def with_source(plugin: Plugin, folder: Path) -> Plugin:
    return plugin.model_copy(update={"code": _one_copy(_sources(plugin.path.partition(":")[0], folder.absolute()))})


def _loaded(plugin: Plugin, folder: Path) -> Plugin:
    plugin = with_source(plugin, folder).model_copy(update={"files": tuple(_data_files(plugin, folder))})
    with opened(plugin) as function:
        arguments: tuple[str, ...] = _ARGUMENTS[plugin.kind]
        if plugin.retriever and inspect.isclass(function.func):
            arguments = ()
            if lacking := [name for name in ("build", "load", "search") if not hasattr(function.func, name)]:
                raise InputError(f"A retriever class has `build`, `load` and `search`, and it lacks `{lacking[0]}`.")
        query = {"query": None} if plugin.metric and takes_query(function.func) else {}
        try:
            inspect.signature(function.func).bind(*arguments, **plugin.parameters | query)
        except TypeError as error:
            call = ", ".join([*arguments, *(f"{name}=..." for name in plugin.parameters)])
            raise InputError(f"As a {plugin.kind} it is called with ({call}): {error}.") from None
    return plugin


def _data_files(plugin: Plugin, folder: Path) -> Iterator[DataFile]:
    """The inputs that its parameters declare, as `{file: PATH}` or `{folder: PATH}`, beside the job or here."""
    for parameter, value in plugin.parameters.items():
        if isinstance(value, dict) and len(value) == 1 and (kind := next(iter(value))) in ("file", "folder"):
            path = locate(Path(str(value[kind])), folder).absolute()
            if not (path.is_file() if kind == "file" else path.is_dir()):
                raise InputError(f"`{parameter}` of the plug-in {plugin.name!r} names {path}, which is not a {kind}.")
            files = [path] if kind == "file" else sorted(each for each in path.rglob("*") if each.is_file())
            stamps = tuple((each, each.stat().st_size, each.stat().st_ctime_ns) for each in files)
            yield _data_file(parameter, path, stamps)


@lru_cache(maxsize=32)
def _data_file(parameter: str, path: Path, stamps: tuple[tuple[Path, int, int], ...]) -> DataFile:
    """Read once for all the points of a sweep. A folder, or a file over the limit, is hashed and stays where it is."""
    digests = []
    for each, _, _ in stamps:
        with each.open("rb") as file:
            digests.append((str(each.relative_to(path)), hashlib.file_digest(file, "sha256").hexdigest()))
    travels = path.is_file() and stamps[0][1] <= MAX_FILE_BYTES
    return DataFile(parameter, str(path), fingerprint(digests), path.read_bytes() if travels else None)


def undeclared_inputs(settings: Settings, folder: Path) -> Iterator[str]:
    """A note for each parameter that is a plain text and yet names something on the disk."""
    for plugin in settings.plugins:
        for name, value in plugin.parameters.items():
            if isinstance(value, str) and value.strip("./") and os.path.exists(folder / os.path.expanduser(value)):  # noqa: PTH110, PTH111 - any text may come
                yield (
                    f"`plugins.{plugin.name}.{name}` is passed on as a text. If the plug-in reads it, write it as "
                    "`{file: PATH}` or `{folder: PATH}`, so that a change to it is noticed."
                )


@lru_cache(maxsize=32)
def _one_copy(code: tuple[Source, ...]) -> tuple[Source, ...]:
    """So that a task carries the text once, however many configurations it has."""
    return code


def _sources(module: str, folder: Path) -> tuple[Source, ...]:
    """The module and all that it imports from the folder or, if it is installed, from its own package."""
    top = module.partition(".")[0]
    roots = {} if top in _NEVER_OWN or _source(module, folder) else _installed(top)

    def source_of(name: str) -> Source | None:
        package = name.partition(".")[0]
        return None if package in _NEVER_OWN else _source(name, roots.get(package, folder))

    if source_of(module) is None:
        raise InputError(f"There is no Python file for the plug-in module {module!r}, in {folder} or installed.")
    sources: dict[str, Source] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) in sources or not (source := source_of(name)):
            continue
        sources[name] = source
        waiting += _imports(source)
        while name := name.rpartition(".")[0]:
            if source_of(name):
                waiting.append(name)
            else:  # a folder without an __init__.py
                path = Path(roots.get(name.partition(".")[0], folder), *name.split("."), "__init__.py")
                sources[name] = Source(name, str(path), "", True)
    return tuple(sorted(sources.values()))


def _installed(top: str) -> dict[str, Path]:
    """The folder that holds the top-level module."""
    spec = find_spec(top) if top != "__main__" else None
    place = spec and next(iter(spec.submodule_search_locations or [spec.origin or ""]), None)
    return {top: Path(place).parent} if place else {}


def _source(module: str, root: Path) -> Source | None:
    place = Path(root, *module.split("."))
    for path in (place / "__init__.py", place.with_suffix(".py")):
        if path.is_file():
            try:
                return Source(module, str(path), decode_source(path.read_bytes()), path.parent == place)
            except (SyntaxError, UnicodeError) as error:
                raise InputError(f"{path} is not Python source in UTF-8: {error}") from None
    return None


@lru_cache(maxsize=256)
def _imports(source: Source) -> tuple[str, ...]:
    try:
        nodes = ast.walk(ast.parse(source.text, source.path))
        package = source.module if source.is_package else source.module.rpartition(".")[0]
        return tuple(name for node in nodes for name in _named_by(node, package) if name)
    except (SyntaxError, ImportError, ValueError) as error:
        raise InputError(f"{source.path} cannot be imported: {error}") from None


def _named_by(node: ast.AST, package: str) -> Iterator[str]:
    """Every name that may be a module, also inside functions."""
    match node:
        case ast.Import(names=aliases):
            yield from (alias.name for alias in aliases)
        case ast.ImportFrom(module=module, names=aliases, level=level):
            yield (base := resolve_name("." * level + (module or ""), package))
            yield from (f"{base}.{alias.name}" for alias in aliases)
        case ast.Call(
            func=ast.Name(id="import_module") | ast.Attribute(attr="import_module"),
            args=[ast.Constant(value=str(name)), *_],
        ):
            yield resolve_name(name, package)
