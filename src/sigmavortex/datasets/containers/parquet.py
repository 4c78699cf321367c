"""Streams the rows of a Parquet file."""

from collections.abc import Iterator
from typing import IO

import pyarrow.parquet as pq

from sigmavortex.datasets.containers.batch import Batch
from sigmavortex.datasets.limits import MAX_RECORD_CHARS, check_expansion, check_shape, is_too_deep, too_large

# Parquet stores a repeated value once, so an honest file with one long context for many questions expands far.
_ALLOWANCE_BYTES = 1_000_000_000


def parquet_batches(stream: IO[bytes], name: str, file_bytes: int) -> Iterator[Batch]:
    file = pq.ParquetFile(stream)
    rows_read = bytes_read = 0
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        row_bytes = group.total_byte_size // max(group.num_rows, 1)
        if row_bytes > 4 * MAX_RECORD_CHARS:
            raise too_large(f"{name}, row group {index + 1}")
        size = min(256, max(1, MAX_RECORD_CHARS // max(row_bytes, 1)))
        for rows in file.iter_batches(size, row_groups=[index], use_threads=False):
            bytes_read += rows.nbytes
            check_expansion(name, file_bytes, bytes_read, _ALLOWANCE_BYTES)
            batch = Batch.numbered(rows.to_pylist(maps_as_pydicts="lossy"), f"{name}, row", rows_read + 1)
            if rows.nbytes > MAX_RECORD_CHARS or is_too_deep(batch.records):
                for place, record in batch.placed():
                    check_shape(record, place)
            rows_read += len(rows)
            yield batch
