"""Writes the tables of columns in docs/results.md from their declarations in `sigmavortex.results.stored.columns`.

    python tests/results/manual_tables.py

Each table stands between `<!-- columns of NAME -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

from sigmavortex.results.stored import columns

MANUAL = Path(__file__).parents[2] / "docs" / "results.md"
_MARKED_TABLE = re.compile(r"(<!-- columns of (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
# These hold what their names say, so the manual only lists them.
_SELF_EXPLANATORY = {
    *("dataset", "system", "query_id", "question", "question_type", "gold_answers", "answer", "passage_id"),
    *("title", "text", "is_gold", "context_size"),
}


def with_current_tables(manual):
    return _MARKED_TABLE.sub(lambda match: f"{match[1]}\n{_markdown(match[2])}\n\n{match[3]}", manual)


def _markdown(table):
    described = _described_columns(table)
    rows = [_row(column) for column in described if column.name not in _SELF_EXPLANATORY]
    if listed := [f"`{column.name}`" for column in described if column.name in _SELF_EXPLANATORY]:
        rows.insert(0, f"| {', '.join(listed)} | As named. |")
    return "\n".join(["| Column | Meaning |", "|---|---|", *rows])


def _described_columns(table):
    """The columns of the key are described once, under `queries`."""
    return [column for column in columns.TABLES[table] if table == "queries" or column not in columns.ROW_KEY]


def _row(column):
    median = " It is summarised by its median." if column.statistic == "median" else ""
    return f"| `{column.name}` | {column.meaning}{median} |"


if __name__ == "__main__":
    MANUAL.write_text(with_current_tables(MANUAL.read_text("utf-8")), "utf-8")
