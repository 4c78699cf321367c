"""Streams the rows of a CSV or TSV file. Every cell stays text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Literal

from sigmavortex.datasets.containers import quoting
from sigmavortex.datasets.containers.batch import Batch, Placed, Wanted
from sigmavortex.datasets.containers.headers import HEADER_WITHIN, NoHeaderError, count_known, header_columns, is_data
from sigmavortex.datasets.containers.lines import Lines
from sigmavortex.datasets.limits import MAX_RECORD_CHARS
from sigmavortex.errors import InputError

# The first never occurs in text, so a table of one column keeps its commas.
_SEPARATORS = "\x1f\t,;|"
_ID = r"(?=\S*\d)[^\s,;]+"
# Published tab-separated tables that have no header: what each line looks like, and the columns.
_HEADERLESS = (
    (r"[^\t]+\t\"?\[(?:['\"].*)?\]\"?\s*", ["question", "answers"]),  # DPR's questions
    (rf"{_ID}\t[^\t]*\s*", ["id", "text"]),  # MS MARCO's queries and passages
    (rf"{_ID}\thttps?://[^\t]*\t[^\t]*\t[^\t]*", ["id", "url", "title", "body"]),  # MS MARCO's documents
)


@dataclass
class _Table:
    name: str
    separator: str
    columns: list[str]
    # None until the table shows which it is. Meanwhile it is read as quoted.
    is_quoted: bool | None = None


def table_batches(stream: IO[bytes], name: str, wanted: Wanted, notes: Counter[str]) -> Iterator[Batch]:
    csv.field_size_limit(MAX_RECORD_CHARS)
    lines = Lines(stream, name)
    table = _read_header(lines, name, wanted, notes)
    while lines.peek(1):
        count = len(lines.waiting)
        if table.is_quoted is None and any('"' in line for line in lines.waiting):
            # The last line may open a cell that goes on in the next block.
            further = HEADER_WITHIN if lines.waiting[-1].count('"') % 2 else 0
            table.is_quoted = quoting.is_quoted(lines.peek(count + further), table.separator, len(table.columns))
        batch = Batch.of(list(_rows(lines, lines.count + count, table, notes)))
        if batch.records:
            yield batch._replace(is_unquoted=table.is_quoted is False)


def _read_header(lines: Lines, name: str, wanted: Wanted, notes: Counter[str]) -> _Table:
    """Takes the header and the lines above it."""
    head = lines.peek(HEADER_WITHIN)
    if headerless := _without_header(head, wanted):
        start, columns = headerless
        _skip(lines, start, notes)
        return _Table(name, "\t", columns)
    candidates = [(number, mark, _cells(line, mark)) for number, line in enumerate(head) for mark in _SEPARATORS]
    number, separator, cells = max(candidates, key=lambda candidate: count_known(candidate[2], wanted.columns))
    if not count_known(cells, wanted.columns):
        first_line = next(filter(None, map(str.strip, head)), "")
        raise NoHeaderError(
            f"{name} is not JSON, Parquet or Excel, and has no header row with a column such as `question` or `text`. "
            f"It starts with {first_line[:80]!r}. Add a header, or map yours: `columns: {{question: NAME}}`."
        )
    _skip(lines, number, notes)
    header = next(iter(lines))
    return _Table(name, separator, header_columns(cells, name), is_quoted=True if '"' in header else None)


def _without_header(head: list[str], wanted: Wanted) -> tuple[int, list[str]] | None:
    """The line on which a published table without a header starts, and its columns."""
    start = next((number for number, line in enumerate(head) if "\t" in line.strip()), 0)
    rows = [line for line in head[start:] if line.strip()]
    # A query may be a word such as `title`, so further down only the first cell can show a header.
    top = (_cells(line.strip(), mark) for line in head[: start + 1] for mark in _SEPARATORS)
    cells = [cell for line in top if len(line) > 1 for cell in line]
    if not rows or count_known([*cells, *(row.partition("\t")[0] for row in rows)], wanted.columns):
        return None
    for pattern, columns in _HEADERLESS:
        fits = [bool(re.fullmatch(pattern, row)) for row in rows]
        if fits[0] and sum(fits) >= len(fits) / 2 and len(fits) >= start:
            return start, columns
    return None


def _skip(lines: Lines, count: int, notes: Counter[str]) -> None:
    notes["lines_above_header"] += sum(bool(line.strip(f"{_SEPARATORS} \r\n")) for line in islice(lines, count))


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])


def _rows(lines: Lines, last_line: int, table: _Table, notes: Counter[str]) -> Iterator[Placed]:
    """Row by row, with the line of any that is wrong."""
    style: Literal[0, 3] = csv.QUOTE_NONE if table.is_quoted is False else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=table.separator, quoting=style, strict=True, skipinitialspace=True)
    width = len(table.columns)
    while lines.count < last_line:
        place = lines.next_place
        lines.start_record()
        try:
            cells = next(reader)
        except csv.Error as error:
            advice = "A cell that starts with a quotation mark must end with one, and double those inside."
            raise InputError(f"{place} cannot be read: {error}. {advice}") from error
        if not is_data(cells, table.columns, notes):
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            advice = f"Give every row all its cells, and quote those that hold {table.separator!r}."
            raise InputError(f"{place} has {len(cells)} cell(s), but the table has {width} columns. {advice}")
        yield place, dict(zip(table.columns, cells, strict=False))
