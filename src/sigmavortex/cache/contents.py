"""What a cache holds, and pruning it. Only files named as the cache names its own are ever counted or removed."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sigmavortex.cache.folders import indices_folder, retrievers_folder, shelves_folder
from sigmavortex.cache.shelf import CLAIMS, MODEL_RECORD
from sigmavortex.storage import PARTIAL, Location, copies_folder

LEFTOVERS = "leftovers"
_HASH = "[0-9a-f]{32}"
_UNFINISHED = rf"\.{_HASH}{re.escape(PARTIAL)}"
_CALLS = rf"(?P<name>[a-z_]+-[0-9a-f]{{16,24}})/([\w-]+/)?(\d+-\d+-{_HASH}\.calls|{CLAIMS}|{re.escape(MODEL_RECORD)}"
_INDICES = r"(?P<name>[0-9a-f]{16}-(in|by)-\d+)/([\w-]+/)?(\d{5}[\d-]*\.(arrow(\.[0-9a-f]{16})?|refused)|index\.json"
_BUILDS = r"(?P<name>[0-9a-f]{16}-[0-9a-f]{16})/(built\.json|files/.+"
# An unfinished file any younger may belong to a live run.
_SECONDS_TO_FINISH = 3600


class Item(NamedTuple):
    """What is shown and removed as one: a model's calls, a corpus's searches, or an index."""

    name: str
    about: str
    files: list[Location]
    size: int
    # When it last grew, in seconds since 1970.
    written: float


def contents(cache: Location, with_copies: bool = False) -> list[Item]:
    """The largest first. `with_copies` adds this machine's copies of remote indices."""
    places = [(shelves_folder(cache), _CALLS, ""), (indices_folder(cache), _INDICES, "index-")]
    places.append((retrievers_folder(cache), _BUILDS, "retriever-"))
    if with_copies:
        places.append((copies_folder(), f"(?P<name>)({_HASH}(/[^/]+)?", "copies"))
    files_by_name: dict[str, list[tuple[Location, int, float]]] = defaultdict(list)
    for folder, pattern, prefix in places:
        our_files = re.compile(f"{pattern}|(?P<unfinished>{_UNFINISHED}))")
        for path, size, written in _files(folder):
            if not (match := our_files.fullmatch(path)):
                continue
            if not match["unfinished"]:
                files_by_name[prefix + match["name"]].append((folder / path, size, written))
            elif time.time() - written > _SECONDS_TO_FINISH:
                files_by_name[LEFTOVERS].append((folder / path, size, written))
    items = []
    for name, entries in files_by_name.items():
        files, sizes, times = zip(*entries, strict=True)
        items.append(Item(name, _about(name, files), list(files), sum(sizes), max(times)))
    return sorted(items, key=lambda item: (-item.size, item.name))


def remove(items: Iterable[Item], cache: Location) -> None:
    for item in items:
        for file in item.files:
            file.remove()
        if cache.is_local:
            folders = {parent for file in item.files for parent in Path(file.url).parents[:2]}
            for folder in sorted(folders, reverse=True):
                with suppress(OSError):  # it holds something else
                    if Path(cache.url) in folder.parents:
                        folder.rmdir()


def _files(folder: Location) -> Iterator[tuple[str, int, float]]:
    """Each file's path within the folder, size and time. Links are not followed."""
    start = len(folder.url.rpartition("://")[2]) + 1
    for path, about in folder.fs.find(folder.url, detail=True).items():
        if about["type"] == "file" and not about.get("islink"):
            written: Any = about.get("mtime") or folder.fs.modified(path)
            yield path[start:], about["size"], written.timestamp() if isinstance(written, datetime) else written


def _about(name: str, files: Iterable[Location]) -> str:
    record = next((file for file in files if file.name in (MODEL_RECORD, "index.json")), None)
    with suppress(ValueError, KeyError):
        if record and record.name == MODEL_RECORD:
            return "{name}, {precision}".format_map(record.read_json())
        if record:
            return f"{record.read_json()['starts'][-1]:,} passages"
    return {LEFTOVERS: "of runs that were killed", "copies": "of remote indices and plug-ins' files"}.get(name, "")
