"""Tables and the points of figures as CSV. No name becomes a spreadsheet's formula."""

import pandas as pd

from sigmavortex.results.report.render.text import one_line


def render(rows: pd.DataFrame, warnings: list[str]) -> str:
    """CSV has no caption, so a run's warning becomes a column."""
    rows = rows.assign(warning=" ".join(warnings)) if warnings else rows.copy()
    for column in rows.select_dtypes(exclude="number"):
        rows[column] = rows[column].map(_escape, na_action="ignore")
    return rows.rename(columns=_escape).to_csv(index=False, lineterminator="\n", float_format="%.5g")


def _escape(value: object) -> str:
    text = one_line(str(value))
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
