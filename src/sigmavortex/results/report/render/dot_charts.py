"""Figures with a row per label, on which an estimate stands with its interval."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sigmavortex.results.report.chart import Chart, Dot, Palette
from sigmavortex.results.report.render.figures import dataset_panels
from sigmavortex.results.report.render.text import figure_label
from sigmavortex.results.stored.column_type import PERCENT


def dot_chart(name: str, title: str, caption: str, dots: Sequence[Dot]) -> Iterator[Chart]:
    """Yields no figure where there is nothing to draw."""
    if dots:
        rows = [(dataset, label, cell.value, cell.ci_low, cell.ci_high, cell.n) for dataset, label, _, cell in dots]
        data = pd.DataFrame(rows, columns=["dataset", "label", "value", "ci_low", "ci_high", "n"])
        yield Chart(name, title, caption, partial(_draw, dots), data)


def _draw(dots: Sequence[Dot], colours: Palette) -> Figure:
    labels = list(dict.fromkeys(dot.label for dot in dots))
    metric = dots[0].cell.metric
    texts = [figure_label(label, 30) for label in labels]
    height = (0.2 + 0.1 * max(text.count("\n") for text in texts)) * len(labels) + 0.6
    is_difference = dots[0].cell.signed
    x_label = metric.heading
    if is_difference:
        x_label = f"{metric.summary_title}, difference" + (" in points" if metric.scale == PERCENT else "")
    datasets = (dot.dataset for dot in dots)
    figure, panels = dataset_panels(datasets, x_label, height=height, across=5, sharey=True, sharex=is_difference)
    for dataset, label, system, cell in dots:
        panel, row = panels[dataset], labels.index(label)
        panel.plot([cell.ci_low * metric.scale, cell.ci_high * metric.scale], [row, row], color=colours[system])
        panel.plot(cell.value * metric.scale, row, "o", color=colours[system], markersize=4.5)
    for panel in panels.values():
        panel.xaxis.set_major_locator(MaxNLocator(6 if len(panels) < 3 else 4 if len(panels) < 5 else 3))
        panel.tick_params(axis="y", length=0)
        if is_difference:
            panel.axvline(0, color="#666666", linewidth=0.8, zorder=1)
    # The panels share this axis, so setting the last one's sets them all.
    panel.set_yticks(range(len(labels)), texts)
    panel.set_ylim(len(labels) - 0.4, -0.6)
    return figure
