"""Making the parts of one shard."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from sigmavortex.index import dense, postings
from sigmavortex.index.fields import FIELDS
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import PASSAGES, Part, as_column, as_matrix, read_part, write_part
from sigmavortex.records import Passage, unpack_vectors
from sigmavortex.settings.models import ModelSpec

# A model's outputs for some texts.
Ask = Callable[[ModelSpec, str, list[str]], list[Any]]
_CHUNK = 4096


def build_part(folder: IndexFolder, shard: int, part: Part, ask: Ask) -> None:
    def stored(source: Part) -> pa.RecordBatch:
        return read_part(folder.file(source.name, shard))

    def chunks() -> Iterator[list[Passage]]:
        table = stored(PASSAGES).select(["id", "title", "text"])
        for start in range(0, len(table), _CHUNK):
            yield list(map(Passage, *table.slice(start, _CHUNK).to_pydict().values()))

    if part.kind == "postings":
        table = postings.invert(stored(Part("field", field=part.field)))
    elif part.kind == "arms":
        semantic, parse = stored(Part("vectors", part.encoder)), stored(Part("parse", parser=part.parser))
        table = pa.table({"vector": as_column(np.hstack([as_matrix(semantic["vector"]), as_matrix(parse["arms"])]))})
    elif part.source and part.factory:
        table = pa.table({"index": dense.train(as_matrix(stored(part.source)["vector"]), part.factory)})
    else:
        table = pa.concat_tables(_from_passages(part, passages, ask) for passages in chunks())
    write_part(folder.file(part.name, shard), table)


def _from_passages(part: Part, passages: list[Passage], ask: Ask) -> pa.Table:
    texts = [passage.content for passage in passages]
    if part.encoder:
        return pa.table({"vector": as_column(unpack_vectors(ask(part.encoder, "encode_passages", texts)))})
    if part.parser:
        arms, entities, verbs = zip(*ask(part.parser, "parse", texts), strict=True)
        entity_lists = pa.array(entities, pa.list_(pa.int64()))
        return pa.table({"arms": as_column(unpack_vectors(arms)), "entities": entity_lists, "verbs": verbs})
    counted = list(map(FIELDS[str(part.field)].keys, passages))
    return pa.table(
        {
            "keys": pa.array([list(counts) for counts in counted], pa.large_list(pa.int64())),
            "counts": pa.array([list(counts.values()) for counts in counted], pa.large_list(pa.int32())),
            "length": pa.array([counts.total() for counts in counted], pa.int32()),
        }
    )
