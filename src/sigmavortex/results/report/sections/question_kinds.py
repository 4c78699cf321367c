"""Scores by the type of question, and by its number of hops."""

from collections.abc import Iterator

from sigmavortex.results.report.analysis import RunAnalysis, cells_of, row_labels
from sigmavortex.results.report.table import Table
from sigmavortex.results.stored.configurations import setting_text

# More distinct values than this are taken for free text, which makes no breakdown.
_MOST_KINDS = 12


def tables(analysis: RunAnalysis) -> Iterator[Table]:
    yield from _breakdowns(analysis, "question_type", "by_type", "question type")
    yield from _breakdowns(analysis, "hops", "by_hops", "hops", unit=" hops")


def _breakdowns(analysis: RunAnalysis, column: str, name: str, title: str, unit: str = "") -> Iterator[Table]:
    configs = analysis.systems
    for stratum in analysis.strata:
        kinds = analysis.grid.questions[column].iloc[stratum.rows]
        if not 1 < kinds.nunique() <= _MOST_KINDS:
            continue
        questions_by_kind = {
            setting_text(kind) + unit: stratum.only((kinds == kind).to_numpy())
            for kind in sorted(kinds.dropna().unique())
        }
        for metric in analysis.lead_metrics:
            yield Table(
                f"{name}_{metric}_{stratum.name}",
                f"{analysis.metric(metric).heading} by {title}, {analysis.dataset_names[stratum.name]}",
                analysis.baseline_note(configs),
                row_labels(configs).to_dict("list"),
                {
                    kind: cells_of(analysis.scores(metric, configs, [questions]), stratum.name, configs.index)
                    for kind, questions in questions_by_kind.items()
                },
                detail=metric != analysis.lead_metrics[0],
            )
