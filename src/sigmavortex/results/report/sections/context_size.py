"""How many passages a question keeps as the σ gate tightens."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sigmavortex.results.curves import total_at_or_over
from sigmavortex.results.report.analysis import RunAnalysis
from sigmavortex.results.report.chart import NO_SYSTEM, Axis, Chart, Line
from sigmavortex.results.report.gates import (
    exceedance_dashes,
    exceedance_label,
    loosest_question_gates,
    sigma_steps,
    variant_dashes,
)
from sigmavortex.results.report.render.line_charts import line_chart
from sigmavortex.results.report.series import SweepSeries, sweep_series

_VARIANTS_DRAWN = ("original", "foreign")


def charts(analysis: RunAnalysis) -> Iterator[Chart]:
    all_series, left_out_note = sweep_series(analysis, "sigma.n")
    lines = [*_uncapped_lines(analysis), *_swept_points(analysis, all_series), *_question_gate_lines(analysis)]
    lines += _baseline_lines(analysis, lines)
    # Only a curve over the whole corpus needs a logarithmic axis.
    is_wide = any(line.system == NO_SYSTEM for line in lines)
    lines = [line.positive_part() if is_wide else line for line in lines]
    caption = "The mean number of passages that a question keeps at each threshold. A refused question counts as 0."
    if is_wide:
        caption += " An uncapped curve counts every passage of the corpus whose z reaches the threshold."
    axes = (
        Axis("Gate (σ)", words="The gate's threshold in σ"),
        Axis("Passages per question", (None if is_wide else 0, None), is_wide),
    )
    yield from line_chart("context_size", "Context size against σ", caption + left_out_note, lines, *axes)


def _uncapped_lines(analysis: RunAnalysis) -> Iterator[Line]:
    """Every passage of the corpus that is at or over the threshold."""
    for drawn_dataset in analysis.datasets:
        for (dataset, config_id, variant), totals in analysis.exceedance.items():
            if dataset == drawn_dataset and variant in _VARIANTS_DRAWN:
                label = f"{exceedance_label(analysis, config_id)}, uncapped, {variant}"
                dashes, is_drawn = exceedance_dashes(analysis, config_id, variant), totals.z >= 0
                sizes = totals.passages[is_drawn] / totals.questions
                yield Line(dataset, label, NO_SYSTEM, totals.z[is_drawn], sizes, dashes)


def _swept_points(analysis: RunAnalysis, all_series: list[SweepSeries]) -> Iterator[Line]:
    for series in all_series:
        sizes = analysis.values("context_size", series.points.index)
        label, thresholds = f"{series.name} context, original", series.points["sigma.n"].to_numpy(float)
        for stratum in analysis.strata:
            mean_sizes = pd.DataFrame(sizes[stratum.rows]).mean().to_numpy()
            yield Line(stratum.name, label, series.system, thresholds, mean_sizes, dashes="none", marker="o")


def _question_gate_lines(analysis: RunAnalysis) -> Iterator[Line]:
    """Under such a gate a question keeps its whole context or none of it, so one configuration gives the curve."""
    for gate in loosest_question_gates(analysis):
        sigma, sizes = (analysis.values(name, analysis.seeds_of(gate.config_id)) for name in ("sigma", "context_size"))
        for variant in _VARIANTS_DRAWN:
            for stratum in analysis.grid.strata(variant):
                has_size = ~np.isnan(sizes[stratum.rows])
                its_sigma, its_sizes = sigma[stratum.rows][has_size], sizes[stratum.rows][has_size]
                steps = sigma_steps(its_sigma, max(gate.threshold, 0))
                mean_sizes = total_at_or_over(its_sigma, steps, its_sizes) / max(len(its_sizes), 1)
                label = f"{gate.name} context, {variant}"
                yield Line(stratum.name, label, gate.system, steps, mean_sizes, variant_dashes(variant))


def _baseline_lines(analysis: RunAnalysis, others: list[Line]) -> list[Line]:
    """A level line for the baseline if it has no gate, as wide as the others in its panel."""
    systems = analysis.systems
    has_gate = analysis.setting("sigma.enabled").eq(True)[systems.index]
    baseline = systems[(systems.index == analysis.lineup.baseline) & ~has_gate]
    lines = []
    for (dataset, config_id), cell in analysis.scores("context_size", baseline).items():
        if drawn := [line.x for line in others if line.dataset == dataset and np.isfinite(line.x).any()]:
            ends = np.array([min(map(np.nanmin, drawn)), max(map(np.nanmax, drawn))])
            name, system = systems.loc[config_id, ["short", "system"]]
            lines.append(Line(dataset, f"{name} context, no gate", system, ends, np.full(2, cell.value)))
    return lines
