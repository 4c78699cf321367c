"""Figures of curves."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from sigmavortex.results.report.chart import Axis, Chart, Line, Palette
from sigmavortex.results.report.render.figures import add_legend, dataset_panels

# The room that a mark needs, as shares of the panel's width and height.
_MARK_SIZE = (0.085, 0.06)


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
        yield Chart(name, title, caption, partial(_draw, lines, x, y, diagonal), data)


def _draw(lines: Sequence[Line], x: Axis, y: Axis, diagonal: str, colours: Palette) -> Figure:
    figure, panels = dataset_panels((line.dataset for line in lines), x.label, y.label)
    handles = {}
    for dataset, panel in panels.items():
        drawn = [line for line in lines if line.dataset == dataset]
        panel.set(xscale="log" if x.log else "linear", yscale="log" if y.log else "linear")
        for number, line in enumerate(drawn):
            colour = colours[line.system]
            # A curve that a later one covers exactly is drawn wider, so that both show.
            covering = sum(np.array_equal(line.y, later.y, equal_nan=True) for later in drawn[number + 1 :])
            style = {"linestyle": line.dashes, "marker": line.marker, "linewidth": 1.4 + 1.8 * min(covering, 2)}
            (handles[line.label],) = panel.plot(line.x, line.y, color=colour, alpha=0.55 if covering else 1, **style)
            if line.band:
                panel.fill_between(line.x, *line.band, color=colour, alpha=0.14, linewidth=0)
        _set_axes(panel, x, y)
        if diagonal:
            ends = panel.get_xlim()
            (handles[diagonal],) = panel.plot(ends, ends, color="#999999", linewidth=0.8, zorder=1)
        _add_remarks(panel, drawn, colours)
        _add_marks(panel, drawn, colours)
    add_legend(figure, handles)
    return figure


def _set_axes(panel: Axes, x: Axis, y: Axis) -> None:
    for drawn_axis, axis, set_limits in ((panel.xaxis, x, panel.set_xlim), (panel.yaxis, y, panel.set_ylim)):
        set_limits(*axis.limits)
        if axis.log:
            drawn_axis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_locator=NullLocator())
    if x.ticks:
        panel.set_xticks(list(x.ticks), list(x.ticks.values()))


def _add_remarks(panel: Axes, lines: Sequence[Line], colours: Palette) -> None:
    for row, line in enumerate(line for line in lines if line.remark):
        remark = panel.annotate(line.remark, (1, 1), (2, -9 * row), "axes fraction", "offset points", va="top")
        remark.set(color=colours[line.system], size=7)


def _add_marks(panel: Axes, lines: Sequence[Line], colours: Palette) -> None:
    """A mark that would overprint another is left out."""
    taken: list[np.ndarray] = []
    # Points that no line joins have no other name, so they go first.
    for line in sorted(lines, key=lambda line: line.dashes != "none"):
        for index, text in (line.marks or {}).items():
            point = (line.x[index], line.y[index])
            fractions = (panel.transScale + panel.transLimits).transform(point)
            is_inside = ((fractions >= 0) & (fractions <= 1)).all()
            if is_inside and all((abs(fractions - other) > _MARK_SIZE).any() for other in taken):
                taken.append(fractions)
                colour = colours[line.system]
                panel.plot(*point, line.marker or "o", color=colour, scalex=False, scaley=False)
                goes_left, goes_under = fractions > 0.92
                offset = (-3 if goes_left else 3, -8 if goes_under else 3)
                alignment = "right" if goes_left else "left"
                label = panel.annotate(text, point, offset, textcoords="offset points", ha=alignment)
                label.set(color=colour, size=6.5, in_layout=False)
