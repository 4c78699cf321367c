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
    # Markdown has no heading that spans columns, so each column repeats its own.
    spans = [span for span, width in table.printed_spans() for _ in range(width)]
    for place, span in enumerate(spans, len(table.labels)):
        headings[place] = span._replace(value=f"{span.value} {headings[place].value}")
    lines = [title, "", _row(headings), rule]
    for number, row in enumerate(rows):
        if group := table.block_starts.get(number):
            lines.append(f"| *{_escape(group)}* |" + " |" * (len(headings) - 1))
        elif number in table.block_starts and any(table.block_starts.values()):  # or it would seem part of a group
            lines.append("|" + " |" * len(headings))
        lines.append(_row(row))
    return "\n".join([*lines, ""])


def _row(cells: list[PrintedCell]) -> str:
    return "| " + " | ".join(map(_cell, cells)) + " |"


def _cell(cell: PrintedCell) -> str:
    value = f"**{_escape(cell.value)}**" if cell.is_bold else _escape(cell.value)
    pieces = [value + cell.mark, cell.deviation, cell.interval, f"({cell.n})" if cell.n else ""]
    return " ".join(filter(None, pieces))


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", one_line(text))
