"""The user's own system less each of the others."""

from collections.abc import Iterator

import pandas as pd

from sigmavortex.results.report.analysis import Cells, RunAnalysis, row_labels
from sigmavortex.results.report.chart import DIFFERENCES_CAPTION, Chart, as_dots
from sigmavortex.results.report.render.dot_charts import dot_chart
from sigmavortex.results.report.sections.paired import paired_metrics
from sigmavortex.results.report.table import Table


def tables(analysis: RunAnalysis) -> Iterator[Table]:
    if analysis.lineup.ours:
        columns = {
            analysis.metric(name).difference_heading: _margins(analysis, name) for name in paired_metrics(analysis)
        }
        caption = "The differences are on the questions where both have a value. Shares are in percentage points."
        yield from analysis.tables("ours", _title(analysis), caption, row_labels(_others(analysis), "Less"), columns)


def charts(analysis: RunAnalysis) -> Iterator[Chart]:
    if analysis.lineup.ours:
        others = _others(analysis)
        for name in analysis.options.metrics or analysis.lead_metrics:
            dots = as_dots(_margins(analysis, name), "less " + others["short"], others["system"])
            title = f"{_title(analysis)}: {analysis.metric(name).summary_title}"
            yield from dot_chart(f"ours_{name}", title, DIFFERENCES_CAPTION, dots)


def _title(analysis: RunAnalysis) -> str:
    return f"{analysis.systems['short'][analysis.lineup.ours]} less each other system"


def _others(analysis: RunAnalysis) -> pd.DataFrame:
    return analysis.systems.drop(analysis.lineup.ours)


def _margins(analysis: RunAnalysis, name: str) -> Cells:
    others = _others(analysis).index
    return analysis.paired(name, [str(analysis.lineup.ours)] * len(others), others, others)
