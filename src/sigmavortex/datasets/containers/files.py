"""The one reader of records. A file's kind is told from its content, never its name."""

import lzma
import re
import zlib
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import pyarrow as pa

from sigmavortex.datasets.containers.batch import Batch, Placed, Wanted, in_batches
from sigmavortex.datasets.containers.compression import open_unpacked
from sigmavortex.datasets.containers.json_text import json_batches
from sigmavortex.datasets.containers.lines import Lines
from sigmavortex.datasets.containers.parquet import parquet_batches
from sigmavortex.datasets.containers.sheets import sheet_records
from sigmavortex.datasets.containers.tables import table_batches
from sigmavortex.datasets.fields import FIELDS, Record, blame
from sigmavortex.errors import InputError

# Only for telling a file's name from a text, and for finding the files of a folder.
DATA_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".gz", ".bz2", ".xz")

_JSON_START = re.compile(r'\s*(\{\s*["\'}]|\[\s*[\[{"\]]|[\[{]\s*$|$)')
_OLD_OFFICE_MAGIC = b"\xd0\xcf\x11\xe0"


def read_batches(
    path: Path, wanted: Collection[str] = (), notes: Counter[str] | None = None, sheet: str | None = None
) -> Generator[Batch, None, None]:
    """The records as the file holds them. `wanted` are columns that help to find them; `notes` counts skipped rows."""
    name, looked_for, notes = str(path), Wanted(tuple(wanted), sheet), Counter() if notes is None else notes
    with _opened(path) as stream:
        start = stream.read(4096)
        stream.seek(0)
        if start.startswith(b"PK\x03\x04"):
            yield from in_batches(sheet_records(stream, name, looked_for, notes))
        elif start.startswith(_OLD_OFFICE_MAGIC):
            raise InputError(f"{path} is an .xls workbook or has a password. Save it as plain .xlsx or as CSV.")
        elif sheet:
            raise InputError(f"{path} is not an Excel workbook, so `sheet` cannot choose from it. Remove it.")
        elif start.startswith(b"PAR1"):
            yield from parquet_batches(stream, name, path.stat().st_size)
        elif _JSON_START.match(start.decode("utf-8-sig", errors="replace")):
            yield from json_batches(stream, name, looked_for)
        else:
            yield from table_batches(stream, name, looked_for, notes)


def read_file(
    path: Path, wanted: Collection[str] = (), notes: Counter[str] | None = None, sheet: str | None = None
) -> Generator[Placed, None, None]:
    """As `read_batches`, one record at a time."""
    with closing(read_batches(path, wanted, notes, sheet)) as batches:
        for batch in batches:
            yield from batch.placed()


def read_lines(path: Path) -> Generator[tuple[str, str], None, None]:
    """Each line of a text file, with its place."""
    with _opened(path) as stream:
        lines = Lines(stream, str(path))
        for line in lines:
            yield f"{path}, line {lines.count}", line
            lines.start_record()


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with open_unpacked(path) as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def columns_for(field: str, mapping: Mapping[str, str]) -> list[str]:
    """The columns that mark a file's records as those with this field: the mapped one, or its usual names."""
    return [mapping[field]] if field in mapping else list(FIELDS[field])


def with_fields(records: Iterable[Placed], columns: Mapping[str, str]) -> Iterator[tuple[str, Record]]:
    """The records under plain keys, with the user's column mapping applied."""
    for place, source in records:
        with blame(place):
            record = Record({"text": source} if isinstance(source, str) else source, columns)
        yield place, record


def first_records(path: Path, count: int, wanted: Collection[str] = (), sheet: str | None = None) -> list[Record]:
    with closing(read_file(path, wanted, sheet=sheet)) as records:
        return [record for _, record in with_fields(islice(records, count), {})]
