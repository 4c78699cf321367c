"""Several runs side by side, paired only on the questions that they share of the same data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sigmavortex.results.columns import declared_metrics
from sigmavortex.results.report.analysis import Analysis, cells_of, paired_cells, untested
from sigmavortex.results.report.chart import Chart, Dot
from sigmavortex.results.report.render.dot_charts import dot_chart
from sigmavortex.results.report.table import Cell, Table
from sigmavortex.results.run_record import DatasetRecord
from sigmavortex.results.statistics import Stratum

_METRICS = ("em", "f1", "judged_correct", "recall_at_5", "context_recall")
_QUESTION_COLUMNS = ["query_id", "question", "gold_answers", "gold_ids"]


@dataclass
class _RunOnDataset:
    title: str
    analysis: Analysis
    stratum: Stratum

    @property
    def record(self) -> DatasetRecord:
        return self.analysis.run.record.datasets[self.stratum.name]

    @cached_property
    def questions(self) -> pd.Index:
        """A key for each of the stratum's rows. Two are equal only if the id, the text and the gold all are."""
        keys: dict[str, str] = {}
        for batch in self.analysis.run.batches(
            "queries", _QUESTION_COLUMNS, dataset=self.stratum.name, variant="original"
        ):
            first_rows = batch.take(np.unique(pd.factorize(batch["query_id"].to_pandas())[0], return_index=True)[1])
            keys = {row["query_id"]: repr(row) for row in first_rows.to_pylist()} | keys
        return pd.Index(self.analysis.grid.questions["query_id"][self.stratum.rows].map(keys))

    def has_data_of(self, other: "_RunOnDataset") -> bool:
        """Whether the two differ at most in which questions they drew."""
        ours, theirs = self.record, other.record
        if self.stratum.name != other.stratum.name:
            return False
        if ours.fingerprint == theirs.fingerprint:
            return True
        if (ours.scorer, ours.gold_match) != (theirs.scorer, theirs.gold_match):
            return False
        if ours.corpus_fingerprint and theirs.corpus_fingerprint:
            return ours.corpus_fingerprint == theirs.corpus_fingerprint
        # Release 0.1.0 stored no fingerprint of the corpus.
        return bool(ours.passages) and (ours.passages, self._corpus_keys) == (theirs.passages, other._corpus_keys)

    @property
    def _corpus_keys(self) -> list[tuple[bool, bool]]:
        """What the job says of the corpus that its size does not show."""
        entries = self.analysis.run.record.job.get("datasets", [])
        return [
            (entry.get("corpus") == "per_question", entry.get("titles", True))
            for entry in entries
            if entry["name"] == self.stratum.name
        ]


def compare(runs: dict[str, Analysis]) -> Iterator[Table | Chart]:
    """`runs` are by title, and the first is the reference."""
    groups: list[list[_RunOnDataset]] = []
    for title, analysis in runs.items():
        for run in (_RunOnDataset(title, analysis, stratum) for stratum in analysis.strata):
            if group := next((group for group in groups if run.has_data_of(group[0])), None):
                group.append(run)
            else:
                groups.append([run])
    names = [group[0].stratum.name for group in groups]
    dots_by_metric: dict[str, list[Dot]] = defaultdict(list)
    for name, group in zip(names, groups, strict=True):
        suffix, caption = "", "Δ is the paired difference from the row named, on the questions that both runs have."
        if names.count(name) > 1:
            suffix = f" ({group[0].record.fingerprint[:6]})"
            caption += f" Other runs used other data under the name {name}, and are not paired with these."
        dataset = group[0].analysis.dataset_names[name] + suffix
        yield Table(f"comparison_{name}{suffix}", f"Runs compared, {dataset}", caption, *_rows(group), n_by_row=True)
        for run in group:
            configs = run.analysis.systems
            for metric in run.analysis.lead_metrics:
                dots_by_metric[metric] += [
                    Dot(dataset, f"{run.title}: {configs['shown'][config_id]}", configs["system"][config_id], cell)
                    for (_, config_id), cell in run.analysis.scores(metric, configs, [run.stratum]).items()
                ]
    for metric, dots in dots_by_metric.items():
        title = f"{declared_metrics()[metric].summary_title} across runs"
        caption = "Each run on its own questions, with 95% bootstrap intervals."
        yield from dot_chart(f"comparison_{metric}", title, caption, dots)


def _rows(runs: list[_RunOnDataset]) -> tuple[dict[str, list[str]], dict[str, list[Cell | None]]]:
    """The labels and the columns of one data set's table."""
    first, reference = runs[0], runs[0].analysis
    reference_rows = pd.concat([reference.systems, reference.configs]).drop_duplicates("label")
    reference_id_by_label = pd.Series(reference_rows.index, reference_rows["label"])
    shared_labels = {label for run in runs[1:] for label in run.analysis.configs["label"]}
    shared_labels &= set(reference.configs["label"])
    metrics = [name for name in reference.options.metrics if all(name in run.analysis.run.metrics for run in runs)]
    labels: dict[str, list[str]] = defaultdict(list)
    columns: dict[str, list[Cell | None]] = defaultdict(list)
    for run in runs:
        analysis, configs = run.analysis, run.analysis.lineup.all
        configs = configs[configs.index.isin(analysis.systems.index) | configs["label"].isin(shared_labels)]
        # The first run's configuration of the same label or, failing that, the baseline given or its first system.
        fallback = reference.lineup.baseline if reference.options.baseline else reference.systems.index[0]
        partners = configs["label"].map(reference_id_by_label).fillna(fallback)
        places_in_first = first.questions.get_indexer(run.questions)
        is_paired = (places_in_first >= 0) & (run is not first)
        paired, rows_in_first = run.stratum.only(is_paired), first.stratum.rows[places_in_first[is_paired]]
        labels["Run"] += [run.title] * len(configs)
        labels["System"] += configs["shown"].tolist()
        labels["Δ from"] += [
            f"{first.title}: {reference.lineup.all['shown'][partner]}" if is_paired.any() else "–"
            for partner in partners
        ]
        for metric in map(analysis.metric, dict.fromkeys([*_METRICS, *metrics])):
            scores = analysis.scores(metric.name, untested(configs), [run.stratum])
            differences = np.full((len(analysis.grid.questions), len(configs)), np.nan)
            differences[paired.rows] = (
                analysis.values(metric.name, configs.index)[paired.rows]
                - reference.values(metric.name, partners)[rows_in_first]
            )
            difference_cells = paired_cells(metric, differences, [paired], configs.index)
            columns[metric.heading] += cells_of(scores, run.stratum.name, configs.index)
            columns[metric.difference_heading] += cells_of(difference_cells, run.stratum.name, configs.index)
    return labels, columns
