"""The noise floor under the σ gate, beside the gold passages' cosines."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtr

from sigmavortex.results.report.analysis import RunAnalysis
from sigmavortex.results.report.chart import Chart, Palette
from sigmavortex.results.report.render.figures import add_legend, dataset_panels

_BINS = 60
# The label, the column of densities and the colour.
_HISTOGRAMS = (("unrelated passages", "noise", "#8c96a3"), ("gold passages", "gold", "#c9a227"))


def charts(analysis: RunAnalysis) -> Iterator[Chart]:
    all_floors = analysis.run.read("noise").dropna(subset="cosines")
    all_floors = all_floors[all_floors["dataset"].isin(analysis.datasets)]
    all_floors["encoder"] = all_floors["config_id"].map(analysis.setting("encoder.name")).fillna("")
    for encoder, floors in all_floors.groupby("encoder", sort=False):
        floors = floors.drop_duplicates("dataset")
        floors = floors.sort_values("dataset", key=lambda names: names.map(analysis.datasets.index))
        data = pd.concat(_densities(analysis, floor) for floor in floors.itertuples())
        name = f"noise_floor_{encoder.rpartition('/')[2]}" if all_floors["encoder"].nunique() > 1 else "noise_floor"
        caption = (
            f"The cosines under {encoder} between passages of different documents, with the Gaussian of their mean μ "
            "and deviation s. The dotted line is at μ + 2s, and KS is their distance from that Gaussian."
        )
        if data["gold"].notna().any():
            caption += " The second histogram is of the cosines between questions and their gold passages."
        yield Chart(name, "The noise floor", caption, partial(_draw, floors, data), data)


def _densities(analysis: RunAnalysis, floor: Any) -> pd.DataFrame:
    """A row per bin. `floor` is a row of `noise`, with its `encoder`."""
    encoders = analysis.setting("encoder.name").fillna("")
    gold_cosines = np.empty(0)
    for (dataset, config_id, variant), totals in analysis.exceedance.items():
        if (dataset, variant, encoders[config_id]) == (floor.dataset, "original", floor.encoder):
            gold_cosines = floor.mean + floor.std * totals.gold_z
    edges = np.histogram_bin_edges(np.append(floor.cosines, gold_cosines), _BINS)
    return pd.DataFrame(
        {
            "dataset": floor.dataset,
            "cosine": (edges[1:] + edges[:-1]) / 2,
            "noise": np.histogram(floor.cosines, edges, density=True)[0],
            "gaussian": np.diff(ndtr((edges - floor.mean) / max(floor.std, 1e-9))) / np.diff(edges),
            "gold": np.histogram(gold_cosines, edges, density=True)[0] if len(gold_cosines) else np.nan,
        }
    )


def _draw(floors: pd.DataFrame, data: pd.DataFrame, _: Palette) -> Figure:
    figure, panels = dataset_panels(floors["dataset"], "Cosine", "Density")
    handles: dict[str, Any] = {}
    for floor in floors.itertuples():
        panel, bins = panels[floor.dataset], data[data["dataset"] == floor.dataset]
        for label, column, colour in _HISTOGRAMS:
            if bins[column].notna().any():
                handles[label] = panel.fill_between(
                    bins["cosine"], bins[column], step="mid", color=colour, alpha=0.6, linewidth=0
                )
        (handles["Gaussian"],) = panel.plot(bins["cosine"], bins["gaussian"], color="black", linewidth=1)
        handles["2σ"] = panel.axvline(floor.mean + 2 * floor.std, color="black", linestyle=":", linewidth=1)
        facts = f"μ = {floor.mean:.3f}\ns = {floor.std:.3f}\nKS = {floor.ks_distance:.3f}"
        panel.text(0.98, 0.97, facts, transform=panel.transAxes, ha="right", va="top", size=7)
        panel.set_ylim(0, 1.3 * panel.get_ylim()[1])  # with room for that text
    add_legend(figure, handles)
    return figure
