"""What a question costs, and quality against that cost."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from sigmavortex.results.measurements import column_means
from sigmavortex.results.report.analysis import RunAnalysis, row_labels
from sigmavortex.results.report.chart import Axis, Chart
from sigmavortex.results.report.render.line_charts import line_chart
from sigmavortex.results.report.series import (
    parameter_words,
    sweep_series,
    swept_parameters,
    system_points,
    traced_lines,
)
from sigmavortex.results.report.table import Table

# Costs that differ by more than this factor get a logarithmic axis.
_WIDEST_LINEAR_RANGE = 100


class _Cost(NamedTuple):
    name: str
    title: str
    # The cost is their sum.
    columns: tuple[str, ...]
    words: str
    note: str


_TOKENS = _Cost(
    "tokens",
    "the reader's tokens",
    ("total_prompt_tokens", "total_answer_tokens"),
    "Reader tokens per question",
    "Tokens are those of the prompts and replies of all the calls that a question needed, cached or not.",
)
_CALLS = _Cost("calls", "the reader's calls", ("reader_calls",), "Reader calls per question", "Cached calls count too.")
_SEARCHES = _Cost("searches", "searches", ("searches",), "Searches per question", "")
_PRICE = _Cost("usd", "cost", ("cost_usd",), "US dollars per question", "Calls cost the job's prices, cached or not.")
_KEPT_TOKENS = _Cost(
    "tokens",
    "the reader's tokens",
    ("prompt_tokens", "answer_tokens"),
    "Tokens of one call per answered question",
    "This run stored the tokens of only the call whose answer was kept, so a system that makes several costs more.",
)


def tables(analysis: RunAnalysis) -> Iterator[Table]:
    systems = analysis.systems
    if analysis.has("reader_calls"):
        spent = [column for cost in (_SEARCHES, _CALLS, _TOKENS, _PRICE) for column in cost.columns]
        columns = analysis.score_columns([*analysis.lead_metrics[:1], *spent, "latency_ms"], systems)
        caption = f"What one question needs, whether its calls were cached or not. {analysis.baseline_note(systems)}"
        yield from analysis.tables("costs", "Costs", caption.strip(), row_labels(systems), columns)


def charts(analysis: RunAnalysis) -> Iterator[Chart]:
    costs = [_TOKENS, _CALLS, _SEARCHES, _PRICE] if analysis.has("reader_calls") else [_KEPT_TOKENS]
    qualities = [name for name in analysis.options.metrics if analysis.metric(name).higher_is_better is not False]
    qualities = qualities or [name for name in ("em", "judged_correct") if analysis.has(name)]
    for cost in costs:
        if analysis.has(cost.columns[0]):
            for parameter in (None, *swept_parameters(analysis)):
                for quality in qualities:
                    yield from _chart(analysis, cost, quality, parameter)


def _chart(analysis: RunAnalysis, cost: _Cost, quality: str, parameter: str | None) -> Iterator[Chart]:
    """Without a parameter, every system is a point."""
    metric, measure = analysis.metric(quality), partial(_cost_and_quality, analysis, cost, quality)
    name, title = f"cost_{cost.name}_{quality}", f"{metric.summary_title} against {cost.title}"
    lines, caption = [], f"Each point is a configuration's mean over questions. {cost.note}".strip()
    if parameter:
        all_series, left_out_note = sweep_series(analysis, parameter)
        lines = [line for series in all_series for line in traced_lines(series, parameter, measure)]
        # Where the parameter does not change the cost, the sweep's own figure says it all.
        if not any(len(np.unique(line.x[np.isfinite(line.x)])) > 1 for line in lines):
            return
        name, caption = f"cost_{cost.name}_{parameter}_{quality}", caption + left_out_note
        title += f", traced by the {parameter_words(parameter)}"
    lines += system_points(analysis, lines, measure)
    spent = pd.Series([x for line in lines if line.dataset == analysis.overall for x in line.x]).dropna()
    if spent.nunique() > 1:
        is_wide = spent.max() > _WIDEST_LINEAR_RANGE * spent.min() and not any(0 in line.x for line in lines)
        x = Axis(cost.words, (None if is_wide else 0, None), log=is_wide)
        yield from line_chart(name, title, caption, lines, x, Axis(metric.heading))


def _cost_and_quality(
    analysis: RunAnalysis, cost: _Cost, quality: str, configs: pd.DataFrame
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    by_question = np.sum([analysis.values(name, configs.index) for name in cost.columns], axis=0)
    spent = {stratum.name: column_means(by_question[stratum.rows]) for stratum in analysis.strata}
    spent[analysis.overall] = np.mean(list(spent.values()), axis=0)
    scores = analysis.measured(quality, configs.index).estimates(analysis.strata)
    return {dataset: (x, scores[dataset].value * analysis.metric(quality).scale) for dataset, x in spent.items()}
