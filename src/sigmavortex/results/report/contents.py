"""What a report holds, in order. Each maker yields only what the run's data supports."""

from collections.abc import Callable, Iterable

from sigmavortex.results.report import (
    ablation_tables,
    abstention_tables,
    gate_charts,
    retrieval_charts,
    score_charts,
    score_tables,
)
from sigmavortex.results.report.analysis import Analysis
from sigmavortex.results.report.charts import Chart
from sigmavortex.results.report.published import published
from sigmavortex.results.report.table import Table

SECTIONS: dict[str, list[Callable[[Analysis], Iterable[Table | Chart]]]] = {
    "Systems": [score_tables.headline, score_charts.scores, score_tables.systems, score_tables.per_dataset],
    "Ablations": [ablation_tables.ablations, score_charts.ablations],
    "Sweeps": [score_charts.sweeps, score_tables.sweeps],
    "Choosing the context": [
        retrieval_charts.precision_recall,
        retrieval_charts.context_size,
        score_charts.funnel,
        gate_charts.noise_floor,
    ],
    "Refusing": [abstention_tables.abstention, gate_charts.suppression, gate_charts.false_alarms],
    "Confidence": [abstention_tables.confidence, gate_charts.risk_coverage],
    "Paired differences": [score_tables.paired],
    "Kinds of question": [score_tables.breakdowns],
    "Published figures": [published],
}


def contents(analysis: Analysis) -> dict[str, list[Table | Chart]]:
    """The tables and figures by section. Figures are drawn only when they are rendered."""
    if not analysis.strata:
        return {}
    made = {
        heading: [item for make in makers for item in make(analysis) if item] for heading, makers in SECTIONS.items()
    }
    return {heading: items for heading, items in made.items() if items}
