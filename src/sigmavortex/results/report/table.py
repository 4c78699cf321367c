"""A table of estimates, before it is given a format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from math import isnan, nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from sigmavortex.results.statistics import POOLED, holm
from sigmavortex.results.stored.column_type import Column

LEVEL = 0.05
# The fields of a cell, and what each adds to the heading in a data frame.
_FIELD_SUFFIXES = {
    **{"value": "", "ci_low": " ci_low", "ci_high": " ci_high", "n": " n", "p_value": " p_holm"},
    **{"deviation": " seed_sd", "missing": " missing"},
}
HIGHER, LOWER, INCOMPLETE = "↑", "↓", "†"
DATASET_HEADING = "Data set"


@dataclass(frozen=True, slots=True)
class Cell:
    metric: Column
    value: float
    ci_low: float = nan
    ci_high: float = nan
    n: int | None = None
    p_value: float = nan  # against the row's baseline; a Table adjusts it
    signed: bool = False
    # Whether it is over the baseline, on the questions where both have a value.
    is_higher: bool = False
    # The standard deviation over seeds.
    deviation: float = nan
    is_best: bool = False
    # For how many questions a value is unknown or absent, where the table says so.
    missing: int | None = None


class PrintedCell(NamedTuple):
    value: str
    mark: str = ""
    deviation: str = ""
    interval: str = ""
    n: str = ""
    is_bold: bool = False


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
    # A single data set's copy of a table for all data sets, which the page folds away.
    detail: bool = False
    warnings: list[str] = field(default_factory=list)
    # What is printed for a data set, as a heading or under `DATASET_HEADING`. The data frame keeps the stored names.
    dataset_names: Mapping[str, str] = field(default_factory=dict)
    # For a table laid out for a paper: by column, its data set and its heading under that. Such a table prints only
    # the intervals of the mean over data sets.
    spans: dict[str, tuple[str, str]] = field(default_factory=dict)
    # By row, the heading of its group. A group whose heading is empty is only set off by a rule.
    groups: list[str | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        kept = [row for row, cells in enumerate(zip(*self.columns.values(), strict=True)) if any(cells)]
        self.labels = {heading: [texts[row] for row in kept] for heading, texts in self.labels.items()}
        self.groups = [self.groups[row] for row in kept] if self.groups else []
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
        legend = []
        if any(cell and not isnan(cell.ci_low) for name in self._with_intervals for cell in self.columns[name]):
            legend.append("Brackets hold the 95% confidence interval.")
        if any(not isnan(cell.p_value) for cell in cells):
            legend.append(
                f"{HIGHER} marks a higher value and {LOWER} a lower one, at p < {LEVEL} in a paired test with Holm's "
                "correction within the column."
            )
        return " ".join([*self.warnings, self.caption, *legend]).strip()

    @cached_property
    def _with_intervals(self) -> list[str]:
        return [column for column in self.columns if not self.spans or self.spans[column][0] == POOLED]

    @cached_property
    def block_starts(self) -> dict[int, str]:
        """The rows that begin another group, data set or run, each with the heading to print over it, if any."""
        if self.groups:
            earlier = [None, *self.groups]
            return {row: group or "" for row, group in enumerate(self.groups) if group != earlier[row]}
        first = next(iter(self.labels.values()))
        changes = [row for row in range(1, len(first)) if first[row] != first[row - 1]]
        return dict.fromkeys(changes, "") if self.n_by_row and len(changes) < len(first) - 1 else {}

    def printed_spans(self) -> list[tuple[PrintedCell, int]]:
        """The headings that stand over several columns, each with their number."""
        spans = []
        for dataset, group in groupby(self.columns if self.spans else (), lambda column: self.spans[column][0]):
            columns = list(group)
            heading = PrintedCell(self._dataset_name(dataset), n=_n_text(self._usual_n(columns[0])))
            spans.append((heading, len(columns)))
        return spans

    def printed(self) -> tuple[list[PrintedCell], list[list[PrintedCell]]]:
        """Headings and rows. A cell states its n only where that is not its row's or column's."""
        column_ns = list(map(self._usual_n, self.columns))
        headings = [PrintedCell(heading) for heading in self.labels]
        if self.n_by_row:
            headings += [PrintedCell(heading) for heading in ("n", *self.columns)]
        elif self.spans:
            headings += [PrintedCell(self.spans[column][1]) for column in self.columns]
        else:
            names = map(self._dataset_name, self.columns)
            headings += [PrintedCell(name, n=_n_text(n)) for name, n in zip(names, column_ns, strict=True)]
        rows = []
        for number, cells in enumerate(zip(*self.columns.values(), strict=True)):
            row = [
                PrintedCell(self._dataset_name(texts[number]) if heading == DATASET_HEADING else texts[number])
                for heading, texts in self.labels.items()
            ]
            usual_ns = column_ns
            if self.n_by_row:
                if self.block_starts and number and number not in self.block_starts:
                    row[0] = PrintedCell("")  # only a block's first row names it
                row_n = _largest_n(cells)
                row.append(PrintedCell(f"{row_n:,}" if row_n else "–"))
                usual_ns = [row_n] * len(cells)
            rows.append(row + list(map(self._printed_cell, cells, usual_ns, self.columns)))
        return headings, rows

    def to_frame(self) -> pd.DataFrame:
        """Unrounded, with shares as fractions, and a column each for the bounds, n and the adjusted p."""
        numbers = {
            heading.replace(" (%)", "") + suffix: pd.array(
                [cell and getattr(cell, name) for cell in cells], "Int64" if name in ("n", "missing") else "float64"
            )
            for heading, cells in self.columns.items()
            for name, suffix in _FIELD_SUFFIXES.items()
        }
        groups = {"Group": self.groups} if any(self.groups) else {}
        return pd.DataFrame(groups | self.labels | numbers).dropna(axis="columns", how="all")

    def _dataset_name(self, name: str) -> str:
        return self.dataset_names.get(name, name)

    def _usual_n(self, column: str) -> int | None:
        """The largest n in the column or, where a heading spans several columns, in any of those."""
        if not self.spans:
            return _largest_n(self.columns[column])
        beside = [other for other in self.columns if self.spans[other][0] == self.spans[column][0]]
        return _largest_n([cell for other in beside for cell in self.columns[other]])

    def _printed_cell(self, cell: Cell | None, usual_n: int | None, column: str) -> PrintedCell:
        if cell is None:
            return PrintedCell("–")
        metric, interval = cell.metric, ""
        if column in self._with_intervals and not isnan(cell.ci_low):
            interval = f"[{metric.format(cell.ci_low, cell.signed)}, {metric.format(cell.ci_high, cell.signed)}]"
        deviation = "" if isnan(cell.deviation) else f"±{metric.format(cell.deviation)}"
        mark = (HIGHER if cell.is_higher else LOWER) if cell.p_value < LEVEL else ""
        mark += INCOMPLETE if cell.missing else ""
        n = "" if cell.n == usual_n else _n_text(cell.n)
        return PrintedCell(metric.format(cell.value, cell.signed), mark, deviation, interval, n, cell.is_best)


def _holm_adjusted(cells: list[Cell | None]) -> list[Cell | None]:
    adjusted = iter(holm(np.array([cell.p_value for cell in cells if cell and not isnan(cell.p_value)])))
    return [replace(cell, p_value=next(adjusted)) if cell and not isnan(cell.p_value) else cell for cell in cells]


def _largest_n(cells: Sequence[Cell | None]) -> int | None:
    return max((cell.n for cell in cells if cell and cell.n), default=None)


def _n_text(n: int | None) -> str:
    return f"n = {n:,}" if n else ""
