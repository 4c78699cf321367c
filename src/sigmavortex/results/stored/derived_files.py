"""The files that are made from a run's tables: the summary, the report, the diffs and the export.

Users keep files of their own beside these, so each command lists what it wrote, with a hash, in a hidden file. Only a
file that is listed and unchanged is ever removed. A folder may come from someone else, so no link in it is followed.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import xxhash
from fsspec.implementations.local import LocalFileSystem

from sigmavortex.errors import InputError
from sigmavortex.storage import Location

SUMMARY_FILE = "summary/part-0.parquet"
PAGE_FILE = "report.html"
# Where in a run's folder the commands write, unless they are told otherwise.
EXPORT_FOLDER, COMPARISON_FOLDER, DIFF_FOLDER = "export", "comparison", "diff"

Command = Literal["report", "export", "diff"]
_SUBFOLDERS: dict[Command, tuple[str, ...]] = {
    "report": ("figures", "tables"),
    "export": ("trec", "predictions", "trajectories"),
    "diff": (DIFF_FOLDER,),
}


def remove_derived_files(run_folder: Location) -> None:
    """Remove what the product made from a run's rows, before those change. Users' own files stay."""
    for name in (SUMMARY_FILE, PAGE_FILE):
        _remove(run_folder, name)
    for subfolder in (COMPARISON_FOLDER, EXPORT_FOLDER):
        if not _is_link(run_folder / subfolder):
            _remove_listed_files(run_folder / subfolder)
    _remove_listed_files(run_folder)
    for subfolder in ("summary", COMPARISON_FOLDER, EXPORT_FOLDER):
        _remove_if_empty(run_folder / subfolder)


def refuse_links(folder: Location, subfolders: Iterable[str]) -> None:
    """Raises if writing to one of these subfolders would follow a link."""
    for name in subfolders:
        if _is_link(folder / name):
            raise InputError(
                f"{folder / name} is a link, and nothing is written through a link. Remove it, or choose a folder "
                "with --out."
            )


def write_file(folder: Location, name: str, content: bytes) -> Location:
    """A link in the file's place is replaced, and its target is left alone."""
    file = folder / name
    if _is_link(file):
        file.fs.rm_file(file.url)
    file.write_bytes(content)
    return file


@contextmanager
def replacing_files(
    folder: Location, command: Command, covers: Callable[[str], bool] = lambda name: True
) -> Iterator["DerivedFiles"]:
    """For writing a command's files. At the end, the earlier files that it `covers` and did not write are removed."""
    refuse_links(folder, _SUBFOLDERS[command])
    files = DerivedFiles(folder, command)
    try:
        yield files
    except BaseException:
        with suppress(OSError):  # the first error is the one to report
            files.save_list()
        raise
    files.remove_stale(covers)


class DerivedFiles:
    """The files that one command has written in one folder, by their names within it."""

    def __init__(self, folder: Location, command: Command) -> None:
        self._folder, self._subfolders = folder, _SUBFOLDERS[command]
        self._list_name = f".{command}-files.json"
        self._hashes = self._read_list()
        self._written_now: set[str] = set()

    def write(self, name: str, content: bytes) -> Location:
        file = write_file(self._folder, name, content)
        self._hashes[name] = xxhash.xxh3_128_hexdigest(content)
        self._written_now.add(name)
        return file

    def remove_stale(self, covers: Callable[[str], bool] = lambda name: True) -> None:
        """Remove the files that were written earlier and not again. One that the user has edited is now theirs."""
        stale = [name for name in self._hashes if name not in self._written_now and covers(name)]
        for name in stale:
            file, listed_hash = self._folder / name, self._hashes.pop(name)
            if file.fs.isfile(file.url) and xxhash.xxh3_128_hexdigest(file.read_bytes()) == listed_hash:
                _remove(self._folder, name)
        for subfolder in {name.rpartition("/")[0] for name in stale} - {""}:
            _remove_if_empty(self._folder / subfolder)
        self.save_list()

    def save_list(self) -> None:
        if self._hashes:
            write_file(self._folder, self._list_name, json.dumps(self._hashes, indent=1).encode())
        else:
            _remove(self._folder, self._list_name)

    def _read_list(self) -> dict[str, str]:
        """Without a readable list every file counts as the user's. Names that the command never writes are ignored."""
        try:
            listed = dict((self._folder / self._list_name).read_json())
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return {}
        possible = re.compile(rf"{re.escape(PAGE_FILE)}|({'|'.join(self._subfolders)})/\w[\w.]*")
        return {name: listed_hash for name, listed_hash in listed.items() if possible.fullmatch(str(name))}


def _remove_listed_files(folder: Location) -> None:
    for command in _SUBFOLDERS:
        DerivedFiles(folder, command).remove_stale()


def _is_link(place: Location) -> bool:
    return isinstance(place.fs, LocalFileSystem) and place.fs.islink(place.url)


def _remove(folder: Location, name: str) -> None:
    file = folder / name
    is_behind_link = file.parent != folder and _is_link(file.parent)
    if not is_behind_link and file.fs.isfile(file.url):
        file.fs.rm_file(file.url)


def _remove_if_empty(folder: Location) -> None:
    if folder.is_local:
        with suppress(OSError):
            Path(folder.url).rmdir()
