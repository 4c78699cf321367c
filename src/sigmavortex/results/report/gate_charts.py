"""What the σ gate and the system's confidence do to questions, and the noise floor under the gate."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtr

from sigmavortex.results import curves
from sigmavortex.results.report.abstention_tables import confidences, gated, null_variants, words
from sigmavortex.results.report.analysis import Analysis
from sigmavortex.results.report.charts import (
    DASHES,
    Axis,
    Chart,
    Line,
    Palette,
    add_legend,
    line_chart,
    panels,
    share_axis,
)
from sigmavortex.results.schemas import VARIANTS

_MOST_POINTS = 400


class _Gate(NamedTuple):
    """One system's σ for the questions of one data set, by variant."""

    dataset: str
    system: str
    sigma: dict[str, np.ndarray]

    def passed(self, variant: str, steps: np.ndarray) -> np.ndarray:
        return curves.total_at_or_over(self.sigma[variant], steps) / len(self.sigma[variant])

    def line(self, variant: str, x: np.ndarray, y: np.ndarray, **more: Any) -> Line:
        return Line(
            self.dataset, f"{self.system}, {words(variant)}", self.system, x, y, variant_dashes(variant), **more
        )


def variant_dashes(variant: str) -> Any:
    return DASHES[VARIANTS.index(variant)]


def sigma_steps(sigma: np.ndarray, lowest: float = -np.inf) -> np.ndarray:
    """Tenths of a σ over the values seen, from just under the least, or from `lowest`, to just over the greatest."""
    seen = sigma[np.isfinite(sigma)].clip(-40, 40)
    if not len(seen):
        return seen
    return np.arange(max(np.floor(seen.min() * 10), np.ceil(lowest * 10)), np.floor(seen.max() * 10) + 2) / 10


def sigma_marks(steps: np.ndarray) -> dict[int, str]:
    return {place: f"{step:g}σ" for place, step in enumerate(steps) if step >= 2 and step == round(step)}


def exceedance_label(analysis: Analysis, config_id: str) -> str:
    """Such a curve depends on no setting but the encoder."""
    system, encoders = analysis.configs["system"][config_id], analysis.setting("encoder.name")
    return f"{system} ({encoders[config_id].rpartition('/')[2]})" if encoders.nunique() > 1 else system


def suppression(analysis: Analysis) -> Iterator[Chart]:
    if not null_variants(analysis):
        return
    trade_off, passing = [], []
    for gate in _gates(analysis):
        steps = sigma_steps(np.concatenate(list(gate.sigma.values())))
        for variant in gate.sigma:
            passing.append(gate.line(variant, steps, gate.passed(variant, steps)))
            if variant != "original" and "original" in gate.sigma:
                xy = gate.passed("original", steps), 1 - gate.passed(variant, steps)
                trade_off.append(gate.line(variant, *xy, at=steps, marks=sigma_marks(steps)))
    caption = "As the gate tightens. A perfect gate reaches the top right corner."
    axes = share_axis("Coverage: original questions passed"), share_axis("Unanswerable questions refused")
    yield from line_chart("suppression_coverage", "Suppression against coverage", caption, trade_off, *axes)
    caption = "The share of each kind of question whose σ reaches the gate."
    axes = Axis("Gate (σ)"), share_axis("Questions passed")
    yield from line_chart("pass_rate", "Questions passed against σ", caption, passing, *axes)


def false_alarms(analysis: Analysis) -> Iterator[Chart]:
    steps = np.arange(41) / 10
    lines = [
        gate.line(variant, ndtr(-steps), gate.passed(variant, steps), at=steps)
        for gate in _gates(analysis)
        for variant in gate.sigma
        if variant != "original"
    ]
    for (dataset, key, variant), totals in analysis.exceedance.items():
        if variant == "original" and len(totals.z) and analysis.setting("profile")[key] != "calibrated":
            others, shown = totals.passages - totals.gold, np.isin(totals.z, steps)
            label, z = f"{exceedance_label(analysis, key)}, per non-gold passage", totals.z[shown]
            if others[0]:
                rate, system = others[shown] / others[0], analysis.configs["system"][key]
                lines.append(Line(dataset, label, system, ndtr(-z), rate, at=z))
    lines = [line._replace(y=np.where(line.y > 0, line.y, np.nan)) for line in lines]
    lines.sort(key=lambda line: analysis.grid.datasets.index(line.dataset))
    caption = (
        "Per unanswerable question, and per non-gold passage of the original questions. A gate that means what it "
        "says lies on or under the diagonal. A line ends where no false alarm is left in the sample."
    )
    ticks = {ndtr(-n): f"{ndtr(-n):.2g}\n{n}σ" for n in (1, 2, 3, 4)}
    axes = Axis("Nominal false-alarm rate, Φ(−n)", (2e-5, 0.6), True, ticks), Axis("Measured rate", (2e-5, 1.5), True)
    title = "Measured against nominal false-alarm rate"
    yield from line_chart("false_alarm_rate", title, caption, lines, *axes, diagonal="measured = nominal")


def risk_coverage(analysis: Analysis) -> Iterator[Chart]:
    configs, lines = analysis.featured, []
    for column, dataset, _, confidence, wrong in confidences(analysis, configs):
        coverage, risk = curves.risk_coverage(confidence, wrong)
        area = np.diff(coverage, prepend=0) @ risk
        # A point's risk holds for all the questions tied at its confidence, so the curve is drawn in steps.
        kept = np.unique(np.linspace(0, len(risk) - 1, _MOST_POINTS).round().astype(int))
        x, y = np.append(0, np.repeat(coverage[kept], 2))[:-1], np.repeat(risk[kept], 2)
        label, system = configs[["shown", "system"]].iloc[column]
        lines.append(Line(dataset, label, system, x, y, remark=f"area {area:.3f}"))
    caption = (
        f"Questions in order of falling confidence, with those not answered last. Risk is the share with F1 under "
        f"{curves.RIGHT_F1}; a smaller area is better."
    )
    yield from line_chart(
        "risk_coverage", "Risk against coverage", caption, lines, share_axis("Coverage"), share_axis("Risk")
    )


def noise_floor(analysis: Analysis) -> Iterator[Chart]:
    floors = analysis.run.read("noise").dropna(subset="cosines")
    floors = floors[floors["dataset"].isin(analysis.datasets)]
    floors["encoder"] = floors["config_id"].map(analysis.setting("encoder.name")).fillna("")
    for encoder, own in floors.groupby("encoder", sort=False):
        own = own.drop_duplicates("dataset").sort_values(
            "dataset", key=lambda names: names.map(analysis.datasets.index)
        )
        data = pd.concat(_histograms(analysis, floor) for floor in own.itertuples())
        name = "noise_floor" + f"_{encoder.rpartition('/')[2]}" * (floors["encoder"].nunique() > 1)
        caption = (
            f"Cosines under {encoder}: between passages of different documents, with the Gaussian of their mean μ and "
            "deviation s, and between questions and their gold passages. KS is the floor's distance from that Gaussian."
        )
        yield Chart(name, "The noise floor", caption, partial(_draw_floors, own, data), data)


def _gates(analysis: Analysis) -> Iterator[_Gate]:
    configs = gated(analysis)
    sigma = analysis.values("sigma", configs.index)
    rows = {
        (each.name, variant): each.rows for variant in analysis.grid.variants for each in analysis.grid.strata(variant)
    }
    for dataset in analysis.grid.datasets:
        for own, system in zip(sigma.T, configs["system"], strict=True):
            known = {variant: own[at][~np.isnan(own[at])] for (name, variant), at in rows.items() if name == dataset}
            if known := {variant: values for variant, values in known.items() if len(values)}:
                yield _Gate(dataset, system, known)


def _histograms(analysis: Analysis, floor: Any) -> pd.DataFrame:
    encoders = analysis.setting("encoder.name").fillna("")
    gold = np.empty(0)
    for (dataset, key, variant), totals in analysis.exceedance.items():
        if (dataset, variant, encoders[key]) == (floor.dataset, "original", floor.encoder):
            gold = floor.mean + floor.std * totals.gold_z
    edges = np.histogram_bin_edges(np.append(floor.cosines, gold), 60)
    centres = (edges[1:] + edges[:-1]) / 2
    densities = {"noise": np.histogram(floor.cosines, edges, density=True)[0]}
    densities["gaussian"] = np.diff(ndtr((edges - floor.mean) / max(floor.std, 1e-9))) / np.diff(edges)
    densities["gold"] = np.histogram(gold, edges, density=True)[0] if len(gold) else np.full(len(centres), np.nan)
    return pd.DataFrame({"dataset": floor.dataset, "cosine": centres} | densities)


def _draw_floors(floors: pd.DataFrame, data: pd.DataFrame, _: Palette) -> Figure:
    figure, axes = panels(floors["dataset"], "Cosine", "Density")
    handles: dict[str, Any] = {}
    for floor in floors.itertuples():
        own, rows = axes[floor.dataset], data[data["dataset"] == floor.dataset]
        for label, column, colour in (("unrelated passages", "noise", "#8c96a3"), ("gold passages", "gold", "#c9a227")):
            if rows[column].notna().any():
                fill = own.fill_between(rows["cosine"], rows[column], step="mid", color=colour, alpha=0.6, linewidth=0)
                handles[label] = fill
        (handles["Gaussian"],) = own.plot(rows["cosine"], rows["gaussian"], color="black", linewidth=1)
        handles["2σ"] = own.axvline(floor.mean + 2 * floor.std, color="black", linestyle=":", linewidth=1)
        facts = f"μ = {floor.mean:.3f}\ns = {floor.std:.3f}\nKS = {floor.ks_distance:.3f}"
        own.text(0.98, 0.97, facts, transform=own.transAxes, ha="right", va="top", size=7)
        own.set_ylim(0)
    add_legend(figure, handles)
    return figure
