"""What text tables and spreadsheets share: finding the header, and telling rows of data from filler."""

from collections import Counter
from collections.abc import Collection, Sequence

from sigmavortex.datasets.fields import KNOWN_COLUMNS, column_key
from sigmavortex.errors import InputError

HEADER_WITHIN = 20


class NoHeaderError(InputError):
    """No row near the top of a table names a known column."""


def count_known(cells: Sequence[str], wanted: Collection[str]) -> int:
    """How many known or wanted columns a row names. The header is the row that names the most."""
    names = {column_key(name) for column in wanted for name in (column, column.partition(".")[0])}
    return len({column_key(cell) for cell in cells} & (KNOWN_COLUMNS | names))


def header_columns(cells: Sequence[str], name: str) -> list[str]:
    columns = [cell.strip() for cell in cells]
    while not columns[-1]:
        columns.pop()
    if repeated := [key for key, count in Counter(map(column_key, columns)).items() if key and count > 1]:
        raise InputError(f"{name} has the column {repeated[0]!r} twice. Rename one.")
    return columns


def is_data(cells: Sequence[str], columns: Sequence[str], notes: Counter[str]) -> bool:
    """False for a blank row, and for the header again."""
    if not any(cell.strip() for cell in cells):
        return False
    starts_alike = cells[0].strip()[:1].lower() == columns[0][:1].lower()
    if starts_alike and list(map(column_key, cells[: len(columns)])) == list(map(column_key, columns)):
        notes["repeated_header_rows"] += 1
        return False
    return True
