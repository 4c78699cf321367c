"""One run, ready to be asked for estimates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from sigmavortex.datasets.cards import built_in_title
from sigmavortex.errors import InputError
from sigmavortex.results.curves import Exceedance
from sigmavortex.results.grid import QUESTION_KEY, Grid
from sigmavortex.results.measurements import Measurement, column_means
from sigmavortex.results.report.lineup import Lineup
from sigmavortex.results.report.options import ReportOptions
from sigmavortex.results.report.table import Cell, Table
from sigmavortex.results.statistics import POOLED, Estimate, Stratum, means
from sigmavortex.results.stored.column_type import PERCENT, Column
from sigmavortex.results.stored.columns import REAL
from sigmavortex.results.stored.configurations import setting_text
from sigmavortex.results.stored.judgments import GOLD_COLUMNS, judgments_met, judgments_of
from sigmavortex.results.stored.profiles import profile_traits
from sigmavortex.results.stored.run_folder import UNFINISHED, RunFolder

# By data set and configuration.
Cells = dict[tuple[str, str], Cell]
ConfigIds: TypeAlias = Sequence[str] | pd.Index | pd.Series

PASSED = Column("passed", REAL, "The system did not refuse the question.", title="Passed", scale=PERCENT)
_AREA = Column("area", REAL, "This is the area under a curve.", title="Area", digits=3)
_MOST_NAMED = 8
# How many values of metrics stay in memory.
_CELLS_HELD = 40_000_000


class LabelledPassages(NamedTuple):
    """A list of passages for one question, with that question's gold."""

    grid_row: int
    passage_ids: list[str]
    # For each passage, the places of the judgments that it meets.
    judgments_met: list[set[int]]
    judgment_count: int


class RunAnalysis:
    """Its frames of configurations are those of `Lineup`. The options are as `ReportOptions.for_runs` gives them."""

    def __init__(self, run: RunFolder, options: ReportOptions | None = None, is_one_of_several: bool = False) -> None:
        self.run, self.options = run, options or ReportOptions()
        self.lineup = Lineup(run, self.options)
        self.grid = Grid(run, self.options.datasets)
        self.seeds_of = self.lineup.configurations.seeds_of
        # A configuration with several seeds is one row of these two, their mean.
        self.configs, self.systems = self.lineup.all.loc[self.lineup.configurations.averaged.index], self.lineup.systems
        self.profiles = {key: profile_traits({"profile": name}) for key, name in self.setting("profile").items()}
        self.strata = self.grid.strata()
        self.datasets = [stratum.name for stratum in self.strata]
        # The name under which the estimates for the whole run stand.
        self.overall = POOLED if len(self.datasets) > 1 else "".join(self.datasets)
        self.dataset_names = self._dataset_names()
        self._most_loaded = max(2, _CELLS_HELD // max(1, len(self.grid.questions) * len(run.configs)))
        self._loaded = self.grid.load(self.grid.metrics) if self._most_loaded >= len(self.grid.metrics) else {}
        empty = [name for name in self.options.metrics if not self.has(name)]
        if empty and not is_one_of_several:
            raise InputError(f"{run.location} has no value of `{empty[0]}`.")

    def _dataset_names(self) -> dict[str, str]:
        """A card's title stands for its data set, unless two share one."""
        of_job = {entry["name"]: entry.get("title") for entry in self.run.record.job.get("datasets", [])}
        titles = {name: of_job.get(name) or built_in_title(name) for name in self.grid.datasets}
        names = {
            name: title if title and [*titles.values()].count(title) == 1 else name for name, title in titles.items()
        }
        return {name: self.options.names.get(name, text) for name, text in (names | {POOLED: "Mean"}).items()}

    @cached_property
    def warnings(self) -> list[str]:
        """What every table and figure must say."""
        rows = [row for variant in self.grid.variants for stratum in self.grid.strata(variant) for row in stratum.rows]
        counts = pd.Series(self.grid.errors["any"][rows].sum(axis=0), self.run.configs["system"])
        counts = counts[counts.index.isin(self.systems["system"]) & (counts > 0)].groupby(level=0, sort=False).sum()
        shown = dict(self.systems[["system", "system_shown"]].values)
        named = [f"{count:,} of {shown[system]}" for system, count in counts.items()]
        listed = ", ".join(named[:_MOST_NAMED]) + (", and others" if len(named) > _MOST_NAMED else "")
        errors = [f"Some rows failed or lack a measurement: {listed}."] if named else []
        return errors if self.run.finished else [UNFINISHED, *errors]

    def metric(self, name: str) -> Column:
        return PASSED if name == PASSED.name else self.run.metrics[name]

    def measured(self, name: str, config_ids: ConfigIds) -> Measurement:
        """A metric with a column for each of these configurations. A null configuration has no values."""
        if name not in self._loaded:
            if len(self._loaded) >= self._most_loaded:
                del self._loaded[next(iter(self._loaded))]
            self._loaded |= self._passed() if name == PASSED.name else self.grid.load([name])
        places = self._places
        return self._loaded[name].averaged(
            [[places[key] for key in self.seeds_of(each) if key in places] for each in config_ids]
        )

    @cached_property
    def _places(self) -> dict[str, int]:
        return {config_id: place for place, config_id in enumerate(self.grid.config_ids)}

    def _passed(self) -> dict[str, Measurement]:
        abstained = self.grid.load(["abstained"])["abstained"]
        values = np.where(self.grid.errors["failed"], np.nan, 1 - abstained.values)
        return {PASSED.name: abstained._replace(metric=PASSED, values=values)}

    def values(self, name: str, config_ids: ConfigIds) -> np.ndarray:
        """As [questions, these configurations]."""
        return self.measured(name, config_ids).values

    def mean_over_seeds(self, config_ids: ConfigIds, compute: Callable[[str], np.ndarray]) -> np.ndarray:
        """For what must be computed before it is averaged. `compute` gives one seed's value for each question."""
        columns = [column_means(np.array(list(map(compute, self.seeds_of(key))))) for key in config_ids]
        return np.array(columns).reshape(len(columns), len(self.grid.questions)).T

    def has(self, name: str) -> bool:
        return name in self.run.metrics and bool(self.measured(name, []).is_expected.any())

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
        if not self.has(name) and name != PASSED.name:
            return {}
        measured = self.measured(name, configs.index)
        cells = as_cells(measured.metric, measured.estimates(strata), configs.index)
        if measured.metric.statistic == "mean":
            for key, difference in self.differences(name, configs, strata).items():
                cells[key] = replace(cells[key], p_value=difference.p_value, is_higher=difference.value > 0)
        return cells

    def variant_scores(self, name: str, configs: pd.DataFrame, variant: str) -> Cells:
        return self.with_overall(self.scores(name, configs, self.grid.strata(variant)))

    def with_overall(self, cells: Cells) -> Cells:
        """What only one data set has, such as its own unanswerable questions, stands for the whole run too."""
        return {(self.overall, config_id): cell for (_, config_id), cell in cells.items()} | cells

    def differences(self, name: str, configs: pd.DataFrame, strata: Sequence[Stratum] | None = None) -> Cells:
        """Each configuration less its baseline, on the questions where both have a value."""
        configs = configs[configs["baseline_id"].notna() & (configs["baseline_id"] != configs.index)]
        return self.paired(name, configs.index, configs["baseline_id"], configs.index, strata)

    def paired(
        self, name: str, first: ConfigIds, second: ConfigIds, keys: ConfigIds, strata: Sequence[Stratum] | None = None
    ) -> Cells:
        """Each of `first` less its partner in `second`, under the configurations in `keys`."""
        if not (len(keys) and self.has(name)):
            return {}
        difference = self.measured(name, first).less(self.measured(name, second), strata or self.strata)
        return as_cells(self.metric(name), difference.estimates, keys, difference.p_values)

    def areas(self, pseudo_values: np.ndarray, strata: Sequence[Stratum], configs: pd.DataFrame) -> Cells:
        """Areas under a curve, from `curves`' pseudo-values as [questions, these configurations]."""
        cells = self.with_overall(as_cells(_AREA, means(pseudo_values, strata), configs.index))
        return {
            key: replace(cell, ci_low=np.clip(cell.ci_low, 0, 1), ci_high=np.clip(cell.ci_high, 0, 1))
            for key, cell in cells.items()
        }

    def score_columns(self, names: Sequence[str], configs: pd.DataFrame) -> dict[str, Cells]:
        return {self.metric(name).heading: self.scores(name, configs) for name in filter(self.has, names)}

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
        counts = {heading: len({dataset for dataset, _ in cells} - {POOLED}) for heading, cells in columns.items()}
        partial = [heading for heading, count in counts.items() if 0 < count < len(self.datasets)]
        of_all = f"{caption} Only some of the data sets have {', '.join(partial)}.".strip() if partial else caption
        return [
            Table(
                name if dataset == self.overall else f"{name}_{dataset}",
                f"{title}, {self.datasets_title(self.datasets if dataset == self.overall else [dataset])}",
                of_all if dataset == self.overall else caption,
                labels.to_dict("list"),
                {heading: cells_of(cells, dataset, labels.index) for heading, cells in columns.items()},
                detail=dataset != self.overall,
            )
            for dataset in dict.fromkeys([self.overall, *self.datasets])
        ]

    def datasets_title(self, datasets: Sequence[str]) -> str:
        return self.dataset_names[datasets[0]] if len(datasets) == 1 else f"mean of {len(datasets)} data sets"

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
        configs = self.run.configs[[]].assign(encoder=self.setting("encoder.name"))
        chosen = configs[configs.index.isin(stored)].drop_duplicates("encoder")
        key_columns = ["dataset", "config_id", "variant"]
        totals: dict[Any, Exceedance] = {}
        for batch in self.run.batches("exceedance", [*key_columns, "counts", "gold_z"], config_id=list(chosen.index)):
            for key, rows in batch.select(key_columns).to_pandas().groupby(key_columns).indices.items():
                of_batch = Exceedance.of(batch.take(rows))
                totals[key] = totals[key].plus(of_batch) if key in totals else of_batch
        in_job_order = sorted(totals, key=lambda key: self._places[key[1]])
        return {key: totals[key] for key in in_job_order if key[0] in self.grid.datasets}


def as_cells(
    metric: Column, estimates: dict[str, Estimate], config_ids: ConfigIds, p_values: dict[str, np.ndarray] | None = None
) -> Cells:
    """Both mappings are by data set, with an entry for each configuration. With `p_values`, they are differences."""
    cells = {}
    for dataset, estimate in estimates.items():
        tests = p_values[dataset] if p_values else [np.nan] * len(config_ids)
        for config_id, value, low, high, n, p_value in zip(config_ids, *estimate, tests, strict=True):
            if not np.isnan(value):
                cells[dataset, config_id] = Cell(metric, value, low, high, int(n), p_value, bool(p_values), value > 0)
    return cells


def cells_of(cells: Cells, dataset: str, config_ids: ConfigIds) -> list[Cell | None]:
    """One column of a table."""
    return [cells.get((dataset, config_id)) for config_id in config_ids]


def row_labels(configs: pd.DataFrame, heading: str = "System") -> pd.DataFrame:
    return configs["shown"].to_frame(heading)


def untested(configs: pd.DataFrame) -> pd.DataFrame:
    """The configurations without a baseline, so that their scores carry no paired test."""
    return configs.assign(baseline_id=None)
