"""The cache of model calls and searches, keyed by the content of their inputs.

A shelf holds one callee's entries, in segments that never change. A segment is named by the hash of its bytes, so a
damaged one is seen and counts as a miss, and any number of runs can add to a shelf at once.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import msgpack
import xxhash

from sigmavortex.storage import Location

# A packed output, and the seconds that it cost.
Entry = tuple[bytes, float]
SEGMENT = ".msgpack"
# Beside a model's shelves: which model they are of.
MODEL_RECORD = "model.json"
_BYTES_HELD = 128 << 20
# A listing shows what other runs have added. A large shelf's may take no more than this share of the time.
_SECONDS_BETWEEN_LISTINGS, _SHARE_SPENT_LISTING = 5, 0.02


def shelves_folder(cache: Location) -> Location:
    return cache / "calls-1"


def key_of(value: Any) -> bytes:
    return xxhash.xxh3_128_digest(msgpack.packb(value))


def segment_name(data: bytes) -> str:
    return f"{xxhash.xxh3_128_hexdigest(data)}{SEGMENT}"


class Shelf:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._segment_of: dict[bytes, str] = {}
        self._seen: set[str] = set()
        self._next_listing = float("-inf")
        # The segments read last, with their sizes.
        self._held: OrderedDict[str, tuple[dict[bytes, Entry], int]] = OrderedDict()
        self._held_bytes = 0
        self._lock = threading.Lock()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Entry]:
        with self._lock:
            if time.monotonic() > self._next_listing and any(key not in self._segment_of for key in keys):
                self._list()
            known = sorted((self._segment_of[key], key) for key in keys if key in self._segment_of)
            return {key: entry for name, key in known if (entry := self._segment(name).get(key))}

    def put(self, entries: Mapping[bytes, Entry]) -> None:
        if not entries:
            return
        data = msgpack.packb(entries)
        name = segment_name(data)
        (self._folder / name).write_bytes(data)
        with self._lock:
            self._forget(name)  # it may have replaced a damaged one
            self._seen.add(name)
            self._segment_of.update(dict.fromkeys(entries, name))

    def _list(self) -> None:
        start = time.monotonic()
        files = self._folder.children()
        pause = max((time.monotonic() - start) / _SHARE_SPENT_LISTING, _SECONDS_BETWEEN_LISTINGS)
        for file in files:
            if file.name not in self._seen and file.name.endswith(SEGMENT):
                self._segment_of.update(dict.fromkeys(self._segment(file.name), file.name))
                self._seen.add(file.name)
        self._next_listing = time.monotonic() + pause

    def _segment(self, name: str) -> dict[bytes, Entry]:
        if name not in self._held:
            self._held[name] = self._read(name)
            self._held_bytes += self._held[name][1]
            while self._held_bytes > _BYTES_HELD and len(self._held) > 1:
                self._forget(next(iter(self._held)))
        self._held.move_to_end(name)
        return self._held[name][0]

    def _forget(self, name: str) -> None:
        self._held_bytes -= self._held.pop(name, ({}, 0))[1]

    def _read(self, name: str) -> tuple[dict[bytes, Entry], int]:
        try:
            data = (self._folder / name).read_bytes()
        except FileNotFoundError:  # pruned meanwhile
            return {}, 0
        return (msgpack.unpackb(data), len(data)) if name == segment_name(data) else ({}, 0)
