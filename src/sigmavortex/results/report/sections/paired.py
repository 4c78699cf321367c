"""Every configuration less its baseline."""

from collections.abc import Iterator

from sigmavortex.results.report.analysis import Analysis, row_labels
from sigmavortex.results.report.table import Table

PAIRED_METRICS = ("em", "f1", "faithfulness", "recall_at_5", "context_recall", "context_precision")


def tables(analysis: Analysis) -> Iterator[Table]:
    configs = analysis.configs[analysis.configs["baseline_id"].isin(analysis.configs.index)]
    labels = row_labels(configs).assign(Baseline=configs["baseline_id"].map(analysis.configs["shown"]))
    columns = analysis.difference_columns(PAIRED_METRICS, configs)
    caption = "Each row less its baseline, on the questions where both have a value; shares in percentage points."
    yield from analysis.tables("paired", "Paired differences", caption, labels, columns)
