"""An index on disk: a corpus cut into shards of consecutive rows, and a manifest."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint, text_key
from sigmavortex.index.parts import PASSAGES, Part, is_whole, write_part
from sigmavortex.records import Passage
from sigmavortex.storage import Location

FORMAT_VERSION = 2
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "title": pa.string(),
        "text": pa.large_string(),
        "document": pa.int64(),
        "source_id": pa.string(),
    }
)


def with_id_lookup(passages: Any) -> Any:
    """A table or a batch gains its ids' keys, rising, and the row of each. The shards of earlier releases lack them."""
    if "id_key" in passages.schema.names:
        return passages
    keys = np.fromiter(map(text_key, passages["id"].to_pylist()), np.int64)
    order = np.argsort(keys).astype(np.int32)
    return passages.append_column("id_key", pa.array(keys[order])).append_column("id_row", pa.array(order))


@dataclass(frozen=True)
class IndexFolder:
    location: Location
    # What cached searches are keyed by.
    corpus: str
    # The first row of each shard, then the number of passages.
    starts: tuple[int, ...]
    text_bytes: int
    notes: tuple[tuple[str, int], ...] = ()
    # The names of parts, each with that of the part which is read in its place.
    stand_ins: tuple[tuple[str, str], ...] = ()
    format_version: int = FORMAT_VERSION

    @property
    def size(self) -> int:
        return self.starts[-1]

    @property
    def shards(self) -> range:
        return range(len(self.starts) - 1)

    @property
    def shard_sizes(self) -> list[int]:
        return [self.count([shard]) for shard in self.shards]

    def file(self, part: str, shard: int) -> Location:
        return self.location / dict(self.stand_ins).get(part, part) / f"{shard:05}.arrow"

    def count(self, shards: Iterable[int]) -> int:
        """The passages in these shards."""
        return sum(self.starts[shard + 1] - self.starts[shard] for shard in shards)

    def with_stand_ins(self, stored_keys: Mapping[str, str], parts: Iterable[Part]) -> "IndexFolder":
        """The index as it is with other vectors or parses for some models. Its searches are cached apart."""
        if not stored_keys:
            return self
        stand_ins = tuple((part.name, part.made_from(stored_keys).name) for part in parts)
        return replace(self, corpus=fingerprint(self.corpus, stored_keys), stand_ins=stand_ins)

    def lacks(self, part: Part) -> list[int]:
        """The shards whose file of this part is absent or cut short."""
        present = set(self.file(part.name, 0).parent.children())
        files = [self.file(part.name, shard) for shard in self.shards]
        return [shard for shard, file in enumerate(files) if file not in present or not is_whole(file)]

    @classmethod
    def open(cls, location: Location) -> "IndexFolder | None":
        """None where no whole manifest is."""
        try:
            manifest = (location / "index.json").read_json()
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"The index in {location} was made by a later release. Upgrade sigmavortex.")
        notes = tuple(manifest["notes"].items())
        starts, version = tuple(manifest["starts"]), manifest["format_version"]
        return cls(location, manifest["corpus"], starts, manifest["text_bytes"], notes, format_version=version)

    @classmethod
    def write(
        cls,
        location: Location,
        corpus: str,
        passages: Iterable[tuple[Passage, str]],
        sizes: Iterable[int],
        notes: Callable[[], dict[str, int]] = dict,
        on_shard: Callable[["IndexFolder"], object] = id,
    ) -> "IndexFolder":
        """Streams the passages, each with the corpus's own id for it, into shards of the given sizes.

        `on_shard` is given the folder so far after each shard, so that work on that shard can start.
        """
        folder, stream = cls(location, corpus, (0,), 0), iter(passages)
        for shard, size in enumerate(sizes):
            if not (held := list(islice(stream, size))):
                break
            in_shard, source_ids = zip(*held, strict=True)
            documents = [text_key(passage.document) for passage in in_shard]
            table = pa.table([*zip(*in_shard, strict=True), documents, source_ids], schema=_SCHEMA)
            write_part(folder.file(PASSAGES.name, shard), with_id_lookup(table))
            starts = (*folder.starts, folder.size + len(held))
            folder = replace(folder, starts=starts, text_bytes=folder.text_bytes + table.nbytes)
            on_shard(folder)
        manifest: dict[str, Any] = {"corpus": corpus, "starts": folder.starts, "text_bytes": folder.text_bytes}
        (location / "index.json").write_json({"format_version": FORMAT_VERSION, **manifest, "notes": notes()})
        return replace(folder, notes=tuple(notes().items()))
