"""What a report holds, in order."""

from collections.abc import Callable, Iterable
from itertools import chain

from sigmavortex.results.report.analysis import Analysis
from sigmavortex.results.report.chart import Chart
from sigmavortex.results.report.sections import (
    ablations,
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
SECTIONS: dict[str, list[Callable[[Analysis], Iterable[Table | Chart]]]] = {
    "Overview": [main_table.tables, ours.tables, ours.charts],
    "Systems": [headline.tables, systems.charts, systems.topic_tables, systems.per_dataset_tables],
    "Ablations": [ablations.tables, ablations.charts],
    "Sweeps": [sweeps.charts, sweeps.tables],
    "Quality against cost": [costs.charts],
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
    "Published figures": [published.tables],
}


def contents(analysis: Analysis) -> dict[str, list[Table | Chart]]:
    """The tables and figures by section, less the empty ones. Figures are drawn only when they are rendered."""
    if not analysis.strata:
        return {}
    sections = {
        heading: [item for make in makers for item in make(analysis) if item] for heading, makers in SECTIONS.items()
    }
    for item in chain.from_iterable(sections.values()):
        item.dataset_names = analysis.dataset_names
    return {heading: items for heading, items in sections.items() if items}
