"""The parts of a shard. Each is one Arrow file, named by all that decides its content, and mapped, not loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from sigmavortex.hashing import fingerprint
from sigmavortex.index.fields import FIELDS
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import EncoderSpec, ParserSpec
from sigmavortex.storage import Location


@dataclass(frozen=True)
class Part:
    """
    passages: id, title, text, document    vectors: vector (the semantic arm)     parse: arms, entities, verbs
    arms: vector (all three arms)          field: keys, counts, by passage        postings: key, rows, counts, by key
    approximate: a serialised FAISS index over `source`
    """

    kind: Literal["passages", "vectors", "parse", "arms", "field", "postings", "approximate"]
    encoder: EncoderSpec | None = None
    parser: ParserSpec | None = None
    field: str | None = None
    factory: str | None = None
    source: "Part | None" = None
    # Stands for the encoder's key where its vectors were imported, or made in another precision.
    vectors_key: str | None = None

    @cached_property
    def name(self) -> str:
        if self.kind == "passages":
            return self.kind
        models = [self.vectors_key or (self.encoder and self.encoder.key), self.parser and self.parser.key]
        field = self.field and (self.field, FIELDS[self.field].version)
        return f"{self.kind}-{fingerprint(models, field, self.factory, self.source and self.source.name)[:16]}"

    def made_from(self, vectors_keys: Mapping[str, str]) -> "Part":
        """The same part, over the vectors that stand in for some encoders' own. `vectors_keys` is by encoder key."""
        key = vectors_keys.get(self.encoder.key) if self.encoder else None
        return replace(self, vectors_key=key, source=self.source and self.source.made_from(vectors_keys))


PASSAGES = Part("passages")


def semantic_part(settings: Settings) -> Part:
    return Part("vectors", settings.encoder)


def parse_part(settings: Settings) -> Part:
    return Part("parse", parser=settings.parser)


def searched_part(settings: Settings) -> Part:
    """With TVE's weights on the query, one part serves every weighting."""
    with_arms = settings.parses and settings.tve.enabled
    return Part("arms", settings.encoder, settings.parser) if with_arms else semantic_part(settings)


def approximate_part(settings: Settings) -> Part | None:
    factory = settings.search.factory
    return Part("approximate", factory=factory, source=searched_part(settings)) if factory else None


def needed_parts(settings: Settings) -> list[Part]:
    """Each after those it is made from."""
    parts = [Part(kind, field=field) for field in settings.fields for kind in ("field", "postings")]
    if settings.encodes:
        parse = parse_part(settings) if settings.parses else None
        parts += filter(None, [semantic_part(settings), parse, searched_part(settings), approximate_part(settings)])
    return list(dict.fromkeys(parts))


def write_part(file: Location, table: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    file.write_bytes(memoryview(sink.getvalue()))


def read_part(file: Location) -> pa.RecordBatch:
    return pa.ipc.open_file(pa.memory_map(str(file.on_this_machine()))).get_batch(0)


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
