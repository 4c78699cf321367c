"""Every configuration less its baseline."""

from collections.abc import Iterator

from sigmavortex.results.report.analysis import RunAnalysis, row_labels
from sigmavortex.results.report.table import Table

PAIRED_METRICS = (
    "em",
    "f1",
    "accuracy",
    "judged_correct",
    "faithfulness",
    "recall_at_5",
    "context_recall",
    "context_precision",
)


def paired_metrics(analysis: RunAnalysis) -> list[str]:
    return list(dict.fromkeys([*PAIRED_METRICS, *analysis.options.metrics]))


def tables(analysis: RunAnalysis) -> Iterator[Table]:
    configs = analysis.configs[analysis.configs["baseline_id"].isin(analysis.lineup.all.index)]
    labels = row_labels(configs).assign(Baseline=configs["baseline_id"].map(analysis.lineup.all["shown"]))
    columns = analysis.difference_columns(paired_metrics(analysis), configs)
    caption = "Each row less its baseline, on the questions where both have a value; shares in percentage points."
    yield from analysis.tables("paired", "Paired differences", caption, labels, columns)
