"""Calling a plug-in from the source text that its settings carry.

What runs is then what was hashed, on any node and however often the file is edited under a live notebook.
"""

import sys
import threading
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import PurePath
from types import ModuleType
from typing import Any

from sigmavortex.credentials import with_environment, without_secrets
from sigmavortex.errors import InputError, ModelStopped, QuestionsFailed
from sigmavortex.settings.plugins import DataFile, Plugin, Source
from sigmavortex.storage import copies_folder

Code = tuple[Source, ...]


class _Importer(MetaPathFinder, Loader):
    """Puts users' modules in `sys.modules` while a plug-in needs them, and the program's own of those names back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By module name: its text, the number of plug-ins that are open and need it, and the module that it displaced.
        self._sources: dict[str, Source] = {}
        self._users: Counter[str] = Counter()
        self._displaced: dict[str, ModuleType] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (source := self._sources.get(name)) is None:
            return None
        folders = [str(PurePath(source.path).parent)] if source.is_package else None
        return spec_from_file_location(name, source.path, loader=self, submodule_search_locations=folders)

    def exec_module(self, module: ModuleType) -> None:
        source = self._sources[module.__name__]
        exec(compile(source.text, source.path, "exec"), module.__dict__)

    @contextmanager
    def importable(self, code: Code) -> Iterator[None]:
        with self._lock:
            if other := next((each for each in code if self._sources.get(each.module, each) != each), None):
                raise InputError(f"Another version of the module {other.module!r} is running. Wait for it to end.")
            if self not in sys.meta_path:
                sys.meta_path.insert(0, self)
            for source in code:
                self._install(source, _loaded(code).get(source.module))
        try:
            yield
        finally:
            with self._lock:
                for name in (source.module for source in code):
                    if name in sys.modules:
                        _loaded(code)[name] = sys.modules[name]
                    self._release(name)

    def _install(self, source: Source, loaded: ModuleType | None) -> None:
        name = source.module
        self._users[name] += 1
        if self._users[name] == 1:
            self._sources[name] = source
            if name in sys.modules:
                self._displaced[name] = sys.modules.pop(name)
        if loaded:
            sys.modules.setdefault(name, loaded)

    def _release(self, name: str) -> None:
        self._users[name] -= 1
        if not self._users[name]:
            del self._sources[name]
            sys.modules.pop(name, None)
            if name in self._displaced:
                sys.modules[name] = self._displaced.pop(name)


_IMPORTER = _Importer()


@lru_cache(maxsize=32)
def _loaded(code: Code) -> dict[str, ModuleType]:
    """The modules of this code that have been run, so that what they hold lasts from one block to the next."""
    return {}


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
    parameters = with_environment(plugin.parameters) | {file.parameter: _on_this_machine(file) for file in plugin.files}
    try:
        with _IMPORTER.importable(plugin.code):
            yield partial(getattr(import_module(module), function), **parameters)
    except (QuestionsFailed, ModelStopped):
        raise
    except (Exception, SystemExit) as error:
        paths = {source.path for source in plugin.code}
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in paths]
        where = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        cause = without_secrets(" ".join([f"{kind}{error}", *getattr(error, "__notes__", ())]), plugin.parameters)
        raise InputError(f"Plug-in {plugin.name!r} ({plugin.path}) failed{where}: {cause}") from error
