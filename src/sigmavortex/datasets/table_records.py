"""Streams the rows of a CSV or TSV file. Every cell stays text."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import TextIO

from sigmavortex.datasets.fields import KNOWN_COLUMNS, Record, column_key
from sigmavortex.datasets.limits import MAX_RECORD_CHARS, too_large
from sigmavortex.errors import InputError

_HEADER_WITHIN = 20
# The first never occurs in text, so a table of one column keeps its commas.
_SEPARATORS = "\x1f\t,;|"
# Published tables that have no header: what a line looks like, the separator and the columns.
_HEADERLESS = (
    (r"[^\t]+\t\"?\[['\"].*\]\"?\s*", "\t", ["question", "answers"]),  # DPR
    (r"\S+ +Q?0 +\S+ +-?\d+\s*", " ", ["query_id", "iteration", "corpus_id", "score"]),  # TREC qrels
    (r"\S+\tQ?0\t\S+\t-?\d+\s*", "\t", ["query_id", "iteration", "corpus_id", "score"]),
)


def table_records(
    file: TextIO, name: str, wanted: Collection[str], notes: Counter[str]
) -> Iterator[tuple[str, Record]]:
    csv.field_size_limit(MAX_RECORD_CHARS)
    lines = _Lines(file, name)
    head = list(islice(lines, _HEADER_WITHIN))
    skipped, separator, header = _find_header(head, name, KNOWN_COLUMNS | {column_key(column) for column in wanted})
    notes["lines_above_header"] += sum(bool(line.strip(f"{_SEPARATORS} \r\n")) for line in head[: max(skipped - 1, 0)])
    if repeated := [column for column, count in Counter(header).items() if column and count > 1]:
        raise InputError(f"{name} has the column {repeated[0]!r} twice. Rename one.")
    reader = csv.reader(chain(head[skipped:], lines), delimiter=separator, strict=True, skipinitialspace=True)
    while True:
        place = f"{name}, line {skipped + reader.line_num + 1}"
        lines.start_record()
        try:
            row = next(reader, None)
        except csv.Error as error:
            advice = "A cell that starts with a quotation mark must end with one, and double those inside."
            raise InputError(f"{place} cannot be read: {error}. {advice}") from error
        if row is None:
            return
        if not any(cell.strip() for cell in row):
            continue
        if row[0].strip()[:1].lower() == header[0][:1] and list(map(column_key, row)) == header:
            notes["repeated_header_rows"] += 1
        elif len(row) < len(header) or any(cell.strip() for cell in row[len(header) :]):
            advice = f"Give every row all its cells, and quote those that hold {separator!r}."
            raise InputError(f"{place} has {len(row)} cell(s), but the header has {len(header)}. {advice}")
        else:
            yield place, dict(zip(header, row, strict=False))


def _find_header(head: list[str], name: str, known: Collection[str]) -> tuple[int, str, list[str]]:
    """The lines before the first row, the separator and the columns. The header names the most known columns."""
    first = next((line for line in head if line.strip()), "")
    for pattern, separator, columns in _HEADERLESS:
        if re.fullmatch(pattern, first):
            return 0, separator, columns
    candidates = [
        (number, separator, [column_key(cell) for cell in _cells(line, separator)])
        for number, line in enumerate(head, 1)
        for separator in _SEPARATORS
    ]
    number, separator, header = max(candidates, key=lambda found: len(set(found[2]).intersection(known)))
    if not any(column in known for column in header):
        raise InputError(
            f"{name} is not JSON or Parquet, and has no header row with a column such as `question` or `text`. "
            f"It starts with {first.strip()[:80]!r}. Add a header, or map yours: `columns: {{question: NAME}}`."
        )
    while not header[-1]:
        header.pop()
    return number, separator, header


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])


class _Lines:
    """A file's lines, up to the size limit for each record."""

    def __init__(self, file: TextIO, name: str) -> None:
        self.file, self.name = file, name
        self.number, self.room = 0, MAX_RECORD_CHARS

    def start_record(self) -> None:
        self.room = MAX_RECORD_CHARS

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self.file.readline(self.room + 1)
        if not line:
            raise StopIteration
        self.number += 1
        self.room -= len(line)
        if self.room < 0:
            raise too_large(f"{self.name}, line {self.number}")
        return line
