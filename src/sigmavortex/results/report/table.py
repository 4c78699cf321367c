"""A table of estimates, before it is given a format."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from sigmavortex.results.metrics import Metric
from sigmavortex.results.statistics import holm

LEVEL = 0.05


@dataclass(frozen=True, slots=True)
class Cell:
    metric: Metric
    value: float
    ci_low: float = nan
    ci_high: float = nan
    n: int | None = None
    p_value: float = nan  # against the row's baseline; a Table adjusts it
    signed: bool = False


class Shown(NamedTuple):
    """A cell as it is printed."""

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
            heading: _adjusted([cells[row] for row in kept]) for heading, cells in self.columns.items() if any(cells)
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

    def shown(self) -> tuple[list[Shown], list[list[Shown]]]:
        """Headings and rows. A cell states its n only where that is not its row's or column's."""
        rows = list(zip(*self.columns.values(), strict=True))
        row_n, column_n = [_most(row) for row in rows], [_most(column) for column in self.columns.values()]
        headings = [Shown(heading) for heading in self.labels] + [Shown("n")] * self.n_by_row
        headings += [
            Shown(heading, n="" if self.n_by_row else _n(n)) for heading, n in zip(self.columns, column_n, strict=True)
        ]
        body = []
        for number, (cells, n) in enumerate(zip(rows, row_n, strict=True)):
            row = [Shown(texts[number]) for texts in self.labels.values()]
            if self.block_starts and number and number not in self.block_starts:
                row[0] = Shown("")
            row += [Shown(f"{n:,}" if n else "–")] * self.n_by_row
            row += [_show(cell, n if self.n_by_row else usual) for cell, usual in zip(cells, column_n, strict=True)]
            body.append(row)
        return headings, body


def _adjusted(cells: list[Cell | None]) -> list[Cell | None]:
    adjusted = iter(holm(np.array([cell.p_value for cell in cells if cell and not isnan(cell.p_value)])))
    return [replace(cell, p_value=next(adjusted)) if cell and not isnan(cell.p_value) else cell for cell in cells]


def _most(cells: list[Cell | None] | tuple[Cell | None, ...]) -> int | None:
    return max((cell.n for cell in cells if cell and cell.n), default=None)


def _n(n: int | None) -> str:
    return f"n = {n:,}" if n else ""


def _show(cell: Cell | None, usual_n: int | None) -> Shown:
    if cell is None:
        return Shown("–")
    value, low, high = (cell.metric.show(each, cell.signed) for each in (cell.value, cell.ci_low, cell.ci_high))
    interval = "" if isnan(cell.ci_low) else f"[{low}, {high}]"
    return Shown(value, "*" * int(cell.p_value < LEVEL), interval, "" if cell.n == usual_n else _n(cell.n))
