"""Cumulative and leave-one-out ablations of the stages, and the variants of a method that a job names."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sigmavortex.results.report.analysis import Cells, RunAnalysis, as_cells
from sigmavortex.results.report.chart import DIFFERENCES_CAPTION, Chart, as_dots
from sigmavortex.results.report.render.dot_charts import dot_chart
from sigmavortex.results.report.table import Table
from sigmavortex.results.statistics import Stratum, means
from sigmavortex.results.stored.column_type import PERCENT, Column
from sigmavortex.results.stored.columns import REAL

_METRICS = (
    *("em", "f1", "judged_correct", "first_faithfulness", "faithfulness"),
    *("recall_at_5", "context_recall", "context_size", "searches"),
)
_MOST_DRAWN = 6
_TITLES = {"cumulative": "Cumulative ablation", "leave_one_out": "Leave-one-out ablation", "named": "Ablation"}
# These two compare the contexts of two configurations, so they are not stored in a row of `queries`.
_DRIFT_REJECTED = Column(
    "drift_rejected",
    REAL,
    "Drifted passages are the non-gold passages of the baseline row's context, and are rejected where a row's context "
    "lacks them.",
    title="Drifted passages rejected",
    scale=PERCENT,
)
_NON_GOLD_CUT = Column(
    "non_gold_cut",
    REAL,
    "The cut in non-gold context is 1 less the ratio of the row's non-gold passages to the baseline's.",
    title="Cut in non-gold context",
    scale=PERCENT,
)
DRIFT_METRICS = {metric.name: metric for metric in (_DRIFT_REJECTED, _NON_GOLD_CUT)}
_CUMULATIVE_CAPTION = (
    f"Each row adds a stage to the one above. {_DRIFT_REJECTED.meaning} {_NON_GOLD_CUT.meaning} "
    "Both are micro-averaged, and abstaining raises both."
)


class Ablation(NamedTuple):
    kind: str
    # What its files and its title call the system.
    label: str
    family: str
    # In order, each with the first step (`baseline`) or the whole system (`full`) as its baseline.
    steps: pd.DataFrame

    @property
    def name(self) -> str:
        return f"ablation_{self.kind}_{self.label}"

    @property
    def title(self) -> str:
        return f"{_TITLES[self.kind]} of {self.family}"


def find_ablations(analysis: RunAnalysis) -> Iterator[Ablation]:
    for kind, configs in analysis.configs.groupby("ablation", sort=False):
        for family, steps in analysis.families(configs):
            system, shown = steps[["system", "system_shown"]].iloc[0]
            reference = steps["ablation_step"].eq("baseline" if kind == "cumulative" else "full").idxmax()
            yield Ablation(kind, system + family.removeprefix(shown), family, steps.assign(baseline_id=reference))


def tables(analysis: RunAnalysis) -> Iterator[Table]:
    for ablation in find_ablations(analysis):
        steps = ablation.steps
        columns = analysis.score_columns([*_METRICS, *analysis.options.metrics, *analysis.run.user_metrics], steps)
        columns |= analysis.difference_columns([*analysis.lead_metrics, *analysis.drawn_metrics], steps)
        caption = f"Tests are against the {steps.loc[steps['baseline_id'].iloc[0], 'ablation_step']} row."
        if ablation.kind == "cumulative":
            drift = drift_scores(analysis, steps, analysis.strata)
            columns |= {DRIFT_METRICS[name].heading: cells for name, cells in drift.items()}
            caption = f"{_CUMULATIVE_CAPTION} {caption}"
        labels = steps["ablation_step"].to_frame("Variant" if ablation.kind == "named" else "Stages")
        yield from analysis.tables(ablation.name, ablation.title, caption, labels, columns)


def charts(analysis: RunAnalysis) -> Iterator[Chart]:
    for ablation in list(find_ablations(analysis))[:_MOST_DRAWN]:
        steps = ablation.steps
        reference = "the system with no stage" if ablation.kind == "cumulative" else "the whole system"
        caption = f"Each row is compared with {reference}. {DIFFERENCES_CAPTION}"
        for name in analysis.drawn_metrics:
            dots = as_dots(analysis.differences(name, steps), steps["ablation_step"], steps["system"])
            title = f"{ablation.title}: {analysis.metric(name).summary_title}"
            yield from dot_chart(f"{ablation.name}_{name}", title, caption, dots)


def drift_scores(analysis: RunAnalysis, steps: pd.DataFrame, strata: Sequence[Stratum]) -> dict[str, Cells]:
    """Each of `DRIFT_METRICS`, for the steps after the baseline."""
    baseline, later_steps = steps["baseline_id"].iloc[0], steps.index[steps.index != steps["baseline_id"]]
    drifted = _non_gold_context(analysis, baseline)
    shape = (len(analysis.grid.questions), len(later_steps))
    before, rejected, after = (np.full(shape, np.nan) for _ in range(3))
    for column, config_id in enumerate(later_steps):
        for row, kept in _non_gold_context(analysis, config_id).items():
            if row in drifted:
                before[row, column], after[row, column] = len(drifted[row]), len(kept)
                rejected[row, column] = len(drifted[row] - kept)
    return {
        metric.name: as_cells(metric, means(passages, strata, before, limits), later_steps)
        for metric, passages, limits in ((_DRIFT_REJECTED, rejected, (0, 1)), (_NON_GOLD_CUT, before - after, None))
    }


def _non_gold_context(analysis: RunAnalysis, config_id: str) -> dict[int, set[tuple[int, str]]]:
    """By grid row, for questions with gold and a context: its non-gold passages, each with the number of its seed."""
    non_gold: dict[int, set[tuple[int, str]]] = {}
    for seed, stored_id in enumerate(analysis.seeds_of(config_id)):
        for row, passage_ids, judgments_met, _ in analysis.labelled_passages("context_ids", stored_id):
            pairs = zip(passage_ids, judgments_met, strict=True)
            non_gold.setdefault(row, set()).update((seed, passage_id) for passage_id, met in pairs if not met)
    return non_gold
