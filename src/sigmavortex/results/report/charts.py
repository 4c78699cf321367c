"""The kinds of figure, each with a panel per data set, and the style that they share."""

import io
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from sigmavortex.results.report.formats import one_line
from sigmavortex.results.report.table import Cell

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a `$` in a name is text
    "text.usetex": False,
}
_COLOURS = {
    **{"naive": "#4d4d4d", "paper": "#d55e00", "calibrated": "#0072b2", "sigma_rag": "#009e73", "vortex": "#e69f00"},
    **{"closed_book": "#b3b3b3", "oracle": "#7fbc41", "bm25": "#cc79a7", "bm25_rerank": "#882255"},
    **{"hybrid": "#56b4e9", "hybrid_rerank": "#332288", "hyde": "#999933", "crag": "#8c510a", "self_rag": "#aa4499"},
}
_SPARE_COLOURS = ("#e7298a", "#7570b3", "#17becf", "#a50f15", "#117733", "#bc9b00", "#fb8072")
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
WIDTH = 6.8

Palette = dict[str, str]


def palette(systems: Iterable[str]) -> Palette:
    """Built-in systems have the same colour in every report; users' own take the spare ones."""
    return _COLOURS | dict(zip(sorted(set(systems) - set(_COLOURS)), cycle(_SPARE_COLOURS)))


@dataclass
class Chart:
    name: str
    title: str
    caption: str
    draw: Callable[[Palette], Figure]
    # The numbers drawn.
    data: pd.DataFrame
    warnings: list[str] = field(default_factory=list)

    def render(self, colours: Palette, formats: Sequence[str]) -> dict[str, bytes]:
        images = {}
        with mpl.rc_context(_STYLE):
            figure = self.draw(colours)
            if self.warnings:
                figure.suptitle(
                    textwrap.fill(" ".join(self.warnings), int(figure.get_figwidth() * 15)), color="#b00020", size=7
                )
            # Laid out once: saving would otherwise do it again, with a draw of its own, for each format.
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            figure.set_layout_engine(None)
            for kind in formats:
                file = io.BytesIO()
                figure.savefig(file, format=kind, dpi=200, metadata={"CreationDate": None} if kind == "pdf" else None)
                images[kind] = file.getvalue()
        return images


class Dot(NamedTuple):
    dataset: str
    label: str
    system: str
    cell: Cell


class Line(NamedTuple):
    dataset: str
    label: str
    system: str
    x: np.ndarray
    y: np.ndarray
    dashes: Any = "-"
    marker: str = ""
    # The threshold or setting at each point, and the text beside the points that are marked.
    at: Sequence[Any] | np.ndarray | None = None
    marks: dict[int, str] | None = None
    band: tuple[np.ndarray, np.ndarray] | None = None
    remark: str = ""


class Axis(NamedTuple):
    label: str
    limits: tuple[float | None, float | None] = (None, None)
    log: bool = False
    ticks: dict[float, str] | None = None


def share_axis(label: str) -> Axis:
    return Axis(label, (-0.02, 1.04))


def short(text: str, length: int = 44) -> str:
    text = one_line(text)
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"


def panels(
    datasets: Iterable[str], x_label: str, y_label: str = "", height: float = 2.3, across: int = 2, **shared: Any
) -> tuple[Figure, dict[str, Axes]]:
    names = list(dict.fromkeys(datasets))
    across = len(names) if len(names) <= max(3, across) else across
    down = -(-len(names) // across)
    figure = Figure((WIDTH if across > 1 else 4.6, height * down + (0.5 if across > 1 else 0.9)), layout="constrained")
    axes = figure.subplots(down, across, squeeze=False, **shared).ravel()
    for spare in axes[len(names) :]:
        spare.remove()
    for number, (name, own) in enumerate(zip(names, axes, strict=False)):
        own.set_title(short(name, 24))
        if number + across >= len(names):
            own.set_xlabel(x_label)
            own.tick_params(labelbottom=True)
        if number % across == 0:
            own.set_ylabel(y_label)
    return figure, dict(zip(names, axes, strict=False))


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    labels = [short(label, 60) for label in handles]
    across = max(1, min(len(labels), int(figure.get_figwidth() * 16 / (max(map(len, labels)) + 9))))
    figure.set_figheight(figure.get_figheight() + 0.17 * (-(-len(labels) // across) - 1))
    figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=across, handlelength=2.6)


def dot_chart(name: str, title: str, caption: str, dots: Sequence[Dot]) -> Iterator[Chart]:
    """An estimate with its interval per label. Like the other kinds, no figure where there is nothing to draw."""
    if dots:
        rows = [(*dot[:2], dot.cell.value, dot.cell.ci_low, dot.cell.ci_high, dot.cell.n) for dot in dots]
        data = pd.DataFrame(rows, columns=["dataset", "label", "value", "ci_low", "ci_high", "n"])
        yield Chart(name, title, caption, partial(_draw_dots, dots), data)


def line_chart(
    name: str, title: str, caption: str, lines: Sequence[Line], x: Axis, y: Axis, diagonal: str = ""
) -> Iterator[Chart]:
    if lines := [line for line in lines if (np.isfinite(line.x) & np.isfinite(line.y)).any()]:
        data = pd.concat(
            pd.DataFrame({"dataset": line.dataset, "label": line.label, "at": line.at, "x": line.x, "y": line.y})
            for line in lines
        )
        data = data.dropna(subset=["x", "y"]).rename(columns={"x": x.label, "y": y.label}).infer_objects()
        yield Chart(name, title, caption, partial(_draw_lines, lines, x, y, diagonal), data)


def _draw_dots(dots: Sequence[Dot], colours: Palette) -> Figure:
    labels = list(dict.fromkeys(dot.label for dot in dots))
    kind = dots[0].cell.metric
    height = 0.2 * len(labels) + 0.35
    figure, axes = panels((dot.dataset for dot in dots), kind.heading, height=height, across=5, sharey=True)
    for dataset, label, system, cell in dots:
        own, row = axes[dataset], labels.index(label)
        own.plot([cell.ci_low * kind.scale, cell.ci_high * kind.scale], [row, row], color=colours[system])
        own.plot(cell.value * kind.scale, row, "o", color=colours[system], markersize=4.5)
    for own in axes.values():
        own.xaxis.set_major_locator(MaxNLocator(3 if len(axes) > 2 else 6))
        own.tick_params(axis="y", length=0)
    own.set_yticks(range(len(labels)), [short(label, 36) for label in labels])
    own.set_ylim(len(labels) - 0.4, -0.6)
    return figure


def _draw_lines(lines: Sequence[Line], x: Axis, y: Axis, diagonal: str, colours: Palette) -> Figure:
    figure, axes = panels((line.dataset for line in lines), x.label, y.label)
    handles = {}
    for dataset, own in axes.items():
        drawn = [line for line in lines if line.dataset == dataset]
        own.set(xscale="log" if x.log else "linear", yscale="log" if y.log else "linear")
        for number, line in enumerate(drawn):
            colour = colours[line.system]
            # A curve that a later one covers exactly is drawn wider, so that both show.
            twins = sum(np.array_equal(line.y, later.y, equal_nan=True) for later in drawn[number + 1 :])
            style = {"linestyle": line.dashes, "marker": line.marker, "linewidth": 1.4 + 1.8 * min(twins, 2)}
            (handles[line.label],) = own.plot(line.x, line.y, color=colour, alpha=0.55 if twins else 1, **style)
            if line.band:
                own.fill_between(line.x, *line.band, color=colour, alpha=0.14, linewidth=0)
        for axis, spec, set_limits in ((own.xaxis, x, own.set_xlim), (own.yaxis, y, own.set_ylim)):
            set_limits(*spec.limits)
            if spec.log:
                axis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_locator=NullLocator())
        if x.ticks:
            own.set_xticks(list(x.ticks), list(x.ticks.values()))
        if diagonal:
            (handles[diagonal],) = own.plot(own.get_xlim(), own.get_xlim(), color="#999999", linewidth=0.8, zorder=1)
        _annotate(own, drawn, colours)
    add_legend(figure, handles)
    return figure


def _annotate(axes: Axes, lines: Sequence[Line], colours: Palette) -> None:
    """Remarks beside the panel, and marks beside their points, less those that would overprint another."""
    for row, line in enumerate(line for line in lines if line.remark):
        remark = axes.annotate(line.remark, (1, 1), (2, -9 * row), "axes fraction", "offset points", va="top")
        remark.set(color=colours[line.system], size=7)
    taken: list[np.ndarray] = []
    # Single points have no other name, so they go first.
    for line in sorted(lines, key=lambda line: line.dashes != "none"):
        for point, text in (line.marks or {}).items():
            place = (line.x[point], line.y[point])
            within = (axes.transScale + axes.transLimits).transform(place)
            if ((within >= 0) & (within <= 1)).all() and all(
                (abs(within - each) > (0.085, 0.06)).any() for each in taken
            ):
                taken.append(within)
                colour = colours[line.system]
                axes.plot(*place, line.marker or "o", color=colour, scalex=False, scaley=False)
                left, under = within > 0.92
                offset = (-3 if left else 3, -8 if under else 3)
                label = axes.annotate(text, place, offset, textcoords="offset points", ha="right" if left else "left")
                label.set(color=colour, size=6.5, in_layout=False)
