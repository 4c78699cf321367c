"""A table of estimates, before it is given a format."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isnan, nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from sigmavortex.results.column_type import Column
from sigmavortex.results.statistics import holm

LEVEL = 0.05
# The fields of a cell, and what each adds to the heading in a data frame.
_FIELD_SUFFIXES = {"value": "", "ci_low": " ci_low", "ci_high": " ci_high", "n": " n", "p_value": " p_holm"}


@dataclass(frozen=True, slots=True)
class Cell:
    metric: Column
    value: float
    ci_low: float = nan
    ci_high: float = nan
    n: int | None = None
    p_value: float = nan  # against the row's baseline; a Table adjusts it
    signed: bool = False


class PrintedCell(NamedTuple):
    value: str
    mark: str = ""
    interval: str = ""
    n: str = ""


@dataclass
class Table:
    """Columns of text, then columns of cells. Rows and columns with no cell at all are dropped."""

    name: str
    title: str
    caption: str
    labels: dict[str, list[str]]
    columns: dict[str, list[Cell | None]]
    # Where rows are of different data sets, n gets a column; otherwise it stands under each heading.
    n_by_row: bool = False
    # A single data set's copy of a pooled table, which the page folds away.
    detail: bool = False
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        kept = [row for row, cells in enumerate(zip(*self.columns.values(), strict=True)) if any(cells)]
        self.labels = {heading: [texts[row] for row in kept] for heading, texts in self.labels.items()}
        self.columns = {
            heading: _holm_adjusted([cells[row] for row in kept])
            for heading, cells in self.columns.items()
            if any(cells)
        }

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), []))

    @property
    def note(self) -> str:
        """The caption, with the legend that the cells need."""
        cells = [cell for column in self.columns.values() for cell in column if cell]
        legend = ["Brackets: 95% bootstrap interval."] if any(not isnan(cell.ci_low) for cell in cells) else []
        if any(not isnan(cell.p_value) for cell in cells):
            legend.append(f"An asterisk marks p < {LEVEL} in a paired test, Holm-corrected within the column.")
        return " ".join([*self.warnings, self.caption, *legend]).strip()

    @cached_property
    def block_starts(self) -> set[int]:
        """The rows that begin another data set or run, in a table that stacks several."""
        first = next(iter(self.labels.values()))
        changes = {row for row in range(1, len(first)) if first[row] != first[row - 1]}
        return changes if self.n_by_row and len(changes) < len(first) - 1 else set()

    def printed(self) -> tuple[list[PrintedCell], list[list[PrintedCell]]]:
        """Headings and rows. A cell states its n only where that is not its row's or column's."""
        column_ns = [_largest_n(column) for column in self.columns.values()]
        headings = [PrintedCell(heading) for heading in self.labels]
        if self.n_by_row:
            headings += [PrintedCell(heading) for heading in ("n", *self.columns)]
        else:
            headings += [PrintedCell(heading, n=_n_text(n)) for heading, n in zip(self.columns, column_ns, strict=True)]
        rows = []
        for number, cells in enumerate(zip(*self.columns.values(), strict=True)):
            row = [PrintedCell(texts[number]) for texts in self.labels.values()]
            if self.block_starts and number and number not in self.block_starts:
                row[0] = PrintedCell("")  # only a block's first row names it
            usual_ns = column_ns
            if self.n_by_row:
                row_n = _largest_n(cells)
                row.append(PrintedCell(f"{row_n:,}" if row_n else "–"))
                usual_ns = [row_n] * len(cells)
            rows.append(row + list(map(_printed, cells, usual_ns)))
        return headings, rows

    def to_frame(self) -> pd.DataFrame:
        """Unrounded, with shares as fractions, and a column each for the bounds, n and the adjusted p."""
        numbers = {
            heading.replace(" (%)", "") + suffix: pd.array(
                [cell and getattr(cell, name) for cell in cells], "Int64" if name == "n" else "float64"
            )
            for heading, cells in self.columns.items()
            for name, suffix in _FIELD_SUFFIXES.items()
        }
        return pd.DataFrame(self.labels | numbers).dropna(axis="columns", how="all")


def _holm_adjusted(cells: list[Cell | None]) -> list[Cell | None]:
    adjusted = iter(holm(np.array([cell.p_value for cell in cells if cell and not isnan(cell.p_value)])))
    return [replace(cell, p_value=next(adjusted)) if cell and not isnan(cell.p_value) else cell for cell in cells]


def _largest_n(cells: Sequence[Cell | None]) -> int | None:
    return max((cell.n for cell in cells if cell and cell.n), default=None)


def _n_text(n: int | None) -> str:
    return f"n = {n:,}" if n else ""


def _printed(cell: Cell | None, usual_n: int | None) -> PrintedCell:
    if cell is None:
        return PrintedCell("–")
    value, low, high = (cell.metric.format(number, cell.signed) for number in (cell.value, cell.ci_low, cell.ci_high))
    return PrintedCell(
        value,
        mark="*" if cell.p_value < LEVEL else "",
        interval="" if isnan(cell.ci_low) else f"[{low}, {high}]",
        n="" if cell.n == usual_n else _n_text(cell.n),
    )
