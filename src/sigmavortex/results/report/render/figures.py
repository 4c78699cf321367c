"""Figures as images, and the style, colours, panels and legend that they share."""

import colorsys
import io
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from math import ceil
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from sigmavortex.results.report.chart import NO_SYSTEM, Chart, Palette
from sigmavortex.results.report.render.marks import place_marks
from sigmavortex.results.report.render.text import figure_label, shortened

STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # a fixed place saves measuring every tick again at each draw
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
    **{"ircot": "#44aa99", "iter_retgen": "#6699cc", "flare": "#cc6677", "self_ask": "#664400", "compress": "#8c96c6"},
    NO_SYSTEM: "#000000",
}
_SPARE_COLOURS = ("#e7298a", "#7570b3", "#17becf", "#a50f15", "#117733", "#bc9b00", "#fb8072")
_INCHES_WIDE, _INCHES_WIDE_ALONE = 6.8, 4.6
# How much of the axes' labels fits across a figure.
_CHARACTERS_WIDE = 90


def palette(systems: Iterable[str]) -> Palette:
    """Built-in systems have the same colour in every report; users' own take the spare ones."""
    return _COLOURS | dict(zip(sorted(set(systems) - set(_COLOURS)), spare_colours(), strict=False))


def spare_colours(first: Sequence[str] = _SPARE_COLOURS) -> Iterator[str]:
    """These, and then as many others as are wanted. Steps of the golden ratio keep their hues apart."""
    yield from first
    for step in count(1):
        yield to_hex(colorsys.hls_to_rgb(step * 0.618034 % 1, 0.3 + 0.12 * (step % 3), 0.6))


def draw(chart: Chart, colours: Palette) -> Figure:
    """The whole figure, laid out, in the style that is in force."""
    figure = chart.draw(colours)
    for panel in figure.axes:
        dataset = str(panel.get_label())
        width = int(80 * panel.get_position().width)
        panel.set_title(textwrap.fill(shortened(chart.dataset_names.get(dataset, dataset), 2 * width), max(width, 13)))
    if chart.warnings:
        warning = textwrap.fill(" ".join(chart.warnings), int(figure.get_figwidth() * 15))
        figure.suptitle(warning, color="#b00020", size=7)
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    place_marks(figure)
    return figure


def render(chart: Chart, colours: Palette, formats: Sequence[str]) -> dict[str, bytes]:
    """An image in each format, such as `png` or `pdf`."""
    images = {}
    with mpl.rc_context(STYLE):
        figure = draw(chart, colours)
        # Saving would otherwise lay it out again, with a draw of its own, for each format.
        figure.set_layout_engine(None)
        for suffix in formats:
            file = io.BytesIO()
            figure.savefig(file, format=suffix, dpi=200, metadata={"CreationDate": None} if suffix == "pdf" else None)
            images[suffix] = file.getvalue()
    return images


def dataset_panels(
    datasets: Iterable[str], x_label: str, y_label: str = "", height: float = 2.3, across: int = 2, **shared: Any
) -> tuple[Figure, dict[str, Axes]]:
    """A figure with a panel per data set, at least `across` in a row. Up to three always stand in one row."""
    names = list(dict.fromkeys(datasets))
    across = len(names) if len(names) <= max(3, across) else max(across, 3 if len(names) > 4 else 2)
    down = ceil(len(names) / across)
    across = ceil(len(names) / down)
    size = (_INCHES_WIDE, height * down + 0.5) if across > 1 else (_INCHES_WIDE_ALONE, height * down + 0.9)
    figure = Figure(size, layout="constrained")
    panels = figure.subplots(down, across, squeeze=False, **shared).ravel()
    for spare in panels[len(names) :]:
        spare.remove()
    for number, (name, panel) in enumerate(zip(names, panels, strict=False)):
        panel.set_label(name)
        if number + across >= len(names):
            panel.set_xlabel(textwrap.fill(x_label, _CHARACTERS_WIDE // across))
        panel.tick_params(labelbottom=True)
        if number % across == 0:
            panel.set_ylabel(textwrap.fill(y_label, 34))
    return figure, dict(zip(names, panels, strict=False))


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Under the panels, in as many columns as fit. The figure grows to make room for it."""
    labels = [figure_label(label, 60) for label in handles]
    across = max(1, min(len(labels), int(figure.get_figwidth() * 16 / (max(map(len, labels)) + 9))))
    figure.set_figheight(figure.get_figheight() + 0.17 * (ceil(len(labels) / across) - 1))
    figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=across, handlelength=2.6)
