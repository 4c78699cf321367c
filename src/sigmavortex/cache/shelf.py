"""The cache of model calls and searches, keyed by the content of their inputs.

A shelf holds the entries of one method of one model, in segments that never change. So any number of runs can add to a
shelf at once, on a disk or on S3. Small segments are merged into larger ones as they pile up.
"""

import errno
import fcntl
import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import msgpack
import xxhash

from sigmavortex.cache.folders import shelves_folder
from sigmavortex.cache.segment import NAME, Entry, Segment, prefixes_of
from sigmavortex.storage import Location

# Beside a model's shelves: which model they are of.
MODEL_RECORD = "model.json"
CLAIMS = "claims"
# New entries are written together after this long, so it is all that a killed run can lose.
_SECONDS_UNWRITTEN = 0.5
# A listing shows what other runs have added.
_SECONDS_BETWEEN_LISTINGS = 2
# A search starts again when a segment has been merged away under it.
_SEARCHES = 3
# So many segments of about one size become one. Those over the largest size stay as they are.
_MERGED_AT_ONCE, _SMALLEST_BYTES, _LARGEST_MERGED_BYTES = 8, 8 << 10, 32 << 20


def key_of(value: Any) -> bytes:
    return xxhash.xxh3_128_digest(msgpack.packb(value))


class Shelf:
    """Safe to use from many threads."""

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._segments: dict[str, Segment] = {}
        self._listed_at = float("-inf")
        self._unwritten: dict[bytes, Entry] = {}
        self._claimed: set[bytes] = set()
        self._timer: threading.Timer | None = None
        self._write_error: OSError | None = None
        self._lock, self._writing, self._listing = threading.RLock(), threading.Lock(), threading.Lock()

    def get(self, keys: Sequence[bytes], look_again: bool = False) -> dict[bytes, Entry]:
        """The entries that it holds. On a disk, `look_again` is sure to see what other runs have just written.

        An object store has no claims that would make that worth a listing. No file is read under the lock.
        """
        with self._lock:
            entries = {key: self._unwritten[key] for key in keys if key in self._unwritten}
        self._list(unless_newer_than=0 if look_again and self._folder.is_local else _SECONDS_BETWEEN_LISTINGS)
        for _ in range(_SEARCHES):
            if self._search(keys, entries):
                break
            self._list(unless_newer_than=0)
        return entries

    def put(self, entries: Mapping[bytes, Entry]) -> None:
        """They can be read at once, and are written within a moment. Raises if the last ones could not be written."""
        with self._lock:
            self._unwritten.update(entries)
            if error := self._write_error:
                self._write_error = None
                raise error
            if entries and not self._timer:
                self._timer = threading.Timer(_SECONDS_UNWRITTEN, self._flush_in_background)
                self._timer.start()

    def flush(self) -> None:
        with self._writing:
            with self._lock:
                entries, timer, self._timer = dict(self._unwritten), self._timer, None
            if timer:
                timer.cancel()
            if not entries:
                return
            segment = Segment.write(self._folder, entries)
            with self._lock:
                self._segments[segment.file.name] = segment
                for key in entries:
                    del self._unwritten[key]
                self.release(entries)
            self._compact()

    def claim(self, key: bytes) -> bool:
        """Whether this process may make the entry, and no other run is paying for it just now.

        A claim lasts until the entry is written or the claim is released, and the system frees it if its holder dies.
        """
        if not self._folder.is_local:
            return True
        with self._lock:
            try:
                fcntl.lockf(self._claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _place_in_claims(key))
            except OSError as error:
                return error.errno not in (errno.EACCES, errno.EAGAIN)  # some file systems have no locks
            self._claimed.add(key)
            return True

    def release(self, keys: Iterable[bytes]) -> None:
        with self._lock:
            for key in self._claimed.intersection(keys):
                self._claimed.remove(key)
                fcntl.lockf(self._claims, fcntl.LOCK_UN, 1, _place_in_claims(key))

    @cached_property
    def _claims(self) -> BinaryIO:
        """An empty file. A claim is a lock on one of its bytes."""
        Path(self._folder.url).mkdir(parents=True, exist_ok=True)
        return Path(self._folder.url, CLAIMS).open("ab")

    def _search(self, keys: Sequence[bytes], entries: dict[bytes, Entry]) -> bool:
        """Adds what the segments hold to `entries`. False if one has gone, as it does when another run merges it."""
        missing = [key for key in keys if key not in entries]
        prefixes, all_there = prefixes_of(missing), True
        with self._lock:
            segments = list(self._segments.values())
        for segment in segments:
            if not missing:
                break
            known = len(entries)
            try:
                entries.update(segment.find(missing, prefixes))
            except OSError as error:
                if not _is_gone(error):
                    raise
                all_there = False
            if len(entries) > known:
                missing = [key for key in missing if key not in entries]
                prefixes = prefixes_of(missing)
        return all_there or not missing

    def _list(self, unless_newer_than: float) -> None:
        with self._listing:
            if time.monotonic() < self._listed_at + unless_newer_than:
                return
            with self._lock:
                before = set(self._segments)
            files = {file.name: file for file in self._folder.children() if NAME.fullmatch(file.name)}
            with self._lock:  # what this process wrote in the meantime stays
                kept = {name: held for name, held in self._segments.items() if name in files or name not in before}
                self._segments = kept | {name: Segment(files[name]) for name in files.keys() - kept.keys() - before}
            self._listed_at = time.monotonic()

    def _flush_in_background(self) -> None:
        try:
            self.flush()
        except OSError as error:
            self._write_error = error

    def _compact(self) -> None:
        while small := self._ready_to_merge():
            try:
                merged = Segment.merge(self._folder, small)
            except OSError as error:
                if _is_gone(error):  # another run was first
                    return
                raise
            with self._lock:
                self._segments[merged.file.name] = merged
                for segment in small:
                    self._segments.pop(segment.file.name, None)
                    segment.file.remove()

    def _ready_to_merge(self) -> list[Segment]:
        by_size: dict[int, list[Segment]] = defaultdict(list)
        with self._lock:
            for segment in self._segments.values():
                if segment.size < _LARGEST_MERGED_BYTES:
                    by_size[int(math.log(max(segment.size / _SMALLEST_BYTES, 1), _MERGED_AT_ONCE))].append(segment)
        return next((alike[:_MERGED_AT_ONCE] for alike in by_size.values() if len(alike) >= _MERGED_AT_ONCE), [])


class Shelves:
    """The shelves of one cache, as one process sees them."""

    def __init__(self, cache: Location) -> None:
        self.folder = shelves_folder(cache)
        self._open: dict[str, Shelf] = {}

    def __getitem__(self, name: str) -> Shelf:
        return self._open.get(name) or self._open.setdefault(name, Shelf(self.folder / name))

    def flush(self) -> None:
        for shelf in list(self._open.values()):
            shelf.flush()


def _place_in_claims(key: bytes) -> int:
    return int.from_bytes(key[:7], "little")


def _is_gone(error: OSError) -> bool:
    """NFS reports a file that another machine removed as stale."""
    return isinstance(error, FileNotFoundError) or error.errno == errno.ESTALE
