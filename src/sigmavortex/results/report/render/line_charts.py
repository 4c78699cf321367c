"""Figures of curves."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from sigmavortex.results.report.chart import FEW_DATASETS, Axis, Chart, Line, Palette
from sigmavortex.results.report.render.figures import add_legend, dataset_panels
from sigmavortex.results.report.render.marks import add_mark
from sigmavortex.results.statistics import POOLED


def line_chart(
    name: str, title: str, caption: str, lines: Sequence[Line], x: Axis, y: Axis, diagonal: str = ""
) -> Iterator[Chart]:
    """Yields no figure where there is nothing to draw. `diagonal` labels the line y = x, and so asks for it."""
    if lines := [line for line in lines if (np.isfinite(line.x) & np.isfinite(line.y)).any()]:
        data = pd.concat(
            pd.DataFrame({"dataset": line.dataset, "label": line.label, "at": line.at, "x": line.x, "y": line.y})
            for line in lines
        )
        data = data.dropna(subset=["x", "y"]).rename(columns={"x": x.label, "y": y.label}).infer_objects()
        datasets = {line.dataset for line in lines}
        if POOLED in datasets and len(datasets - {POOLED}) > FEW_DATASETS:
            lines = [line for line in lines if line.dataset == POOLED]
            caption += " The mean of the data sets is drawn, and the figure's CSV file has each."
        yield Chart(name, title, caption, partial(_draw, lines, x, y, diagonal), data)


def _draw(lines: Sequence[Line], x: Axis, y: Axis, diagonal: str, colours: Palette) -> Figure:
    figure, panels = dataset_panels((line.dataset for line in lines), x.words or x.label, y.words or y.label)
    handles = {}
    for dataset, panel in panels.items():
        drawn = [line for line in lines if line.dataset == dataset]
        panel.set(xscale="log" if x.log else "linear", yscale="log" if y.log else "linear")
        for number, line in enumerate(drawn):
            colour = colours[line.system]
            # A curve that a later one covers exactly is drawn wider, so that both show.
            covering = min(2, sum(_coincide(line, later) for later in drawn[number + 1 :]))
            style = {"linestyle": line.dashes, "marker": line.marker, "linewidth": 1.4 + 1.8 * covering}
            style["markersize"] = 5 + 2.5 * covering if len(line.x) == 1 else 3.5
            (handles[line.label],) = panel.plot(line.x, line.y, color=colour, alpha=0.55 if covering else 1, **style)
            if line.band:
                panel.fill_between(line.x, *line.band, color=colour, alpha=0.14, linewidth=0)
        if not x.log and all((np.nan_to_num(line.x) % 1 == 0).all() for line in drawn):
            panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        _set_axes(panel, x, y)
        if diagonal:
            ends = panel.get_xlim()
            (handles[diagonal],) = panel.plot(ends, ends, color="#999999", linewidth=0.8, zorder=1)
        _add_remarks(panel, drawn, colours)
        _add_marks(panel, drawn, colours)
    add_legend(figure, handles)
    return figure


def _coincide(line: Line, other: Line) -> bool:
    return np.array_equal(line.y, other.y, equal_nan=True) and np.array_equal(line.x, other.x, equal_nan=True)


def _set_axes(panel: Axes, x: Axis, y: Axis) -> None:
    for drawn_axis, axis, set_limits in ((panel.xaxis, x, panel.set_xlim), (panel.yaxis, y, panel.set_ylim)):
        low, high = set_limits(*axis.limits)
        if axis.limits == (0, None):  # the margin was for the points' own range, and would cut the last marker
            set_limits(0, 1.04 * high)
        if axis.log and high < 100 * low:
            drawn_axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        if axis.log:
            drawn_axis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_locator=NullLocator())
    if x.ticks:
        panel.set_xticks(list(x.ticks), list(x.ticks.values()))


def _add_remarks(panel: Axes, lines: Sequence[Line], colours: Palette) -> None:
    for row, line in enumerate(line for line in lines if line.remark):
        remark = panel.annotate(line.remark, (1, 1), (2, -9 * row), "axes fraction", "offset points", va="top")
        remark.set(color=colours[line.system], size=7)


def _add_marks(panel: Axes, lines: Sequence[Line], colours: Palette) -> None:
    # Points that no line joins have no other name, so they choose their places first.
    for line in sorted(lines, key=lambda line: line.dashes != "none"):
        marked: list[np.ndarray] = []
        for index, text in (line.marks or {}).items():
            point = (line.x[index], line.y[index])
            fractions = (panel.transScale + panel.transLimits).transform(point)
            # Of a curve's points that lie together, a reader could not tell which has which label.
            if np.isfinite(fractions).all() and all(abs(fractions - other).max() > 0.04 for other in marked):
                marked.append(fractions)
                if not line.marker:
                    panel.plot(*point, "o", color=colours[line.system], scalex=False, scaley=False)
                add_mark(panel, text, point, colours[line.system])
