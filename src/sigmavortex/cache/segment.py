"""One file of cached calls. It never changes, and an entry can be read without reading the others.

The file holds three arrays, sorted by the first: the first eight bytes of each key, and each record's offset and
length. The records follow. Each starts with its own checksum, so a damaged one counts as a miss and harms no other.
"""

import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import msgpack
import numpy as np
import xxhash

from sigmavortex.storage import Location

# The number of entries, the file's size, and what tells it from every other.
NAME = re.compile(r"(?P<count>\d+)-(?P<size>\d+)-[0-9a-f]{32}\.calls")
_INDEX_BYTES, _CHECKSUM_BYTES = 24, 8


class Entry(NamedTuple):
    packed_output: bytes
    # What the output cost to make.
    seconds: float


def prefixes_of(keys: Sequence[bytes]) -> np.ndarray:
    """Keys have 16 bytes."""
    return np.frombuffer(b"".join(keys), "<i8")[::2]


class Segment:
    def __init__(self, file: Location) -> None:
        self.file = file
        self._count, self.size = map(int, file.name.split("-")[:2])

    @cached_property
    def _prefixes(self) -> np.ndarray:
        with self.file.fs.open(self.file.url, "rb") as file:
            data = file.read(8 * self._count)
        return np.frombuffer(data, "<i8", len(data) // 8)

    def find(self, keys: Sequence[bytes], prefixes: np.ndarray) -> Iterator[tuple[bytes, Entry]]:
        """The entries that it holds of these keys. Raises OSError if the file is gone."""
        firsts, ends = self._prefixes.searchsorted(prefixes), self._prefixes.searchsorted(prefixes, "right")
        if not len(matching := (firsts < ends).nonzero()[0]):
            return
        with self.file.on_this_machine().open("rb", buffering=0) as file:

            def read(start: int, length: int) -> bytes:
                file.seek(min(start, self.size))
                return file.read(min(length, self.size))

            for number in matching.tolist():
                for place in range(firsts[number], ends[number]):
                    span = read(8 * self._count + 16 * place, 16)
                    record = read(int.from_bytes(span[:8], "little"), int.from_bytes(span[8:], "little"))
                    if entry := _checked(record, keys[number]):
                        yield keys[number], entry
                        break

    @classmethod
    def write(cls, folder: Location, entries: Mapping[bytes, Entry]) -> "Segment":
        bodies = [msgpack.packb([key, *entry]) for key, entry in entries.items()]
        records = [xxhash.xxh3_64_digest(body) + body for body in bodies]
        lengths = np.array([len(record) for record in records])
        spans = np.column_stack([lengths.cumsum() - lengths, lengths])
        return cls._write(folder, prefixes_of(list(entries)), spans, records)

    @classmethod
    def merge(cls, folder: Location, segments: Sequence["Segment"]) -> "Segment":
        """A new segment with the entries of all these. One that was cut short is left out."""
        prefixes, spans, records, written = [np.zeros(0, "<i8")], [np.zeros((0, 2), "<i8")], [], 0
        for segment in segments:
            data, count = segment.file.read_bytes(), segment._count
            if len(data) == segment.size:
                start = _INDEX_BYTES * count
                prefixes.append(np.frombuffer(data, "<i8", count))
                spans.append(np.frombuffer(data, "<i8", 2 * count, 8 * count).reshape(-1, 2) - [start - written, 0])
                records.append(data[start:])
                written += len(data) - start
        return cls._write(folder, np.concatenate(prefixes), np.concatenate(spans), records)

    @classmethod
    def _write(cls, folder: Location, prefixes: np.ndarray, spans: np.ndarray, records: list[bytes]) -> "Segment":
        """`spans` is [entries, 2]: each record's offset from the first record, and its length."""
        order = np.argsort(prefixes, kind="stable")
        spans = spans[order] + [_INDEX_BYTES * len(order), 0]
        data = b"".join([prefixes[order].tobytes(), spans.astype("<i8").tobytes(), *records])
        segment = cls(folder / f"{len(order)}-{len(data)}-{uuid.uuid4().hex}.calls")
        segment.file.write_bytes(data)
        segment._prefixes = prefixes[order]
        return segment


def _checked(record: bytes, key: bytes) -> Entry | None:
    checksum, body = record[:_CHECKSUM_BYTES], record[_CHECKSUM_BYTES:]
    if checksum != xxhash.xxh3_64_digest(body):
        return None
    stored_key, *entry = msgpack.unpackb(body)
    return Entry(*entry) if stored_key == key else None
