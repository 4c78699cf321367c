"""Making the parts of one shard.

What comes from the passages is made in pieces, so that many cores can work on one shard and a crash loses little.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sigmavortex.index import checksums
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.lexical import postings
from sigmavortex.index.parts import PASSAGES, Part, as_column, as_matrix, read_part, write_part
from sigmavortex.model_io import Parse, unit_length, unpack_vectors
from sigmavortex.records import Passage
from sigmavortex.storage import Location


class Piece(NamedTuple):
    """Some consecutive rows of a shard, and the file that their share of a part goes to."""

    passages_file: Location
    start: int
    length: int
    target: Location

    def passages(self) -> list[Passage]:
        table = read_part(self.passages_file).select(["id", "title", "text"]).slice(self.start, self.length)
        return list(map(Passage, *table.to_pydict().values()))

    def contents(self) -> list[str]:
        return [passage.content for passage in self.passages()]


def pieces_of(folder: IndexFolder, shard: int, part: Part, size: int) -> list[Piece]:
    """A shard of one piece is written straight to its own file."""
    source, whole, count = folder.file(PASSAGES.name, shard), folder.file(part.name, shard), folder.count([shard])
    if count <= size:
        return [Piece(source, 0, count, whole)]
    ranges = [(start, min(size, count - start)) for start in range(0, count, size)]
    return [
        Piece(source, start, length, whole.parent / f"{shard:05}-{folder.starts[shard] + start}-{length}.arrow")
        for start, length in ranges
    ]


def join_pieces(pieces: Sequence[Piece], whole: Location) -> None:
    write_part(whole, pa.Table.from_batches([read_part(piece.target, keep_copy=False) for piece in pieces]))
    checksums.remove([piece.target for piece in pieces])


def vectors_table(vectors: np.ndarray) -> pa.Table:
    return pa.table({"vector": as_column(vectors)})


def parse_table(parses: Sequence[Parse]) -> pa.Table:
    arms, entities, verbs = zip(*parses, strict=True)
    entity_lists = pa.array(entities, pa.list_(pa.int64()))
    return pa.table({"arms": as_column(unpack_vectors(arms)), "entities": entity_lists, "verbs": verbs})


def derive_part(folder: IndexFolder, shard: int, part: Part) -> None:
    """Writes a part that is made from other parts."""
    sources = [read_part(folder.file(source.name, shard)) for source in part.sources]
    if part.kind == "postings":
        table = postings.invert(sources[0])
    elif part.encoder:
        semantic = as_matrix(sources[0]["vector"])
        semantic = semantic if part.encoder.gives_unit_vectors else unit_length(semantic)
        table = vectors_table(np.hstack([semantic, as_matrix(sources[1]["arms"])]))
    else:
        from sigmavortex.index.approximate import train  # FAISS is slow to import

        table = pa.table({"index": train(as_matrix(sources[0]["vector"]), str(part.factory))})
    write_part(folder.file(part.name, shard), table)
