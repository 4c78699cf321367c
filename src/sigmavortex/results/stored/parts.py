"""The files of a run's tables.

Each block of questions first writes a part of its own, `block-0000012.parquet`, so that a killed run loses nothing.
Neighbouring blocks' parts are then merged into one, `blocks-0000000-0000063.parquet`. While both exist, the merged part
counts and the others do not. Its footer says how many rows each block has, so it can be split again.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from sigmavortex.storage import Location

_BLOCKS_KEY = b"sigmavortex.blocks"
# A row group holds whole blocks, and ends at the first that takes it over this size. It bounds every reader's memory.
_ROW_GROUP_BYTES = 16 << 20


def block_name(block: int) -> str:
    return f"block-{block:07}.parquet"


def merged_name(blocks: range) -> str:
    return f"blocks-{blocks[0]:07}-{blocks[-1]:07}.parquet"


def _blocks_of(part: Location) -> range:
    """Empty for a part that is not a merged one."""
    match = re.fullmatch(r"blocks-(\d+)-(\d+)\.parquet", part.name)
    return range(int(match[1]), int(match[2]) + 1) if match else range(0)


def listed(folder: Location) -> list[Location]:
    """The parts that hold each of a table's rows once."""
    parts = [part for part in folder.children() if part.name.endswith(".parquet")]
    superseded = {block_name(block) for part in parts for block in _blocks_of(part)}
    return [part for part in parts if part.name not in superseded]


@contextmanager
def opened(part: Location) -> Iterator[pq.ParquetFile]:
    with part.fs.open(part.url, "rb") as file:
        yield pq.ParquetFile(file, page_checksum_verification=True)


@contextmanager
def opened_or_recovered(part: Location) -> Iterator[pq.ParquetFile]:
    """For those who read a live run, which may have merged a block's part since they listed it."""
    if not part.name.startswith("block-"):
        with opened(part) as parquet:
            yield parquet
        return
    try:
        data = part.read_bytes()
    except FileNotFoundError:
        holders = (merged for merged in part.parent.children() if part.name in map(block_name, _blocks_of(merged)))
        blocks = (rows for merged in holders for name, rows in _by_block(merged) if name == part.name)
        if (rows := next(blocks, None)) is None:
            raise
        pq.write_table(rows, sink := pa.BufferOutputStream())
        data = sink.getvalue()
    yield pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)


def row_groups(part: Location, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with opened(part) as parquet:
        for number in range(parquet.num_row_groups):
            yield parquet.read_row_group(number, columns, use_threads=False)


def is_sound(part: Location) -> bool:
    data = part.read_bytes()  # apart, so that a store's hiccup is never taken for damage
    try:
        for _ in pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).iter_batches(use_threads=False):
            pass
    except (OSError, pa.ArrowException):
        return False
    return True


def merge(folder: Location, blocks: range) -> None:
    """It may be repeated after it was cut short at any point."""
    present, merged = set(folder.children()), folder / merged_name(blocks)
    parts = [part for block in blocks if (part := folder / block_name(block)) in present]
    if parts and merged not in present:
        footers = [_footer(part) for part in parts]
        counts = {part.name: footer.num_rows for part, footer in zip(parts, footers, strict=True)}
        _write(merged, _union(footers), json.dumps(counts).encode(), (part.read_table() for part in parts))
    for part in parts:
        part.remove()


def split(merged: Location) -> list[Location]:
    parts = []
    for name, rows in _by_block(merged):
        parts.append(merged.parent / name)
        parts[-1].write_table(rows)
    merged.remove()
    return parts


def align(folder: Location) -> None:
    """Gives every merged part the columns of all, since pandas takes a folder's columns from its first part."""
    footers = {part: _footer(part) for part in listed(folder)}
    schema = _union(list(footers.values()))
    for part, footer in footers.items():
        if footer.schema.to_arrow_schema() != schema:
            _write(part, schema, footer.metadata[_BLOCKS_KEY], row_groups(part))


def _footer(part: Location) -> pq.FileMetaData:
    with opened(part) as parquet:
        return parquet.metadata


def _union(footers: Sequence[pq.FileMetaData]) -> pa.Schema:
    """Users' code may give some questions or systems columns that others lack."""
    schemas = [footer.schema.to_arrow_schema() for footer in footers]
    return pa.unify_schemas(schemas or [pa.schema([])], promote_options="permissive")


def _by_block(merged: Location) -> Iterator[tuple[str, pa.Table]]:
    """The name and the rows of each part that was merged."""
    footer, groups = _footer(merged), row_groups(merged)
    rest = footer.schema.to_arrow_schema().empty_table()
    for name, count in json.loads(footer.metadata[_BLOCKS_KEY]).items():
        while len(rest) < count:
            rest = pa.concat_tables([rest, next(groups)])
        yield name, rest[:count]
        rest = rest[count:]


def _write(merged: Location, schema: pa.Schema, counts: bytes, tables: Iterable[pa.Table]) -> None:
    """The file is on the disk before the parts that it replaces are removed."""
    schema = schema.with_metadata(schema.metadata | {_BLOCKS_KEY: counts})
    with (
        merged.writing(durable=True) as file,
        pq.ParquetWriter(file, schema, compression="zstd", write_page_checksum=True) as writer,
    ):
        for group in _in_row_groups(tables):
            rows = pa.concat_tables([schema.empty_table(), *group], promote_options="permissive")
            writer.write_table(rows, row_group_size=max(len(rows), 1))


def _in_row_groups(tables: Iterable[pa.Table]) -> Iterator[list[pa.Table]]:
    group, size = [], 0
    for table in tables:
        group.append(table)
        size += table.nbytes
        if size >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
