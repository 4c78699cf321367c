"""Whether the quotation marks in a table are CSV's quoting, or part of its text."""

import re
from collections.abc import Sequence

_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
# So many well-quoted cells are no accident.
_CONVINCING_CELLS = 100


def is_quoted(lines: Sequence[str], separator: str, width: int) -> bool | None:
    """None if the lines could be either, as when a few cells are quotations from start to end.

    A table is unquoted if each line is a whole row, and a cell opens with a quotation mark that CSV cannot explain.
    """
    rows = [line.split(separator) for line in lines if line.replace(separator, "").strip()]
    if any(len(row) < width or "".join(row[width:]).strip() for row in rows):
        return True
    opened = [cell.strip() for row in rows for cell in row if cell.lstrip(" ").startswith('"')]
    broken = [cell for cell in opened if not _QUOTED_CELL.fullmatch(cell)]
    # Commas and semicolons are common in text, so a cell of several lines can look like whole rows by chance.
    if separator not in "\t|" and not all(_QUOTED_CELL.match(cell) for cell in broken):
        return True
    escaping = sum('""' in cell[1:-1] for cell in opened if _QUOTED_CELL.fullmatch(cell))
    if broken:
        return escaping > len(broken)
    return True if escaping or len(opened) >= _CONVINCING_CELLS else None
