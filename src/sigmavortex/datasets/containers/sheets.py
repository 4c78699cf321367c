"""Streams the rows of one sheet of an Excel workbook. A cell becomes the text that the sheet shows."""

import re
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any, NamedTuple

from sigmavortex.datasets.containers.batch import Placed, Wanted
from sigmavortex.datasets.containers.cell_formats import plain_number, shown_number, shown_time
from sigmavortex.datasets.containers.headers import HEADER_WITHIN, NoHeaderError, count_known, header_columns, is_data
from sigmavortex.datasets.fields import FIELDS, has_column
from sigmavortex.datasets.limits import check_archive, check_shape
from sigmavortex.errors import InputError, unknown

_EXCEL_ROWS = 1_048_576
# Columns whose numbers are matched or ordered, which rounding or a thousands' comma would spoil.
_KEY_COLUMN = re.compile(r"(ids?|docno|scores?|rank|grade|relevance|label|hops)\s*$", re.I)


class _Header(NamedTuple):
    sheet: Any
    row_number: int
    cells: list[str]


def sheet_records(stream: IO[bytes], name: str, wanted: Wanted, notes: Counter[str]) -> Iterator[Placed]:
    import openpyxl

    with _as_input_error(name), warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
        _check_workbook(stream, name)
        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    with _as_input_error(name), closing(workbook):
        header = _chosen_header(workbook, name, wanted)
        name = f"{name}, sheet {header.sheet.title!r}"
        columns = header_columns(header.cells, name)
        for number, values, is_banner in _rows(header.sheet, columns, header.row_number, name):
            cells = list(map(str, values))
            if number < header.row_number and any(cells):
                notes["lines_above_header"] += 1
            elif number > header.row_number and is_banner:
                notes["merged_rows"] += 1
            elif number > header.row_number and is_data(cells, columns, notes):
                check_shape(values, place := f"{name}, row {number}")
                yield place, dict(zip(columns, values, strict=True))


def _rows(sheet: Any, columns: list[str], header_row: int, name: str) -> Iterator[tuple[int, list[str | bool], bool]]:
    """Each row's number and values, and whether it opens with a cell merged across columns, as a total does."""
    merges, are_keys = _merges(sheet), [bool(_KEY_COLUMN.search(column)) for column in columns]
    # For a column, the value of a merged cell above, and the last row that it covers.
    from_above: dict[int, tuple[str | bool, int]] = {}
    for number, row in enumerate(sheet.iter_rows(max_col=len(columns), max_row=_EXCEL_ROWS + 1), 1):
        if number > _EXCEL_ROWS:
            raise InputError(f"{name} has a row past Excel's limit of {_EXCEL_ROWS:,}.")
        if all(cell.value is None for cell in row):
            continue
        values, is_banner = list(map(_shown, row, are_keys)), False
        for first, last, last_row in merges.get(number, ()):
            if number > header_row and first < len(columns):
                from_above[first] = values[first], last_row
                is_banner |= bool(values[first]) and not any(values[:first]) and any(columns[first + 1 : last + 1])
        for column, (value, last_row) in from_above.items():
            values[column] = value if number <= last_row else values[column]
        yield number, values, is_banner


def _merges(sheet: Any) -> dict[int, list[tuple[int, int, int]]]:
    """By the row in which each starts: its first and last column from 0, and its last row."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:  # a sheet that is streamed offers no merged cells
        xml = source.read()
    merges = defaultdict(list)
    for cells in re.findall(rb"mergeCell ref=[\"']([A-Z]+\d+:[A-Z]+\d+)", xml):
        first, first_row, last, last_row = range_boundaries(cells.decode())
        merges[first_row].append((first - 1, last - 1, last_row))
    return merges


def _check_workbook(stream: IO[bytes], name: str) -> None:
    members = zipfile.ZipFile(stream).namelist() if zipfile.is_zipfile(stream) else []
    if "word/document.xml" in members:
        raise InputError(f"{name} is a Word document, which can only be a corpus, under a name that ends in .docx.")
    if "xl/workbook.xml" not in members:
        raise InputError(f"{name} is a zip archive, but no whole .xlsx workbook. Unpack it, or save it as CSV.")
    check_archive(stream, name)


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


def _shown(cell: Any, is_key: bool = False) -> str | bool:
    """An error such as `#N/A` is no value."""
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, str):
        # Control characters, such as the carriage return of a pasted line break, are stored as `_x000D_`.
        return re.sub(r"_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, bool):
        return value
    if not isinstance(value, int | float):
        return shown_time(value, cell.number_format)
    is_padded = set(cell.number_format) == {"0"} and value == int(value)
    return plain_number(value) if is_key and not is_padded else shown_number(value, cell.number_format)
