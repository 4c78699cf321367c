"""The records of a file or a hub data set. A file's kind is told from its content, never its name."""

import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Collection, Generator, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa
import pyarrow.parquet as pq

from sigmavortex.datasets.fields import Record, blame, column_key, keyed
from sigmavortex.datasets.json_records import json_records
from sigmavortex.datasets.limits import MAX_RECORD_CHARS, check_shape, too_large
from sigmavortex.datasets.table_records import table_records
from sigmavortex.errors import InputError

# Each record comes with its place, such as `dev.jsonl, line 7`, for messages.
Placed = Iterator[tuple[str, Any]]

_JSON_START = re.compile(r'\s*(\{\s*["\'}]|\[\s*[\[{"\]]|[\[{]\s*$)')


def read_file(
    path: Path, wanted: Collection[str] = (), notes: Counter[str] | None = None
) -> Generator[tuple[str, Any], None, None]:
    """The records as the file holds them. `wanted` are column names that help to find a table's header."""
    try:
        with path.open("rb") as raw:
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            magic = stream.read(4)
            stream.seek(0)
            if magic == b"PAR1":
                yield from _parquet_records(stream, str(path))
                return
            if magic == b"PK\x03\x04":
                raise InputError(f"{path} is a zip archive or a spreadsheet. Unpack it, or save it as CSV.")
            with io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as text:
                start = text.read(4096)
                text.seek(0)
                if not start or _JSON_START.match(start):
                    yield from json_records(text, str(path))
                else:
                    yield from table_records(text, str(path), wanted, Counter() if notes is None else notes)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def _parquet_records(stream: IO[bytes], name: str) -> Placed:
    file = pq.ParquetFile(stream)
    number = 0
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        row_bytes = group.total_byte_size // max(group.num_rows, 1)
        if row_bytes > 4 * MAX_RECORD_CHARS:
            raise too_large(f"{name}, row group {index + 1}")
        rows = min(256, max(1, MAX_RECORD_CHARS // max(row_bytes, 1)))
        for batch in file.iter_batches(rows, row_groups=[index], use_threads=False):
            for record in batch.to_pylist():
                number += 1
                check_shape(record, place := f"{name}, row {number}")
                yield place, record


def read_hub(repository: str, config: str | None, split: str | None) -> Placed:
    """A split of a hub data set, or of a folder that is laid out like one."""
    import datasets

    try:
        loaded = datasets.load_dataset(repository, config, split=split)
    except Exception as error:  # the library raises a dozen unrelated types
        raise InputError(f"Cannot load {repository}: {error}\nTo read a local file, give its `path`.") from error
    if isinstance(loaded, dict):
        if len(loaded) > 1:
            raise InputError(f"{repository} has the splits {', '.join(map(str, loaded))}. Choose one with `split`.")
        (loaded,) = loaded.values()
    for number, record in enumerate(loaded, 1):
        check_shape(record, place := f"{repository}, row {number}")
        yield place, record


def with_fields(records: Placed, columns: Mapping[str, str]) -> Iterator[tuple[str, Record]]:
    """The records under plain keys, with the user's column mapping applied."""
    for number, (place, record) in enumerate(records):
        record = {"text": record} if isinstance(record, str) else record
        with blame(place):
            fields = keyed(record, columns)
        if number == 0:
            present = [column_key(name) for name in record]
            if absent := [column for column in columns.values() if column_key(column) not in present]:
                raise InputError(f"{place} has no column {absent[0]!r}. It has: {', '.join(present[:30])}.")
        yield place, fields


def first_record(path: Path) -> Record:
    """Empty for an empty file."""
    with closing(read_file(path)) as records:
        return next((record for _, record in with_fields(records, {})), {})
