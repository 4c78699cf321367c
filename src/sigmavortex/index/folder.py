"""An index on disk: a corpus cut into shards of consecutive rows, and a manifest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa

from sigmavortex.errors import InputError
from sigmavortex.hashing import text_key
from sigmavortex.index.parts import PASSAGES, Part, is_whole, write_part
from sigmavortex.records import Passage
from sigmavortex.storage import Location

FORMAT_VERSION = 1
_SCHEMA = pa.schema({"id": pa.string(), "title": pa.string(), "text": pa.large_string(), "document": pa.int64()})


@dataclass(frozen=True)
class IndexFolder:
    location: Location
    corpus: str
    # The first row of each shard, then the number of passages.
    starts: tuple[int, ...]
    text_bytes: int
    notes: tuple[tuple[str, int], ...] = ()

    @property
    def size(self) -> int:
        return self.starts[-1]

    @property
    def shards(self) -> range:
        return range(len(self.starts) - 1)

    def file(self, part: str, shard: int) -> Location:
        return _file(self.location, part, shard)

    def lacks(self, part: Part) -> list[int]:
        """The shards whose file of this part is absent or cut short."""
        return [shard for shard in self.shards if not is_whole(self.file(part.name, shard))]

    @classmethod
    def open(cls, location: Location) -> "IndexFolder | None":
        """None where no whole manifest is."""
        try:
            manifest = (location / "index.json").read_json()
        except (FileNotFoundError, ValueError):
            return None
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"The index in {location} was made by a later release. Upgrade sigmavortex.")
        notes = tuple(manifest["notes"].items())
        return cls(location, manifest["corpus"], tuple(manifest["starts"]), manifest["text_bytes"], notes)

    @classmethod
    def write(
        cls,
        location: Location,
        corpus: str,
        passages: Iterable[Passage],
        sizes: Iterable[int],
        notes: Callable[[], dict[str, int]] = dict,
    ) -> "IndexFolder":
        """Streams the passages into shards of the given sizes, holding one shard at a time."""
        starts, text_bytes, stream = [0], 0, iter(passages)
        for shard, size in enumerate(sizes):
            if not (held := list(islice(stream, size))):
                break
            table = pa.table([*zip(*held, strict=True), [text_key(each.document) for each in held]], schema=_SCHEMA)
            write_part(_file(location, PASSAGES.name, shard), table)
            starts.append(starts[-1] + len(held))
            text_bytes += table.nbytes
        manifest: dict[str, Any] = {"corpus": corpus, "starts": starts, "text_bytes": text_bytes, "notes": notes()}
        (location / "index.json").write_json({"format_version": FORMAT_VERSION} | manifest)
        return cls(location, corpus, tuple(starts), text_bytes, tuple(manifest["notes"].items()))


def _file(location: Location, part: str, shard: int) -> Location:
    return location / part / f"{shard:05}.arrow"
