"""The cache of model calls and searches, keyed by the content of their inputs.

A shelf holds one callee's entries, in segments that never change. A segment is named by the hash of its bytes, so a
damaged one is seen and counts as a miss, and any number of runs can add to a shelf at once.
"""

import threading
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgpack
import xxhash

from sigmavortex.storage import Location

# A packed output, and the seconds that it cost.
Entry = tuple[bytes, float]
_SEGMENTS_HELD = 256
_SECONDS_BETWEEN_LISTINGS = 5


def shelves_folder(cache: Location) -> Location:
    return cache / "calls-1"


def key_of(value: Any) -> bytes:
    return xxhash.xxh3_128_digest(msgpack.packb(value))


class Shelf:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._segment_of: dict[bytes, str] = {}
        self._seen: set[str] = set()
        self._listed = float("-inf")
        self._segment = lru_cache(_SEGMENTS_HELD)(self._read)
        self._lock = threading.Lock()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Entry]:
        with self._lock:
            stale = time.monotonic() - self._listed > _SECONDS_BETWEEN_LISTINGS
            if stale and any(key not in self._segment_of for key in keys):
                self._list()
            known = sorted((self._segment_of[key], key) for key in keys if key in self._segment_of)
            return {key: entry for name, key in known if (entry := self._segment(name).get(key))}

    def put(self, entries: Mapping[bytes, Entry]) -> None:
        if not entries:
            return
        data = msgpack.packb(entries)
        name = f"{xxhash.xxh3_128_hexdigest(data)}.msgpack"
        (self._folder / name).write_bytes(data)
        with self._lock:
            self._seen.add(name)
            self._segment_of.update(dict.fromkeys(entries, name))

    def _list(self) -> None:
        for file in self._folder.children():
            if file.name not in self._seen:
                self._seen.add(file.name)
                self._segment_of.update(dict.fromkeys(self._segment(file.name), file.name))
        self._listed = time.monotonic()

    def _read(self, name: str) -> dict[bytes, Entry]:
        try:
            data = (self._folder / name).read_bytes()
        except FileNotFoundError:  # pruned meanwhile
            return {}
        return msgpack.unpackb(data) if name == f"{xxhash.xxh3_128_hexdigest(data)}.msgpack" else {}
