"""Tables as Markdown. Whatever a name holds stays text."""

import re

from sigmavortex.results.report.render.text import one_line
from sigmavortex.results.report.table import PrintedCell, Table

# An underscore within a word has no effect, and is left as it is.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def render(table: Table) -> str:
    headings, rows = table.printed()
    rule = "|" + ":--|" * len(table.labels) + "--:|" * (len(headings) - len(table.labels))
    title = f"**{_escape(table.title)}.** {_escape(table.note)}"
    return "\n".join([title, "", _row(headings), rule, *map(_row, rows), ""])


def _row(cells: list[PrintedCell]) -> str:
    return "| " + " | ".join(map(_cell, cells)) + " |"


def _cell(cell: PrintedCell) -> str:
    pieces = [_escape(cell.value + cell.mark), cell.interval, f"({cell.n})" if cell.n else ""]
    return " ".join(filter(None, pieces))


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", one_line(text))
