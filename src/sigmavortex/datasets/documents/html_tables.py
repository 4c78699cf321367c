"""Spells out a table's rows, so that each can be understood in a chunk of its own."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

# Spans reach no further than this column, so that a small page cannot ask for a huge grid.
_MAX_SPANNED_COLUMNS = 100


class _Cell(NamedTuple):
    # Tells a cell that spans several places from neighbours with the same text.
    element: Any
    text: str


_NO_CELL = _Cell(None, "")


def spelt_out_rows(table: Any, text_of: Callable[[Any], str]) -> Iterator[str]:
    """Each cell follows the names of its column, as in "Name: int, Size: 4 bytes"."""
    yield from filter(None, map(text_of, table.iter("caption")))
    header: list[list[_Cell]] = []
    is_used = False
    for number, (row, cells) in enumerate(_grid(table, text_of)):
        filled = list(dict.fromkeys(cell for cell in cells if cell.text))
        if len(filled) == 1 and len(cells) > 1 and len(set(cells)) == 1:  # a title, or a note across the table
            yield filled[0].text
        elif filled and _is_header(row, filled, is_first=number == 0):
            header, is_used = [cells] if is_used else [*header, cells], False
            if len(header) > 3:  # these are rows of data
                yield _spelt_out(header.pop(0), [])
        elif filled:
            is_used = True
            yield _spelt_out(cells, header)
    if not is_used:
        yield from (_spelt_out(cells, []) for cells in header)


def _grid(table: Any, text_of: Callable[[Any], str]) -> Iterator[tuple[Any, list[_Cell]]]:
    """Each row with the cell that covers each of its columns."""
    for _, rows in groupby(table.iter("tr"), lambda row: row.getparent()):
        # For a column, the cell that reaches down from above, and the last row that it covers.
        from_above: dict[int, tuple[_Cell, float]] = {}
        for number, row in enumerate(rows):
            if not len(row):
                continue
            placed = {column: cell for column, (cell, last) in from_above.items() if last >= number}
            column = 0
            for element in row.iter("td", "th"):
                while column in placed:
                    column += 1
                cell, width = _Cell(element, text_of(element)), _span(element, "colspan")
                for place in range(column, max(column + 1, min(column + width, _MAX_SPANNED_COLUMNS))):
                    placed[place] = cell
                    if place < _MAX_SPANNED_COLUMNS:
                        from_above[place] = cell, number + (_span(element, "rowspan") or float("inf")) - 1
            yield row, [placed.get(column, _NO_CELL) for column in range(max(placed, default=-1) + 1)]


def _span(element: Any, name: str) -> int:
    given = element.get(name, "").strip()[:6]
    return int(given) if given.isdecimal() else 1


def _is_header(row: Any, filled: list[_Cell], is_first: bool) -> bool:
    """Word's tables, and many pages', mark their header only by setting it in bold."""
    if row.getparent().tag == "thead" or all(cell.element.tag == "th" for cell in filled):
        return len(filled) > 1 or is_first or row.getparent().tag == "thead"
    bold = (text for element in row.iter("b", "strong") for text in element.itertext())
    return is_first and "".join("".join(bold).split()) == "".join("".join(row.itertext()).split())


def _spelt_out(cells: list[_Cell], header: list[list[_Cell]]) -> str:
    parts = []
    for cell, places in groupby(range(len(cells)), cells.__getitem__):
        names = (" ".join(dict.fromkeys(row[at].text for row in header if at < len(row))).strip() for at in places)
        name = " and ".join(filter(None, dict.fromkeys(names))).removesuffix(":")
        if cell.text:
            parts.append(f"{name}: {cell.text}" if name else cell.text)
    if not header and len(parts) > 1 and cells[0].text and cells[0].element.tag == "th":
        return f"{parts[0].removesuffix(':')}: {', '.join(parts[1:])}"
    return ", ".join(parts)
