"""The stage at which gold passages are lost."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import pandas as pd
import pyarrow.compute as pc
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from sigmavortex.results.explain.outcome import FATE_WORDS
from sigmavortex.results.report.analysis import RunAnalysis
from sigmavortex.results.report.chart import Chart, Palette
from sigmavortex.results.report.render.figures import add_legend, dataset_panels, spare_colours
from sigmavortex.results.report.render.text import figure_label

# By the values of `gold_dropped_by`, in the order of the bars.
_COLOURS = {
    **{"kept": "#2c7a57", "search": "#c9c9c9", "vrc": "#8da0cb", "sigma": "#6a3d9a", "sdc": "#fc8d62"},
    **{"cpg": "#b2182b", "grade": "#a6761d", "rfg": "#ffd92f", "ccb": "#e78ac3", "budget": "#444444", "fv": "#80cdc1"},
    "answer_check": "#cab2d6",
}
_PLUGIN_COLOURS = ("#1f78b4", "#e7298a", "#0b2545", "#6b8e23")


def charts(analysis: RunAnalysis) -> Iterator[Chart]:
    counts = _count_fates(analysis)
    # A user's own stage may lose passages too.
    fates = list(dict.fromkeys([*_COLOURS, *sorted({fate for *_, fate in counts if fate})]))
    data = pd.DataFrame(
        [
            (dataset, label, fate, count / len(analysis.seeds_of(config_id)))
            for dataset in analysis.datasets
            for config_id, label in analysis.systems["short"].items()
            for fate in fates
            if (count := sum(counts[dataset, seed_id, fate] for seed_id in analysis.seeds_of(config_id)))
        ],
        columns=["dataset", "label", "fate", "gold_passages"],
    )
    if len(data):
        data["share"] = data["gold_passages"] / data.groupby(["dataset", "label"])["gold_passages"].transform("sum")
        caption = "The gold of the original questions, by the stage that lost it. A gold document counts once."
        yield Chart("funnel", "Where gold passages are lost", caption, partial(_draw, data, fates), data)


def _count_fates(analysis: RunAnalysis) -> Counter[tuple[str, str, str]]:
    """The gold passages of the original questions, by data set, configuration and fate."""
    counts: Counter[tuple[str, str, str]] = Counter()
    key = ["dataset", "config_id"]
    config_ids = [seed_id for config_id in analysis.systems.index for seed_id in analysis.seeds_of(config_id)]
    for batch in analysis.run.batches("queries", [*key, "gold_dropped_by"], config_id=config_ids, variant="original"):
        fates = batch["gold_dropped_by"].combine_chunks()
        gold_passages = batch.select(key).take(pc.list_parent_indices(fates)).append_column("fate", fates.flatten())
        for group in gold_passages.group_by([*key, "fate"]).aggregate([([], "count_all")]).to_pylist():
            counts[group["dataset"], group["config_id"], group["fate"]] += group["count_all"]
    return counts


def _draw(data: pd.DataFrame, fates: list[str], _: Palette) -> Figure:
    labels = data["label"].unique().tolist()
    names = [figure_label(label, 30) for label in labels]
    height = (0.22 + 0.1 * max(name.count("\n") for name in names)) * len(labels) + 0.45
    figure, panels = dataset_panels(data["dataset"], "Gold passages (%)", height=height, sharey=True)
    data = data.assign(end=data.groupby(["dataset", "label"])["share"].cumsum(), row=data["label"].map(labels.index))
    handles = {}
    plugin_colours = spare_colours(_PLUGIN_COLOURS)
    for fate in fates:
        colour = _COLOURS.get(fate) or next(plugin_colours)
        text_colour = "white" if sum(to_rgb(colour)) < 1.7 else "black"
        for dataset, rows in data[data["fate"] == fate].groupby("dataset"):
            starts, widths = 100 * (rows["end"] - rows["share"]), 100 * rows["share"]
            bars = panels[dataset].barh(rows["row"], widths, 0.75, starts, color=colour)
            handles[FATE_WORDS.get(fate, fate)] = bars
            texts = [f"{width:.0f}" if width >= 9 else "" for width in widths]
            panels[dataset].bar_label(bars, texts, label_type="center", size=6.5, color=text_colour, in_layout=False)
    for panel in panels.values():
        panel.set(xlim=(0, 100), ylim=(len(labels) - 0.4, -0.6))
        panel.grid(False)
        panel.set_yticks(range(len(labels)), names)
    add_legend(figure, handles)
    return figure
