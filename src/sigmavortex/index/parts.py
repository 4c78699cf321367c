"""The parts of a shard. Each is one Arrow file, named by all that decides its content, and mapped, not loaded."""

import ctypes
import mmap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from sigmavortex.hashing import fingerprint
from sigmavortex.index import checksums
from sigmavortex.settings.models import EncoderSpec, ParserSpec
from sigmavortex.settings.stages import Search
from sigmavortex.source_code import source_key
from sigmavortex.storage import Location


@dataclass(frozen=True)
class Part:
    """The kinds, and their columns:

    passages: id, title, text, document, source_id; and id_key and id_row, in the order of the keys.
    vectors: vector, the encoder's.
    parse: arms, entities, verbs.
    arms: vector, all three arms side by side.
    field: keys, counts and length, with a row for each passage.
    postings: key, rows and counts, with a row for each key.
    approximate: a serialised FAISS index over `source`.
    """

    kind: Literal["passages", "vectors", "parse", "arms", "field", "postings", "approximate"]
    encoder: EncoderSpec | None = None
    parser: ParserSpec | None = None
    field: str | None = None
    factory: str | None = None
    source: "Part | None" = None
    # These stand for the models' keys where what is stored was imported, or made by another precision or release.
    vectors_key: str | None = None
    parse_key: str | None = None

    @cached_property
    def name(self) -> str:
        if self.kind == "passages":
            return self.kind
        models = [
            self.vectors_key or (self.encoder and self.encoder.corpus_key),
            self.parse_key or (self.parser and self.parser.corpus_key),
        ]
        makers = "sigmavortex.index.lexical.fields", "sigmavortex.index.lexical.postings"
        field = self.field and (self.field, source_key(*makers))
        return f"{self.kind}-{fingerprint(models, field, self.factory, self.source and self.source.name)[:16]}"

    @property
    def sources(self) -> list["Part"]:
        """The parts that it is made from, apart from the passages."""
        if self.kind == "postings":
            return [Part("field", field=self.field)]
        if self.kind == "arms":
            return [Part("vectors", self.encoder), Part("parse", parser=self.parser)]
        return [self.source] if self.source else []

    def with_sources(self) -> list["Part"]:
        """All that must be built for it, each after those that it is made from."""
        return [*(part for source in self.sources for part in source.with_sources()), self]

    def made_from(self, stored_keys: Mapping[str, str]) -> "Part":
        """The same part, over what stands in for some models' own output. `stored_keys` is by `corpus_key`."""
        return replace(
            self,
            vectors_key=stored_keys.get(self.encoder.corpus_key) if self.encoder else None,
            parse_key=stored_keys.get(self.parser.corpus_key) if self.parser else None,
            source=self.source and self.source.made_from(stored_keys),
        )


PASSAGES = Part("passages")


def vectors_part(encoder: EncoderSpec) -> Part:
    return Part("vectors", encoder)


def parse_part(parser: ParserSpec) -> Part:
    return Part("parse", parser=parser)


def postings_part(field: str) -> Part:
    return Part("postings", field=field)


class SearchSpace(NamedTuple):
    """Which vectors are searched, and whether exactly."""

    vectors: Part
    how: Search = Search()

    @property
    def approximate(self) -> Part | None:
        return Part("approximate", factory=self.how.factory, source=self.vectors) if self.how.factory else None

    @property
    def needed_part(self) -> Part:
        return self.approximate or self.vectors


def write_part(file: Location, table: pa.Table) -> None:
    with checksums.recording(file) as sink, pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())


def read_part(file: Location, keep_copy: bool = True, is_scattered: bool = False) -> pa.RecordBatch:
    """A remote file is copied to this machine, unless it is read only once.

    Where only scattered rows are wanted, the system is told not to read ahead, which would fetch 100 times too much.
    """
    content = checksums.verified_map(file) if keep_copy or file.is_local else checksums.verified_bytes(file)
    if is_scattered:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(content.address), ctypes.c_size_t(content.size), mmap.MADV_RANDOM)
    return pa.ipc.open_file(content).get_batch(0)


def is_whole(file: Location) -> bool:
    """An Arrow file ends with its own name, so a truncated one shows."""
    try:
        with file.fs.open(file.url, "rb") as opened:
            opened.seek(max(file.fs.size(file.url) - 6, 0))
            return bool(opened.read(6) == b"ARROW1")
    except FileNotFoundError:
        return False


def as_column(matrix: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(np.ascontiguousarray(matrix, np.float32).ravel(), matrix.shape[1])


def as_matrix(column: pa.Array) -> np.ndarray:
    return column.flatten().to_numpy().reshape(len(column), column.type.list_size)
