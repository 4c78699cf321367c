"""Several runs side by side, paired only on the questions that they share of the same data."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from sigmavortex.results.columns import declared_metrics
from sigmavortex.results.report.analysis import Analysis, cells_of, paired_cells, untested
from sigmavortex.results.report.chart import Chart, Dot
from sigmavortex.results.report.render.dot_charts import dot_chart
from sigmavortex.results.report.table import Cell, Table
from sigmavortex.results.statistics import Stratum

_METRICS = ("em", "f1", "recall_at_5", "context_recall")


class _RunOnDataset(NamedTuple):
    title: str
    analysis: Analysis
    stratum: Stratum

    @property
    def query_ids(self) -> pd.Index:
        return pd.Index(self.analysis.grid.questions["query_id"][self.stratum.rows])


def compare(runs: dict[str, Analysis]) -> Iterator[Table | Chart]:
    """`runs` are by title, and the first is the reference."""
    by_data: dict[tuple[str, str], list[_RunOnDataset]] = defaultdict(list)
    for title, analysis in runs.items():
        for stratum in analysis.strata:
            fingerprint = analysis.run.record.datasets[stratum.name].fingerprint
            by_data[stratum.name, fingerprint].append(_RunOnDataset(title, analysis, stratum))
    names = [name for name, _ in by_data]
    dots_by_metric: dict[str, list[Dot]] = defaultdict(list)
    for (name, fingerprint), runs_on_data in by_data.items():
        dataset = name
        caption = "Δ is the paired difference from the row named, on the questions that both runs have."
        if names.count(name) > 1:
            dataset += f" ({fingerprint[:6]})"
            caption += f" Other runs used other data under the name {name}, and are not paired with these."
        yield _table(dataset, caption, runs_on_data)
        for title, analysis, stratum in runs_on_data:
            configs = analysis.featured
            for metric in analysis.lead_metrics:
                dots_by_metric[metric] += [
                    Dot(dataset, f"{title}: {configs.loc[config_id, 'shown']}", configs.loc[config_id, "system"], cell)
                    for (_, config_id), cell in analysis.scores(metric, configs, [stratum]).items()
                ]
    for metric, dots in dots_by_metric.items():
        title = f"{declared_metrics()[metric].summary_title} across runs"
        caption = "Each run on its own questions, with 95% bootstrap intervals."
        yield from dot_chart(f"comparison_{metric}", title, caption, dots)


def _table(dataset: str, caption: str, runs: list[_RunOnDataset]) -> Table:
    first, reference = runs[0], runs[0].analysis
    reference_id_by_label = pd.Series(reference.configs.index, reference.configs["label"])
    shared_labels = {label for run in runs[1:] for label in run.analysis.configs["label"]}
    shared_labels &= set(reference.configs["label"])
    labels: dict[str, list[str]] = defaultdict(list)
    columns: dict[str, list[Cell | None]] = defaultdict(list)
    for run in runs:
        analysis, configs = run.analysis, run.analysis.configs
        configs = configs[configs.index.isin(analysis.featured.index) | configs["label"].isin(shared_labels)]
        # The first run's configuration of the same label or, failing that, its first system.
        partners = configs["label"].map(reference_id_by_label).fillna(reference.featured.index[0])
        places_in_first = first.query_ids.get_indexer(run.query_ids)
        is_paired = (places_in_first >= 0) & (run is not first)
        paired, reference_rows = run.stratum.only(is_paired), first.stratum.rows[places_in_first[is_paired]]
        labels["Run"] += [run.title] * len(configs)
        labels["System"] += configs["shown"].tolist()
        labels["Δ from"] += [
            f"{first.title}: {reference.configs.loc[partner, 'shown']}" if is_paired.any() else "–"
            for partner in partners
        ]
        for metric in map(analysis.metric, _METRICS):
            scores = analysis.scores(metric.name, untested(configs), [run.stratum])
            differences = np.full((len(analysis.grid.questions), len(configs)), np.nan)
            differences[paired.rows] = (
                analysis.values(metric.name, configs.index)[paired.rows]
                - reference.values(metric.name, partners)[reference_rows]
            )
            difference_cells = paired_cells(metric, differences, [paired], configs.index)
            columns[metric.heading] += cells_of(scores, run.stratum.name, configs.index)
            columns[metric.difference_heading] += cells_of(difference_cells, run.stratum.name, configs.index)
    return Table(f"comparison_{dataset}", f"Runs compared, {dataset}", caption, labels, columns, n_by_row=True)
