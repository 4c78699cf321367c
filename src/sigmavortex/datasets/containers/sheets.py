"""Streams the rows of one sheet of an Excel workbook. A cell becomes the text that the sheet shows."""

import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import islice
from typing import IO, Any, NamedTuple

from sigmavortex.datasets.containers.batch import Placed, Wanted
from sigmavortex.datasets.containers.headers import HEADER_WITHIN, NoHeaderError, count_known, header_columns, is_data
from sigmavortex.datasets.fields import FIELDS, has_column
from sigmavortex.datasets.limits import check_expansion, check_shape
from sigmavortex.errors import InputError, unknown


class _Header(NamedTuple):
    sheet: Any
    row_number: int
    cells: list[str]


def sheet_records(stream: IO[bytes], name: str, wanted: Wanted, notes: Counter[str]) -> Iterator[Placed]:
    import openpyxl

    _check_archive(stream, name)
    with _as_input_error(name), warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    with _as_input_error(name), closing(workbook):
        header = _chosen_header(workbook, name, wanted)
        name = f"{name}, sheet {header.sheet.title!r}"
        columns = header_columns(header.cells, name)
        for number, row in enumerate(header.sheet.iter_rows(max_col=len(columns)), 1):
            values = [_shown(cell) for cell in row]
            cells = list(map(str, values))
            if number < header.row_number and any(cells):
                notes["lines_above_header"] += 1
            elif number > header.row_number and is_data(cells, columns, notes):
                check_shape(values, place := f"{name}, row {number}")
                yield place, dict(zip(columns, values, strict=True))


def _check_archive(stream: IO[bytes], name: str) -> None:
    try:
        members = zipfile.ZipFile(stream).infolist()
    except zipfile.BadZipFile:
        members = []
    if not any(member.filename == "xl/workbook.xml" for member in members):
        raise InputError(f"{name} is a zip archive, but no whole .xlsx workbook. Unpack it, or save it as CSV.")
    check_expansion(name, sum(member.compress_size for member in members), sum(member.file_size for member in members))


@contextmanager
def _as_input_error(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in the parser
        raise InputError(f"{name} cannot be read as an Excel workbook: {error}") from error


def _chosen_header(workbook: Any, name: str, wanted: Wanted) -> _Header:
    """That of the named sheet, or of the one visible sheet that has the wanted columns."""
    if wanted.sheet and wanted.sheet not in workbook.sheetnames:
        raise unknown("sheet", wanted.sheet, workbook.sheetnames)
    visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    sheets = [workbook[wanted.sheet]] if wanted.sheet else visible
    headers = [header for sheet in sheets if (header := _find_header(sheet, wanted))]
    if not headers:
        raise NoHeaderError(
            f"{name} has no sheet with a header row that names a column such as `question` or `text`. "
            "Add a header, or map yours: `columns: {question: NAME}`."
        )
    for columns in (wanted.columns, FIELDS["question"]):
        if matching := [header for header in headers if has_column(dict.fromkeys(header.cells), columns)]:
            headers = matching
            break
    if len(headers) > 1:
        titles = " and ".join(repr(header.sheet.title) for header in headers)
        raise InputError(
            f"{name} has tables in the sheets {titles}. Choose that of the questions with `sheet`, "
            "or save the one you need as a file of its own."
        )
    return headers[0]


def _find_header(sheet: Any, wanted: Wanted) -> _Header | None:
    sheet.reset_dimensions()  # some programs state them wrongly, which would cut rows off
    rows = enumerate(islice(sheet.iter_rows(), HEADER_WITHIN), 1)
    headers = [_Header(sheet, number, [str(_shown(cell)) for cell in row]) for number, row in rows]
    best = max(headers, key=lambda header: count_known(header.cells, wanted.columns), default=None)
    return best if best and count_known(best.cells, wanted.columns) else None


def _shown(cell: Any) -> str | bool:
    """Excel stores a typed `2%` as 0.02 and a formatted `007` as 7. Dates are given in ISO form."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        # Control characters, such as the carriage return of a pasted line break, are stored as `_x000D_`.
        return re.sub(r"_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, bool):
        return value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if not isinstance(value, int | float):
        return str(value)
    if cell.number_format.endswith("%"):
        return f"{value * 100:.15g}%"
    digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
    return str(int(value)).zfill(digits) if value == int(value) else f"{value:.15g}"
