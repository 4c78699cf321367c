"""Calling a plug-in from the source text that its settings carry.

What runs is then what was hashed, on any node and however often the file is edited under a live notebook.
"""

import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import PurePath
from types import ModuleType
from typing import Any

from sigmavortex.errors import InputError, ModelStopped
from sigmavortex.settings.plugins import DataFile, Plugin, Source
from sigmavortex.stages.block import QuestionsFailed
from sigmavortex.storage import copies_folder
from sigmavortex.waiting import while_running

# `sys.modules` is the whole process's.
_TURN = threading.RLock()


class _Modules(MetaPathFinder, Loader):
    def __init__(self, code: tuple[Source, ...]) -> None:
        self._sources = {source.module: source for source in code}
        self._loaded: dict[str, ModuleType] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (source := self._sources.get(name)) is None:
            return None
        folders = [str(PurePath(source.path).parent)] if source.is_package else None
        return spec_from_file_location(name, source.path, loader=self, submodule_search_locations=folders)

    def exec_module(self, module: ModuleType) -> None:
        source = self._sources[module.__name__]
        exec(compile(source.text, source.path, "exec"), module.__dict__)

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Only while the plug-in runs, so that the program's own modules of these names stay as they are."""
        with _TURN:
            outer = self._taken_out()
            sys.modules.update(self._loaded)
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                self._loaded = self._taken_out()
                sys.modules.update(outer)

    def _taken_out(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self._sources if name in sys.modules}


_modules_of = lru_cache(maxsize=32)(_Modules)


def _on_this_machine(file: DataFile) -> str:
    """The path of a copy of what the file held when the job was planned."""
    if file.content is None:
        return file.path
    copy = copies_folder() / file.digest / PurePath(file.path).name
    if not copy.exists():
        copy.write_bytes(file.content)
    return copy.url


@contextmanager
def opened(plugin: Plugin) -> Iterator[partial[Any]]:
    """The function with its parameters, for use within. What it raises becomes one message with the user's line."""
    module, _, function = plugin.path.partition(":")
    parameters = plugin.parameters | {file.parameter: _on_this_machine(file) for file in plugin.files}
    try:
        with while_running(_modules_of(plugin.code).importable) if plugin.code else nullcontext():
            yield partial(getattr(import_module(module), function), **parameters)
    except (QuestionsFailed, ModelStopped):
        raise
    except Exception as error:
        paths = {source.path for source in plugin.code}
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in paths]
        where = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"Plug-in {plugin.name!r} ({plugin.path}) failed{where}: {kind}{error}") from error
