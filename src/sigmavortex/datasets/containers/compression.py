"""Opens a file that may be compressed, within the limit on how far it unpacks."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from sigmavortex.datasets.limits import check_expansion

_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_CHECKED_AHEAD_BYTES = 10_000_000


@contextmanager
def open_unpacked(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        opener = next((opener for magic, opener in _OPENERS.items() if re.match(magic, file.peek(16))), None)
        if not opener:
            yield file
            return
        _check_ahead(path, opener, (path.stat().st_mtime_ns, path.stat().st_size))
        with opener(file) as unpacked, io.BufferedReader(_Limited(unpacked, file, str(path))) as stream:
            yield stream


@lru_cache(maxsize=64)
def _check_ahead(path: Path, opener: Callable[[IO[bytes]], Any], version: tuple[int, int]) -> None:
    """Unpacking is far faster than parsing, so a small file that is over the limit is refused before any parsing."""
    with path.open("rb") as file, opener(file) as unpacked:
        limited = _Limited(unpacked, file, str(path))
        while file.tell() < _CHECKED_AHEAD_BYTES and limited.read(1 << 20):
            pass


class _Limited(io.RawIOBase):
    """The unpacked bytes, for as long as they stay in proportion to the packed bytes that were read."""

    def __init__(self, unpacked: io.BufferedIOBase, packed: IO[bytes], name: str) -> None:
        self._unpacked, self._packed, self._name = unpacked, packed, name

    def readinto(self, buffer: Any) -> int:
        count = self._unpacked.readinto(memoryview(buffer)[: 1 << 20])
        check_expansion(self._name, self._packed.tell(), self._unpacked.tell())
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._unpacked.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
