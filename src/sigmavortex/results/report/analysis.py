"""One run, ready to be asked for estimates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from sigmavortex.errors import InputError
from sigmavortex.results.column_type import PERCENT, Column
from sigmavortex.results.columns import REAL
from sigmavortex.results.configurations import setting_text
from sigmavortex.results.curves import Exceedance
from sigmavortex.results.grid import QUESTION_KEY, Grid
from sigmavortex.results.judgments import GOLD_COLUMNS, judgments_met, judgments_of
from sigmavortex.results.profiles import profile_traits
from sigmavortex.results.report.lineup import Lineup
from sigmavortex.results.report.options import ReportOptions
from sigmavortex.results.report.table import Cell, Table
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.results.statistics import ALL_DATASETS, POOLED, Estimate, Stratum, means, medians, paired_p_values

# By data set and configuration.
Cells = dict[tuple[str, str], Cell]
ConfigIds: TypeAlias = Sequence[str] | pd.Index | pd.Series

PASSED = Column("passed", REAL, "The system did not refuse the question.", title="Passed", scale=PERCENT)
_AREA = Column("area", REAL, "This is the area under a curve.", title="Area", digits=3)
OVERALL_AREA_NOTE = "The area for all data sets is the mean of their own areas, weighted by questions."
# How many values of metrics stay in memory.
_CELLS_HELD = 40_000_000


class LabelledPassages(NamedTuple):
    """A list of passages for one question, with that question's gold."""

    grid_row: int
    passage_ids: list[str]
    # For each passage, the places of the judgments that it meets.
    judgments_met: list[set[int]]
    judgment_count: int


class Analysis:
    """Its frames of configurations are those of `Lineup`. The options are as `ReportOptions.for_runs` gives them."""

    def __init__(self, run: RunFolder, options: ReportOptions | None = None) -> None:
        self.run, self.options = run, options or ReportOptions()
        self.lineup = Lineup(run, self.options)
        self.grid = Grid(run, self.options.datasets)
        self.seeds_of = self.lineup.configurations.seeds_of
        self.configs, self.systems = self.lineup.all.loc[run.configs.index], self.lineup.systems
        # The same systems with only their first seed, for what cannot be averaged over seeds.
        first_seeds = list(dict.fromkeys(self.seeds_of(config_id)[0] for config_id in self.systems.index))
        self.featured = self.configs.loc[first_seeds].assign(baseline_id=None)
        self.featured.update(self.systems[["shown"]])
        self.profiles = {key: profile_traits({"profile": name}) for key, name in self.setting("profile").items()}
        self.strata = self.grid.strata()
        self.datasets = [stratum.name for stratum in self.strata]
        # The name under which the estimates for the whole run stand.
        self.overall = POOLED if len(self.datasets) > 1 else "".join(self.datasets)
        names = {POOLED: ALL_DATASETS, **self.options.names}
        self.dataset_names = {name: names.get(name, name) for name in (POOLED, *self.grid.datasets)}
        self._most_matrices = max(2, _CELLS_HELD // max(1, len(self.grid.questions) * len(self.configs)))
        self._matrices = self.grid.load(self.grid.metrics) if self._most_matrices >= len(self.grid.metrics) else {}
        if empty := [name for name in self.options.metrics if not self.has(name)]:
            raise InputError(f"{run.location} has no value of `{empty[0]}`.")

    def metric(self, name: str) -> Column:
        return PASSED if name == PASSED.name else self.run.metrics[name]

    def values(self, name: str, config_ids: ConfigIds) -> np.ndarray:
        """A metric as [questions, these configurations]. A null configuration's column is all NaN."""
        if name == PASSED.name:
            return np.where(self.values("failed", config_ids) == 1, np.nan, 1 - self.values("abstained", config_ids))
        if name not in self._matrices:
            if len(self._matrices) >= self._most_matrices:
                del self._matrices[next(iter(self._matrices))]
            self._matrices |= self.grid.load([self.metric(name).name])
        columns = self.configs.index.get_indexer(config_ids)
        values = np.where(columns >= 0, self._matrices[name][:, columns], np.nan)
        for column, seeds in enumerate(map(self.seeds_of, config_ids)):
            if len(seeds) > 1:
                values[:, column] = column_means(self.values(name, seeds).T)
        return values

    def has(self, name: str) -> bool:
        return not np.isnan(self.values(name, self.configs.index)).all()

    @cached_property
    def lead_metrics(self) -> list[str]:
        """The answer metric and the retrieval metric that the run is judged by, where it has them."""
        answer = ["em"] if self.has("em") else []
        retrieval = [name for name in ("recall_at_5", "answer_in_context") if self.has(name)]
        return answer + retrieval[:1]

    @cached_property
    def drawn_metrics(self) -> list[str]:
        """Those for sweeps and ablations. These change the context, which the recall of the ranking does not show."""
        leads = ["context_recall" if name == "recall_at_5" else name for name in self.lead_metrics]
        judged = ["judged_correct"] if self.has("judged_correct") else []
        return list(dict.fromkeys([*leads, *judged, *self.options.metrics]))

    def over_seeds(self, configs: pd.DataFrame) -> pd.DataFrame:
        """One row, their mean, takes the place of those that differ only in a seed."""
        return self.lineup.all.loc[configs.index.map(self.lineup.configurations.mean_id).unique()]

    def setting(self, parameter: str) -> pd.Series:
        """Null for every configuration where the run has no such parameter."""
        return self.lineup.all.reindex(columns=[parameter])[parameter]

    def is_ceiling(self, configs: pd.DataFrame) -> pd.Series:
        """Which of them are handed the gold passages, and so compete with no other."""
        return self.setting("retriever").eq("oracle")[configs.index] & ~configs["is_outside"]

    def families(self, configs: pd.DataFrame, along: str | None = None) -> Iterator[tuple[str, pd.DataFrame]]:
        """Named groups that agree in system and in every swept parameter but `along`."""

        def family_name(config: dict[str, Any]) -> str:
            fixed = [f"{name}={setting_text(config.get(name))}" for name in config["swept"] if name != along]
            step = [config["ablation_step"]] if along and pd.notna(config["ablation_step"]) else []
            return " ".join([config["system_shown"], *fixed, *step])

        names = [family_name(config) for config in configs.to_dict("records")]
        yield from configs.groupby(np.array(names, dtype=object), sort=False)

    def scores(self, name: str, configs: pd.DataFrame, strata: Sequence[Stratum] | None = None) -> Cells:
        """The metric's statistic. A mean is tested against that of the configuration in `baseline_id`."""
        strata = self.strata if strata is None else strata
        metric, values = self.metric(name), self.values(name, configs.index)
        if np.isnan(values).all():
            return {}
        if metric.statistic == "median":
            return as_cells(metric, medians(values, strata), configs.index)
        differences = values - self.values(name, configs["baseline_id"])
        differences[:, (configs["baseline_id"] == configs.index).to_numpy(bool)] = np.nan
        return as_cells(metric, means(values, strata), configs.index, _tests(differences, strata))

    def variant_scores(self, name: str, configs: pd.DataFrame, variant: str) -> Cells:
        return self.with_overall(self.scores(name, configs, self.grid.strata(variant)))

    def with_overall(self, cells: Cells) -> Cells:
        """What only one data set has, such as its own unanswerable questions, stands for the whole run too."""
        return {(self.overall, config_id): cell for (_, config_id), cell in cells.items()} | cells

    def differences(self, name: str, configs: pd.DataFrame) -> Cells:
        """Each configuration less its baseline, on the questions where both have a value."""
        configs = configs[configs["baseline_id"] != configs.index]
        differences = self.values(name, configs.index) - self.values(name, configs["baseline_id"])
        return paired_cells(self.metric(name), differences, self.strata, configs.index)

    def areas(self, pseudo_values: np.ndarray, strata: Sequence[Stratum], configs: pd.DataFrame) -> Cells:
        """Areas under a curve, from `curves`' pseudo-values as [questions, these configurations]."""
        cells = self.with_overall(as_cells(_AREA, means(pseudo_values, strata), configs.index))
        return {
            key: replace(cell, ci_low=np.clip(cell.ci_low, 0, 1), ci_high=np.clip(cell.ci_high, 0, 1))
            for key, cell in cells.items()
        }

    def score_columns(self, names: Sequence[str], configs: pd.DataFrame) -> dict[str, Cells]:
        return {self.metric(name).heading: self.scores(name, configs) for name in names}

    def difference_columns(self, names: Sequence[str], configs: pd.DataFrame) -> dict[str, Cells]:
        return {self.metric(name).difference_heading: self.differences(name, configs) for name in names}

    def baseline_note(self, configs: pd.DataFrame) -> str:
        """A sentence that names the baseline of the tests."""
        baseline_ids = configs["baseline_id"][configs["baseline_id"] != configs.index].dropna().unique()
        labels = self.lineup.all["shown"].reindex(baseline_ids).dropna().tolist()
        if not labels:
            return ""
        return f"Tests are against {labels[0] if len(labels) == 1 else 'the baseline of each row'}."

    def tables(
        self, name: str, title: str, caption: str, labels: pd.DataFrame, columns: dict[str, Cells]
    ) -> list[Table]:
        """The table for the whole run, then for each data set. `labels` is indexed by configuration."""
        return [
            Table(
                name if dataset == self.overall else f"{name}_{dataset}",
                f"{title}, {self.datasets_title(self.datasets if dataset == self.overall else [dataset])}",
                caption,
                labels.to_dict("list"),
                {heading: cells_of(cells, dataset, labels.index) for heading, cells in columns.items()},
                detail=dataset != self.overall,
            )
            for dataset in dict.fromkeys([self.overall, *self.datasets])
        ]

    def datasets_title(self, datasets: Sequence[str]) -> str:
        return " + ".join(self.dataset_names[name] for name in datasets)

    def gold_rows(self, config_id: str, columns: Sequence[str] = ()) -> Iterator[tuple[int, dict[str, Any]]]:
        """The grid row, and the gold and these columns of `queries`, of each original question that has gold."""
        needed = [*GOLD_COLUMNS, *columns]
        read = list(dict.fromkeys([*QUESTION_KEY, *needed]))
        for batch in self.run.batches("queries", read, config_id=config_id, variant="original"):
            grid_rows = self.grid.rows_of(batch.select(QUESTION_KEY).to_pandas())
            rows = zip(grid_rows, batch.select(needed).to_pylist(), strict=True)
            yield from ((grid_row, row) for grid_row, row in rows if row["judgments"] or row["gold_ids"])

    def labelled_passages(self, column: str, config_id: str) -> Iterator[LabelledPassages]:
        """A column of passage ids, for each original question that has gold and a value there."""
        for grid_row, row in self.gold_rows(config_id, [column]):
            if row[column] is not None:
                titles = self.run.titles if row["gold_match"] == "document" else {}
                met = judgments_met(row, row[column], titles)
                yield LabelledPassages(grid_row, row[column], met, len(judgments_of(row)))

    @cached_property
    def exceedance(self) -> dict[tuple[str, str, str], Exceedance]:
        """By data set, configuration and variant. It depends on the encoder alone, so each has one configuration."""
        stored: set[str] = set()
        for batch in self.run.batches("exceedance", ["config_id"]):
            stored.update(batch["config_id"].unique().to_pylist())
        configs = self.configs.assign(encoder=self.setting("encoder.name"))
        chosen = configs[configs.index.isin(stored)].drop_duplicates("encoder")
        key_columns = ["dataset", "config_id", "variant"]
        totals: dict[Any, Exceedance] = {}
        for batch in self.run.batches("exceedance", [*key_columns, "counts", "gold_z"], config_id=list(chosen.index)):
            for key, rows in batch.select(key_columns).to_pandas().groupby(key_columns).indices.items():
                of_batch = Exceedance.of(batch.take(rows))
                totals[key] = totals[key].plus(of_batch) if key in totals else of_batch
        in_job_order = sorted(totals, key=lambda key: self.configs.index.get_loc(key[1]))
        return {key: totals[key] for key in in_job_order if key[0] in self.grid.datasets}


def column_means(values: np.ndarray) -> np.ndarray:
    """The mean of each column's known values, or NaN where it has none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0)


def _tests(differences: np.ndarray, strata: Sequence[Stratum]) -> dict[str, list[tuple[float, bool]]]:
    """By data set, for each column: the paired test's p, and whether the differences are positive on the whole."""
    totals = {stratum.name: np.nansum(differences[stratum.rows], axis=0) for stratum in strata}
    totals[POOLED] = sum(totals.values())
    p_values = paired_p_values(differences, strata)
    return {name: list(zip(p_values[name], totals[name] > 0, strict=True)) for name in p_values}


def as_cells(
    metric: Column,
    estimates: dict[str, Estimate],
    config_ids: ConfigIds,
    tests: dict[str, list[tuple[float, bool]]] | None = None,
    signed: bool = False,
) -> Cells:
    """`estimates` and `tests` are by data set, with an entry for each of the configurations."""
    cells = {}
    for dataset, estimate in estimates.items():
        outcomes = tests[dataset] if tests else [(np.nan, False)] * len(config_ids)
        for config_id, value, low, high, n, (p_value, is_higher) in zip(config_ids, *estimate, outcomes, strict=True):
            if not np.isnan(value):
                cells[dataset, config_id] = Cell(metric, value, low, high, int(n), p_value, signed, is_higher)
    return cells


def paired_cells(metric: Column, differences: np.ndarray, strata: Sequence[Stratum], config_ids: ConfigIds) -> Cells:
    if np.isnan(differences).all():
        return {}
    return as_cells(metric, means(differences, strata), config_ids, _tests(differences, strata), signed=True)


def cells_of(cells: Cells, dataset: str, config_ids: ConfigIds) -> list[Cell | None]:
    """One column of a table."""
    return [cells.get((dataset, config_id)) for config_id in config_ids]


def row_labels(configs: pd.DataFrame, heading: str = "System") -> pd.DataFrame:
    return configs["shown"].to_frame(heading)


def untested(configs: pd.DataFrame) -> pd.DataFrame:
    """The configurations without a baseline, so that their scores carry no paired test."""
    return configs.assign(baseline_id=None)
