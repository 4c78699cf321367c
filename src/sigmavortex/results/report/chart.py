"""A figure and what it shows, before it is drawn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sigmavortex.results.report.table import Cell

# A colour for each system.
Palette = dict[str, str]
# In the place of a system, for a curve that belongs to none.
NO_SYSTEM = ""
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
# With more data sets, curves are drawn for their mean alone, and a single one's copy of a table gets no files.
FEW_DATASETS = 4
INTERVALS_CAPTION = "Means with 95% confidence intervals."
DIFFERENCES_CAPTION = "The differences are paired by question, and have 95% confidence intervals."


@dataclass
class Chart:
    name: str
    title: str
    caption: str
    draw: Callable[[Palette], Figure]
    # The numbers that are drawn.
    data: pd.DataFrame
    warnings: list[str] = field(default_factory=list)
    # What is printed over a data set's panel. `data` keeps the stored names.
    dataset_names: Mapping[str, str] = field(default_factory=dict)


class Dot(NamedTuple):
    """An estimate with its interval. The data set chooses its panel, and the system its colour."""

    dataset: str
    label: str
    system: str
    cell: Cell


class Line(NamedTuple):
    """A curve. The data set chooses its panel, and the system its colour."""

    dataset: str
    label: str
    system: str
    x: np.ndarray
    y: np.ndarray
    dashes: Any = "-"
    marker: str = ""
    # The threshold or setting at each point.
    at: Sequence[Any] | np.ndarray | None = None
    # Text to stand beside some of the points, by their index.
    marks: dict[int, str] | None = None
    band: tuple[np.ndarray, np.ndarray] | None = None
    # Text to stand beside the panel.
    remark: str = ""

    def positive_part(self) -> "Line":
        """For a logarithmic axis, which has no place for 0."""
        return self._replace(y=np.where(self.y > 0, self.y, np.nan))


class Axis(NamedTuple):
    # The heading of its column in the figure's data, and what the figure calls it, unless it has `words`.
    label: str
    limits: tuple[float | None, float | None] = (None, None)
    log: bool = False
    ticks: dict[float, str] | None = None
    words: str = ""


def share_axis(label: str, words: str = "") -> Axis:
    """It leaves room for the label of a point at 1."""
    return Axis(label, (-0.02, 1.11), words=words)


def as_dots(cells: dict[tuple[str, str], Cell], labels: pd.Series, systems: pd.Series) -> list[Dot]:
    """The cells are by data set and configuration, and the two series by configuration."""
    return [Dot(dataset, labels[config_id], systems[config_id], cell) for (dataset, config_id), cell in cells.items()]


def evenly_spaced(length: int, most: int) -> np.ndarray:
    """At most this many indices into a sequence of this length, with its first and its last among them."""
    return np.unique(np.linspace(0, length - 1, most).round().astype(int))
