"""Writes the tables of columns in docs/results.md from their declarations in `sigmavortex.results.columns`.

    python tests/results/manual_tables.py

Each table stands between `<!-- columns of NAME -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

import pyarrow as pa

from sigmavortex.results import columns

MANUAL = Path(__file__).parents[2] / "docs" / "results.md"
_MARKED_TABLE = re.compile(r"(<!-- columns of (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_BETTER = {True: "higher", False: "lower", None: ""}


def with_current_tables(manual):
    return _MARKED_TABLE.sub(lambda match: f"{match[1]}\n{_markdown(match[2])}\n\n{match[3]}", manual)


def _markdown(table):
    headings = ["Column", "Type", "Meaning"]
    if table == "queries":
        headings += ["Summary", "Better", "Report table"]
    rows = [_cells(column)[: len(headings)] for column in _described_columns(table)]
    heading_line, *row_lines = ("| " + " | ".join(cells) + " |" for cells in [headings, *rows])
    return "\n".join([heading_line, "|" + "---|" * len(headings), *row_lines])


def _described_columns(table):
    """The columns of the key are described once, under `queries`."""
    return [column for column in columns.TABLES[table] if table == "queries" or column not in columns.ROW_KEY]


def _cells(column):
    return [
        f"`{column.name}`",
        _type_name(column.type),
        column.meaning,
        column.statistic if column.is_metric else "",
        _BETTER[column.higher_is_better],
        f"`{column.topic.value}`" if column.topic else "",
    ]


def _type_name(kind):
    if pa.types.is_list(kind):
        return "list"
    return "float" if pa.types.is_floating(kind) else str(kind)


if __name__ == "__main__":
    MANUAL.write_text(with_current_tables(MANUAL.read_text("utf-8")), "utf-8")
