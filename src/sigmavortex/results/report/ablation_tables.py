"""Cumulative and leave-one-out ablations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sigmavortex.results.metrics import metric
from sigmavortex.results.report.analysis import Analysis, Cells, cells
from sigmavortex.results.report.score_tables import difference_heading
from sigmavortex.results.report.table import Table
from sigmavortex.results.statistics import Stratum, means

DRIFT_METRICS = ("drift_rejected", "non_gold_cut")
DRIFT_DEFINITION = (
    "Drifted passages are the non-gold passages of the baseline row's context, and are rejected where a row's context "
    "lacks them. The cut in non-gold context is 1 less the ratio of the row's non-gold passages to the baseline's. "
    "Both are micro-averaged, and abstaining raises both."
)


class Ablation(NamedTuple):
    kind: str
    family: str
    # In order, each with the first step (`baseline`) or the whole system (`full`) as its baseline.
    steps: pd.DataFrame

    @property
    def name(self) -> str:
        return f"ablation_{self.kind}_{self.family}"

    @property
    def title(self) -> str:
        return f"{'Cumulative' if self.kind == 'cumulative' else 'Leave-one-out'} ablation of {self.family}"


def find_ablations(analysis: Analysis) -> Iterator[Ablation]:
    for kind, configs in analysis.configs.groupby("ablation", sort=False):
        for family, steps in analysis.families(configs):
            reference = steps["ablation_step"].isin(["baseline", "full"]).idxmax()
            yield Ablation(kind, family, steps.assign(baseline_id=reference))


def ablations(analysis: Analysis) -> Iterator[Table]:
    for ablation in find_ablations(analysis):
        steps = ablation.steps
        names = ["em", "f1", "first_faithfulness", "faithfulness", "recall_at_5", "context_recall", "context_size"]
        columns = analysis.score_columns([*names, *analysis.own_metrics], steps)
        caption = f"Tests are against the {steps.loc[steps['baseline_id'].iloc[0], 'ablation_step']} row."
        if ablation.kind == "cumulative":
            columns |= {metric(name).heading: found for name, found in drift(analysis, steps, analysis.strata).items()}
            caption = f"Each row adds a stage to the one above. {DRIFT_DEFINITION} {caption}"
        else:
            columns |= {difference_heading(name): analysis.differences(name, steps) for name in analysis.leads}
        labels = steps["ablation_step"].to_frame("Stages")
        yield from analysis.tables(ablation.name, ablation.title, caption, labels, columns)


def drift(analysis: Analysis, steps: pd.DataFrame, strata: Sequence[Stratum]) -> dict[str, Cells]:
    """The share of drifted passages rejected and the cut in non-gold context, for each step after the baseline."""
    baseline, later = steps["baseline_id"].iloc[0], steps.index[steps.index != steps["baseline_id"]]
    drifted = _non_gold(analysis, baseline)
    shape = (len(analysis.grid.questions), len(later))
    before, rejected, after = (np.full(shape, np.nan) for _ in range(3))
    for column, config_id in enumerate(later):
        for row, kept in _non_gold(analysis, config_id).items():
            if row in drifted:
                before[row, column], after[row, column] = len(drifted[row]), len(kept)
                rejected[row, column] = len(drifted[row] - kept)
    return {
        name: cells(metric(name), means(values, strata, over=before), later)
        for name, values in zip(DRIFT_METRICS, (rejected, before - after), strict=True)
    }


def _non_gold(analysis: Analysis, config_id: str) -> dict[int, set[str]]:
    """The context's non-gold passages, by grid row, for the questions that have gold labels and did not fail."""
    return {
        row: {passage for passage, key in zip(ids, keys, strict=True) if key not in gold}
        for row, ids, keys, gold in analysis.judged("context_ids", config_id)
    }
