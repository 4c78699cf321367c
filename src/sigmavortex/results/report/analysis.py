"""One run, ready to be asked for estimates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from sigmavortex.results.column_type import PERCENT, Column
from sigmavortex.results.columns import REAL
from sigmavortex.results.curves import Exceedance
from sigmavortex.results.grid import QUESTION_KEY, Grid
from sigmavortex.results.profiles import profile_traits
from sigmavortex.results.report.table import Cell, Table
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.results.statistics import POOLED, Estimate, Stratum, means, medians, paired_p_values

# By data set and configuration.
Cells = dict[tuple[str, str], Cell]
ConfigIds: TypeAlias = Sequence[str] | pd.Index | pd.Series

PASSED = Column("passed", REAL, "The system did not refuse the question.", title="Passed", scale=PERCENT)
_AREA = Column("area", REAL, "This is the area under a curve.", title="Area", digits=3)
POOLED_AREA_NOTE = "A pooled area is the mean of the data sets' areas, weighted by questions."
# How many values of metrics stay in memory.
_CELLS_HELD = 40_000_000
_DEFAULT_POINT = {"sigma.n": 2, "sdc.delta": 0.72, "cpg.theta": 3.5, "domain": "general"}


class LabelledPassages(NamedTuple):
    """A list of passages for one question, with that question's gold."""

    grid_row: int
    passage_ids: list[str]
    # What is looked up in `gold` for each passage: its id or, where gold is matched by document, its title.
    match_keys: list[str]
    gold: set[str]


class Analysis:
    """Its frames of configurations are rows of `configs`, in which `shown` is the name that tables print."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.grid = Grid(run)
        configs = run.configs
        self.configs = configs.assign(
            swept=[() if names is None else tuple(names) for names in configs["swept"]],
            shown=configs["label"].where(~configs["prompted"].eq(True), configs["label"] + " (prompted)"),
        )
        self.profiles = {config_id: profile_traits(row) for config_id, row in configs.to_dict("index").items()}
        self.strata = self.grid.strata()
        self.datasets = [stratum.name for stratum in self.strata]
        # The name under which the estimates for the whole run stand.
        self.overall = POOLED if len(self.datasets) > 1 else "".join(self.datasets)
        self._most_matrices = max(2, _CELLS_HELD // max(1, len(self.grid.questions) * len(configs)))
        self._matrices = self.grid.load(self.grid.metrics) if self._most_matrices >= len(self.grid.metrics) else {}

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
        return np.where(columns >= 0, self._matrices[name][:, columns], np.nan)

    def has(self, name: str) -> bool:
        return not np.isnan(self.values(name, self.configs.index)).all()

    @cached_property
    def lead_metrics(self) -> list[str]:
        """The answer metric and the retrieval metric that the run is judged by, where it has them."""
        answer = ["em"] if self.has("em") else []
        retrieval = [name for name in ("recall_at_5", "answer_in_context") if self.has(name)]
        return answer + retrieval[:1]

    @cached_property
    def context_lead_metrics(self) -> list[str]:
        """The same for comparing gates. They change the context, which the recall of the ranking does not show."""
        return ["context_recall" if name == "recall_at_5" else name for name in self.lead_metrics]

    @cached_property
    def systems(self) -> pd.DataFrame:
        """The configurations outside any sweep or ablation."""
        return self.configs[self.configs["ablation"].isna() & (self.configs["swept"].map(len) == 0)]

    @cached_property
    def featured(self) -> pd.DataFrame:
        """A configuration per system: the plain one, or else the one with all its stages nearest to the defaults."""
        configs = self.configs
        next_step = configs["ablation_step"].shift(-1).fillna("baseline")
        is_last_step = (configs["ablation"] == "cumulative") & (next_step == "baseline")
        has_all_stages = configs["ablation"].isna() | (configs["ablation_step"] == "full") | is_last_step
        defaults_met = sum((self.setting(name) == value).astype(int) for name, value in _DEFAULT_POINT.items())
        merit = 100 * configs.index.isin(self.systems.index) + 10 * has_all_stages + defaults_met
        return configs[configs.index.isin(merit.groupby(configs["system"]).idxmax())]

    def setting(self, parameter: str) -> pd.Series:
        """Null for every configuration where the run has no such parameter."""
        return self.configs.reindex(columns=[parameter])[parameter]

    def families(self, configs: pd.DataFrame, along: str | None = None) -> Iterator[tuple[str, pd.DataFrame]]:
        """Named groups that agree in system and in every swept parameter but `along`."""

        def family_name(config: dict[str, Any]) -> str:
            fixed = [f"{name}={setting_text(config.get(name))}" for name in config["swept"] if name != along]
            step = [config["ablation_step"]] if along and pd.notna(config["ablation_step"]) else []
            return " ".join([config["system"], *fixed, *step])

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
        return as_cells(metric, means(values, strata), configs.index, paired_p_values(differences, strata))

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
        labels = self.configs["label"].reindex(configs["baseline_id"].dropna().unique()).dropna().tolist()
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
                f"{title}, {' + '.join(self.datasets) if dataset == self.overall else dataset}",
                caption,
                labels.to_dict("list"),
                {heading: cells_of(cells, dataset, labels.index) for heading, cells in columns.items()},
                detail=dataset != self.overall,
            )
            for dataset in dict.fromkeys([self.overall, *self.datasets])
        ]

    def labelled_passages(self, column: str, config_id: str) -> Iterator[LabelledPassages]:
        """A column of passage ids, for each original question that has gold labels and did not fail."""
        needed = ["status", "gold_match", "gold_ids", column]
        for batch in self.run.batches("queries", [*QUESTION_KEY, *needed], config_id=config_id, variant="original"):
            grid_rows = self.grid.rows_of(batch.select(QUESTION_KEY).to_pandas())
            rows = zip(grid_rows, *batch.select(needed).to_pydict().values(), strict=True)
            for grid_row, status, gold_match, gold, passage_ids in rows:
                if not gold or passage_ids is None or status == "failed":
                    continue
                match_keys = passage_ids
                if gold_match == "document":
                    match_keys = [self.run.titles.get(passage_id, passage_id) for passage_id in passage_ids]
                yield LabelledPassages(grid_row, passage_ids, match_keys, set(gold))

    @cached_property
    def exceedance(self) -> dict[tuple[str, str, str], Exceedance]:
        """By data set, configuration and variant. Of a system's configurations with one encoder, one is taken."""
        stored: set[str] = set()
        for batch in self.run.batches("exceedance", ["config_id"]):
            stored.update(batch["config_id"].unique().to_pylist())
        configs = self.configs.assign(encoder=self.setting("encoder.name"))
        featured_first = pd.concat([configs.loc[self.featured.index], configs])
        chosen = featured_first[featured_first.index.isin(stored)].drop_duplicates(["system", "encoder"])
        key_columns = ["dataset", "config_id", "variant"]
        totals: dict[Any, Exceedance] = {}
        for batch in self.run.batches("exceedance", [*key_columns, "counts", "gold_z"], config_id=list(chosen.index)):
            for key, rows in batch.select(key_columns).to_pandas().groupby(key_columns).indices.items():
                of_batch = Exceedance.of(batch.take(rows))
                totals[key] = totals[key].plus(of_batch) if key in totals else of_batch
        in_job_order = sorted(totals, key=lambda key: self.configs.index.get_loc(key[1]))
        return {key: totals[key] for key in in_job_order}


def as_cells(
    metric: Column,
    estimates: dict[str, Estimate],
    config_ids: ConfigIds,
    p_values: dict[str, np.ndarray] | None = None,
    signed: bool = False,
) -> Cells:
    """`estimates` and `p_values` are by data set, with an entry for each of the configurations."""
    cells = {}
    for dataset, estimate in estimates.items():
        tests = p_values[dataset] if p_values else np.full(len(config_ids), np.nan)
        for config_id, value, low, high, n, p_value in zip(config_ids, *estimate, tests, strict=True):
            if not np.isnan(value):
                cells[dataset, config_id] = Cell(metric, value, low, high, int(n), p_value, signed)
    return cells


def paired_cells(metric: Column, differences: np.ndarray, strata: Sequence[Stratum], config_ids: ConfigIds) -> Cells:
    if np.isnan(differences).all():
        return {}
    return as_cells(metric, means(differences, strata), config_ids, paired_p_values(differences, strata), signed=True)


def cells_of(cells: Cells, dataset: str, config_ids: ConfigIds) -> list[Cell | None]:
    """One column of a table."""
    return [cells.get((dataset, config_id)) for config_id in config_ids]


def row_labels(configs: pd.DataFrame, heading: str = "System") -> pd.DataFrame:
    return configs["shown"].to_frame(heading)


def untested(configs: pd.DataFrame) -> pd.DataFrame:
    """The configurations without a baseline, so that their scores carry no paired test."""
    return configs.assign(baseline_id=None)


def setting_text(value: Any) -> str:
    """A parameter's value, as a job file would give it."""
    if np.ndim(value) == 0 and pd.isna(value):
        return "null"
    return f"{value:g}" if isinstance(value, float) else str(value)
