"""The disk and memory that an index will take."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.filesize import decimal

from sigmavortex.index.parts import Part
from sigmavortex.model_io import CAUSAL_SIZE, SYNTACTIC_SIZE
from sigmavortex.models.encoder import dimension

_ARMS = SYNTACTIC_SIZE + CAUSAL_SIZE
# Bytes for each byte of text, by passage and by key, as measured on HotpotQA's paragraphs.
_FIELD_SHARES = {"terms": (1.0, 0.85), "stems": (2.45, 0.84), "titles": (0.07, 0.07), "names": (1.17, 1.51)}
_ENTITY_SHARE = 0.16
# While a part is made, its source, its pieces, the whole table and the file's bytes exist together.
_COPIES_WHILE_BUILDING = 4


class IndexEstimate(NamedTuple):
    passages: int
    disk: int
    # The parts that every search reads through. They are mapped, so less memory is slower, not fatal.
    searching: int
    # Of one task. A core runs one.
    building: int

    def __str__(self) -> str:
        return (
            f"{self.passages:,} passages take about {decimal(self.disk)} of disk, {decimal(self.searching)} of memory "
            f"over all nodes to search, and {decimal(self.building)} a core to build"
        )


def estimate(parts: Sequence[Part], passages: int, text_bytes: int, shard_size: int) -> IndexEstimate:
    sizes = {part: _size(part, passages, text_bytes) for part in parts}
    searched = _searched(parts)
    largest = max([text_bytes, *sizes.values()]) * min(shard_size, passages) // passages
    return IndexEstimate(
        passages,
        text_bytes + sum(sizes.values()),
        sum(sizes[part] for part in searched),
        largest * _COPIES_WHILE_BUILDING,
    )


def vector_bytes(parts: Sequence[Part]) -> int:
    """What exact search reads for each passage."""
    return sum(4 * _width(part) for part in parts if part.kind in ("vectors", "arms"))


def _searched(parts: Sequence[Part]) -> list[Part]:
    approximated = {part.source for part in parts}
    kinds = ("vectors", "arms", "approximate", "postings")
    return [part for part in parts if part.kind in kinds and part not in approximated]


def _size(part: Part, passages: int, text_bytes: int) -> int:
    if part.field:
        return int(text_bytes * _FIELD_SHARES[part.field][1 if part.kind == "postings" else 0])
    if part.source and part.factory:
        from sigmavortex.index.approximate import bytes_per_vector  # FAISS is slow to import

        return passages * bytes_per_vector(_width(part.source), part.factory)
    return passages * 4 * _width(part) + (int(text_bytes * _ENTITY_SHARE) if part.kind == "parse" else 0)


def _width(part: Part) -> int:
    return (dimension(part.encoder) if part.encoder else 0) + (_ARMS if part.parser else 0)
