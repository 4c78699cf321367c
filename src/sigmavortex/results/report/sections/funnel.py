"""The stage at which gold passages are lost."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import pandas as pd
import pyarrow.compute as pc
from matplotlib.figure import Figure

from sigmavortex.results.report.analysis import Analysis
from sigmavortex.results.report.chart import Chart, Palette
from sigmavortex.results.report.render.figures import add_legend, dataset_panels
from sigmavortex.results.report.render.text import shortened


class _Style(NamedTuple):
    label: str
    colour: str = "#1f78b4"
    text_colour: str = "black"


# By the values of `gold_dropped_by`, in the order of the bars.
_FATES = {
    "kept": _Style("in the context", "#2c7a57", "white"),
    "search": _Style("not in the pool", "#c9c9c9"),
    "vrc": _Style("VRC", "#8da0cb"),
    "sigma": _Style("σ gate", "#6a3d9a", "white"),
    "sdc": _Style("SDC", "#fc8d62"),
    "cpg": _Style("CPG", "#b2182b", "white"),
    "grade": _Style("graded out", "#a6761d", "white"),
    "rfg": _Style("RFG or top-k cut", "#ffd92f"),
    "ccb": _Style("CCB", "#e78ac3"),
    "budget": _Style("token budget", "#444444", "white"),
    "fv": _Style("FV", "#80cdc1"),
}


def charts(analysis: Analysis) -> Iterator[Chart]:
    counts = _count_fates(analysis)
    # A user's own stage may lose passages too.
    fates = list(dict.fromkeys([*_FATES, *sorted({fate for *_, fate in counts if fate})]))
    data = pd.DataFrame(
        [
            (dataset, label, fate, counts[dataset, config_id, fate])
            for dataset in analysis.datasets
            for config_id, label in analysis.featured["shown"].items()
            for fate in fates
            if counts[dataset, config_id, fate]
        ],
        columns=["dataset", "label", "fate", "gold_passages"],
    )
    if len(data):
        data["share"] = data["gold_passages"] / data.groupby(["dataset", "label"])["gold_passages"].transform("sum")
        caption = "Every gold passage of the original questions, by the stage that lost it."
        yield Chart("funnel", "Where gold passages are lost", caption, partial(_draw, data, fates), data)


def _count_fates(analysis: Analysis) -> Counter[tuple[str, str, str]]:
    """The gold passages of the original questions, by data set, configuration and fate."""
    counts: Counter[tuple[str, str, str]] = Counter()
    key, config_ids = ["dataset", "config_id"], analysis.featured.index.tolist()
    for batch in analysis.run.batches("queries", [*key, "gold_dropped_by"], config_id=config_ids, variant="original"):
        fates = batch["gold_dropped_by"].combine_chunks()
        gold_passages = batch.select(key).take(pc.list_parent_indices(fates)).append_column("fate", fates.flatten())
        for group in gold_passages.group_by([*key, "fate"]).aggregate([([], "count_all")]).to_pylist():
            counts[group["dataset"], group["config_id"], group["fate"]] += group["count_all"]
    return counts


def _draw(data: pd.DataFrame, fates: list[str], _: Palette) -> Figure:
    labels = data["label"].unique().tolist()
    height = 0.22 * len(labels) + 0.45
    figure, panels = dataset_panels(data["dataset"], "Gold passages (%)", height=height, sharey=True)
    data = data.assign(end=data.groupby(["dataset", "label"])["share"].cumsum(), row=data["label"].map(labels.index))
    handles = {}
    for fate in fates:
        style = _FATES.get(fate, _Style(fate))
        for dataset, rows in data[data["fate"] == fate].groupby("dataset"):
            starts, widths = 100 * (rows["end"] - rows["share"]), 100 * rows["share"]
            handles[style.label] = bars = panels[dataset].barh(rows["row"], widths, 0.75, starts, color=style.colour)
            texts = [f"{width:.0f}" if width >= 7 else "" for width in widths]
            panels[dataset].bar_label(
                bars, texts, label_type="center", size=6.5, color=style.text_colour, in_layout=False
            )
    for panel in panels.values():
        panel.set(xlim=(0, 100), ylim=(len(labels) - 0.4, -0.6))
        panel.grid(False)
        panel.set_yticks(range(len(labels)), [shortened(label, 30) for label in labels])
    add_legend(figure, handles)
    return figure
