"""What a report holds, in order."""

from collections.abc import Callable, Iterable, Iterator

from sigmavortex.results.joined_runs import JoinedRuns
from sigmavortex.results.report.analysis import RunAnalysis
from sigmavortex.results.report.chart import Chart
from sigmavortex.results.report.sections import (
    ablations,
    comparison,
    confidence,
    context_size,
    costs,
    funnel,
    headline,
    main_table,
    noise_floor,
    ours,
    paired,
    precision_recall,
    published,
    question_kinds,
    refusing,
    sweeps,
    systems,
)
from sigmavortex.results.report.table import Table

# By heading: the functions that make the section. Each yields only what the run's data supports.
SECTIONS: dict[str, list[Callable[[RunAnalysis], Iterable[Table | Chart]]]] = {
    "Overview": [main_table.tables, ours.tables, ours.charts],
    "Published figures": [published.tables],
    "Systems": [headline.tables, systems.charts, systems.topic_tables, systems.per_dataset_tables],
    "Ablations": [ablations.tables, ablations.charts],
    "Sweeps": [sweeps.charts, sweeps.tables],
    "Quality against cost": [costs.tables, costs.charts],
    "Choosing the context": [precision_recall.charts, context_size.charts, funnel.charts, noise_floor.charts],
    "Refusing": [
        refusing.abstention_tables,
        refusing.false_alarm_tables,
        refusing.suppression_charts,
        refusing.false_alarm_charts,
    ],
    "Confidence": [confidence.tables, confidence.charts],
    "Paired differences": [paired.tables],
    "Kinds of question": [question_kinds.tables],
}


def contents(analysis: RunAnalysis) -> Iterator[tuple[str, Table | Chart]]:
    """The tables and figures that are not empty, with their headings. Figures are drawn only when they are rendered."""
    sections = {"Runs compared": [comparison.compare]} if isinstance(analysis.run, JoinedRuns) else SECTIONS
    for heading, makers in sections.items() if analysis.strata else ():
        for item in filter(None, (item for make in makers for item in make(analysis))):
            item.dataset_names, item.warnings = analysis.dataset_names, analysis.warnings
            yield heading, item
