"""Figures of scores: by system, by ablation step, along a sweep, and where gold passages are lost."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.figure import Figure

from sigmavortex.results.metrics import metric
from sigmavortex.results.report.ablation_tables import find_ablations
from sigmavortex.results.report.analysis import Analysis, show
from sigmavortex.results.report.charts import (
    DASHES,
    Axis,
    Chart,
    Dot,
    Line,
    Palette,
    add_legend,
    dot_chart,
    line_chart,
    panels,
    short,
)

_INTERVALS = "Means with 95% bootstrap intervals."
_MOST_ABLATIONS = 6
_FATES = {
    "kept": ("in the context", "#2c7a57"),
    "search": ("not in the pool", "#c9c9c9"),
    "vrc": ("VRC", "#8da0cb"),
    "sigma": ("σ gate", "#6a3d9a"),
    "sdc": ("SDC", "#fc8d62"),
    "cpg": ("CPG", "#b2182b"),
    "grade": ("graded out", "#a6761d"),
    "rfg": ("RFG or top-k cut", "#ffd92f"),
    "ccb": ("CCB", "#e78ac3"),
    "budget": ("token budget", "#444444"),
    "fv": ("FV", "#80cdc1"),
}


def scores(analysis: Analysis) -> Iterator[Chart]:
    for lead in analysis.leads:
        dots = _dots(analysis, lead, analysis.systems, "shown")
        yield from dot_chart(f"scores_{lead}", f"{metric(lead).name} by system", _INTERVALS, dots)


def ablations(analysis: Analysis) -> Iterator[Chart]:
    for ablation in list(find_ablations(analysis))[:_MOST_ABLATIONS]:
        for lead in _window_leads(analysis):
            dots = _dots(analysis, lead, ablation.steps, "ablation_step")
            yield from dot_chart(f"{ablation.name}_{lead}", f"{ablation.title}: {metric(lead).name}", _INTERVALS, dots)


def sweep_families(analysis: Analysis, parameter: str) -> tuple[list[tuple[str, Any, pd.DataFrame]], str]:
    """The named series along a swept parameter, each with its dashes, and a sentence if some are left out."""
    configs = analysis.configs[[parameter in names for names in analysis.configs["swept"]]]
    by_system = defaultdict(list)
    for name, points in analysis.families(configs, along=parameter):
        if pd.api.types.is_numeric_dtype(points[parameter]):
            points = points.sort_values(parameter, na_position="first")
        by_system[points["system"].iloc[0]].append((name, points))
    chosen = [
        (own[place][0], dashes, own[place][1])
        for own in by_system.values()
        for place, dashes in zip(np.unique(np.linspace(0, len(own) - 1, 4).round().astype(int)), DASHES, strict=False)
    ]
    count = sum(map(len, by_system.values()))
    return chosen, f" Showing {len(chosen)} of the grid's {count} series; the table has all." * (len(chosen) < count)


def sweeps(analysis: Analysis) -> Iterator[Chart]:
    for parameter in dict.fromkeys(name for names in analysis.configs["swept"] for name in names):
        if parameter not in analysis.configs:
            continue
        families, left_out = sweep_families(analysis, parameter)
        for lead in _window_leads(analysis):
            name, title = f"sweep_{parameter}_{lead}", f"{metric(lead).name} against {parameter}"
            if analysis.configs[parameter].dtype.kind in "iuf":
                lines = [line for family in families for line in _along(analysis, lead, parameter, *family)]
                axes = Axis(short(parameter)), Axis(metric(lead).heading)
                yield from line_chart(name, title, _INTERVALS + left_out, lines, *axes)
            else:
                points = pd.concat(
                    own.assign(point=f"{family}, " + own[parameter].map(show)) for family, _, own in families
                )
                yield from dot_chart(name, title, _INTERVALS + left_out, _dots(analysis, lead, points, "point"))


def _along(
    analysis: Analysis, lead: str, parameter: str, name: str, dashes: Any, points: pd.DataFrame
) -> Iterator[Line]:
    found, x = analysis.scores(lead, points), points[parameter].to_numpy(float)
    for dataset in analysis.datasets:
        own = [found.get((dataset, key)) for key in points.index]
        spans = [(cell.value, cell.ci_low, cell.ci_high) if cell else (np.nan,) * 3 for cell in own]
        y, low, high = np.array(spans).T * metric(lead).scale
        yield Line(dataset, name, points["system"].iloc[0], x, y, dashes, "o" * (len(points) <= 15), band=(low, high))


def funnel(analysis: Analysis) -> Iterator[Chart]:
    configs = analysis.featured
    counts: Counter[tuple[str, ...]] = Counter()
    columns = ["dataset", "config_id", "gold_dropped_by"]
    for batch in analysis.run.batches("queries", columns, config_id=configs.index.tolist(), variant="original"):
        fates = batch["gold_dropped_by"].combine_chunks()
        flat = batch.select(columns[:2]).take(pc.list_parent_indices(fates)).append_column("fate", fates.flatten())
        for *key, count in _rows(flat.group_by(flat.column_names).aggregate([([], "count_all")])):
            counts[tuple(key)] += count
    # A user's own stage may lose passages too.
    order = dict.fromkeys([*_FATES, *sorted({fate for *_, fate in counts if fate})])
    data = pd.DataFrame(
        [
            (dataset, label, fate, counts[dataset, key, fate])
            for dataset in analysis.datasets
            for key, label in configs["shown"].items()
            for fate in order
            if counts[dataset, key, fate]
        ],
        columns=["dataset", "label", "fate", "gold_passages"],
    )
    if len(data):
        data["share"] = data["gold_passages"] / data.groupby(["dataset", "label"])["gold_passages"].transform("sum")
        caption = "Every gold passage of the original questions, by the stage that lost it."
        yield Chart("funnel", "Where gold passages are lost", caption, partial(_draw_funnel, data, list(order)), data)


def _rows(table: pa.Table) -> Iterator[tuple]:
    return zip(*table.to_pydict().values(), strict=True)


def _draw_funnel(data: pd.DataFrame, fates: list[str], _: Palette) -> Figure:
    labels = data["label"].unique().tolist()
    figure, axes = panels(data["dataset"], "Gold passages (%)", height=0.22 * len(labels) + 0.45, sharey=True)
    data = data.assign(end=data.groupby(["dataset", "label"])["share"].cumsum(), row=data["label"].map(labels.index))
    handles = {}
    for fate in fates:
        name, colour = _FATES.get(fate, (fate, "#1f78b4"))
        for dataset, own in data[data["fate"] == fate].groupby("dataset"):
            starts, widths = 100 * (own["end"] - own["share"]), 100 * own["share"]
            handles[name] = bars = axes[dataset].barh(own["row"], widths, 0.75, starts, color=colour)
            texts = [f"{width:.0f}" if width >= 7 else "" for width in widths]
            ink = "white" if fate in ("kept", "sigma", "cpg", "grade", "budget") else "black"
            axes[dataset].bar_label(bars, texts, label_type="center", size=6.5, color=ink, in_layout=False)
    for own in axes.values():
        own.set(xlim=(0, 100), ylim=(len(labels) - 0.4, -0.6))
        own.grid(False)
        own.set_yticks(range(len(labels)), [short(label, 30) for label in labels])
    add_legend(figure, handles)
    return figure


def _window_leads(analysis: Analysis) -> list[str]:
    """Gates change the context, which the recall of the ranking hides."""
    return ["context_recall" if lead == "recall_at_5" else lead for lead in analysis.leads]


def _dots(analysis: Analysis, name: str, configs: pd.DataFrame, label: str) -> list[Dot]:
    found = analysis.scores(name, configs)
    return [
        Dot(dataset, configs.loc[key, label], configs.loc[key, "system"], cell)
        for (dataset, key), cell in found.items()
    ]
