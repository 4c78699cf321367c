"""Checksums of an index's files.

A file's checksum is the end of the name of an empty file beside it. That is written first, so a file never lacks it,
and two writers of one file cannot leave each other's.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import xxhash

from sigmavortex.errors import InputError
from sigmavortex.file_notes import SMALLEST_NOTED, state_of
from sigmavortex.hashing import fingerprint
from sigmavortex.locations import home
from sigmavortex.storage import Location


class _Hashing(io.RawIOBase):
    """Passes what is written on to a file, and hashes it on the way."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.digest = file, xxhash.xxh3_64()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.digest.update(data)
        return self._file.write(data)


def _mark(file: Location, digest: str) -> Location:
    return file.parent / f"{file.name}.{digest}"


@contextmanager
def recording(file: Location) -> Iterator[io.RawIOBase]:
    """A file to write, which appears once it is whole and has its checksum."""
    with file.writing() as sink:
        yield (hashing := _Hashing(sink))
        _mark(file, hashing.digest.hexdigest()).write_bytes(b"")
    if file.is_local:  # so that the first run on a new index need not read all of it
        _note_as_sound(file, Path(file.url), state_of(Path(file.url)))


def record(file: Location) -> None:
    """Takes a file that has no checksum to be sound."""
    digest = xxhash.xxh3_64()
    with file.fs.open(file.url, "rb") as opened:
        while block := opened.read(1 << 24):
            digest.update(block)
    _mark(file, digest.hexdigest()).write_bytes(b"")


def remove(files: Sequence[Location]) -> None:
    """Removes files of one folder, and then their checksums."""
    names = {file.name for file in files}
    for file in (*files, *(mark for mark in files[0].parent.children() if mark.name.rpartition(".")[0] in names)):
        file.remove()
        _note(file).remove()


def _verify(file: Location, content: pa.Buffer) -> None:
    if not _mark(file, xxhash.xxh3_64_hexdigest(memoryview(content))).exists():
        raise InputError(
            f"{file} is damaged: it does not have the checksum that is noted beside it. Delete it and run the same "
            "command again."
        )


def verified_bytes(file: Location) -> pa.Buffer:
    _verify(file, content := pa.py_buffer(file.read_bytes()))
    return content


def verified_map(file: Location) -> pa.Buffer:
    """The file's bytes, mapped. This machine hashes a large file once, and again only when it has changed."""
    path = file.on_this_machine()
    state, content = state_of(path), pa.memory_map(str(path)).read_buffer()
    if not (_note(file).exists() and _note(file).read_bytes() == state.encode()):
        _verify_or_drop_copy(file, path, content)
        _note_as_sound(file, path, state)
    return content


def _note(file: Location) -> Location:
    return Location.of(home() / "verified" / fingerprint(file.url))


def _note_as_sound(file: Location, path: Path, state: str) -> None:
    if path.stat().st_size >= SMALLEST_NOTED:
        _note(file).write_bytes(state.encode())


def _verify_or_drop_copy(file: Location, path: Path, content: pa.Buffer) -> None:
    """The damage may be in this machine's copy of a remote file, so the next attempt makes a new one."""
    try:
        _verify(file, content)
    except InputError:
        if not file.is_local:
            path.unlink(missing_ok=True)
        raise
