"""One run, ready to be asked for estimates."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sigmavortex.results.curves import Exceedance
from sigmavortex.results.grid import SHARES, Grid
from sigmavortex.results.metrics import Metric, metric
from sigmavortex.results.report.table import Cell, Table
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.results.schemas import QUERIES
from sigmavortex.results.statistics import POOLED, Estimate, Stratum, means, medians, paired_p_values
from sigmavortex.results.summary import MEDIAN_METRICS

# By data set and configuration.
Cells = dict[tuple[str, str], Cell]
_CELLS_HELD = 40_000_000
_DEFAULT_POINT = {"sigma.n": 2, "sdc.delta": 0.72, "cpg.theta": 3.5, "domain": "general"}


class Analysis:
    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.grid = Grid(run)
        configs = run.configs
        self.configs = configs.assign(
            swept=[() if names is None else tuple(names) for names in configs["swept"]],
            shown=configs["label"].where(~configs["prompted"].eq(True), configs["label"] + " (prompted)"),
        )
        self.strata = self.grid.strata()
        self.datasets = [stratum.name for stratum in self.strata]
        # The row that speaks for the whole run.
        self.overall = POOLED if len(self.datasets) > 1 else "".join(self.datasets)
        self.own_metrics = [name for name in self.grid.metrics if name not in (*QUERIES.names, *SHARES)]
        self._room = max(2, _CELLS_HELD // max(1, len(self.grid.questions) * len(configs)))
        self._held = self.grid.load(self.grid.metrics) if self._room >= len(self.grid.metrics) else {}

    def values(self, name: str, config_ids: Sequence[str] | pd.Index | pd.Series) -> np.ndarray:
        """A column for each of these configurations, all NaN for a null one."""
        if name == "passed":
            return np.where(self.values("failed", config_ids) == 1, np.nan, 1 - self.values("abstained", config_ids))
        if name not in self._held:
            if len(self._held) >= self._room:
                del self._held[next(iter(self._held))]
            self._held |= self.grid.load([name])
        columns = self.configs.index.get_indexer(config_ids)
        return np.where(columns >= 0, self._held[name][:, columns], np.nan)

    def has(self, name: str) -> bool:
        return not np.isnan(self.values(name, self.configs.index)).all()

    @cached_property
    def leads(self) -> list[str]:
        """The answer metric and the retrieval metric that the run is judged by, where it has them."""
        choices = (["em"], ["recall_at_5", "answer_in_context"])
        return [name for names in choices for name in [name for name in names if self.has(name)][:1]]

    @cached_property
    def systems(self) -> pd.DataFrame:
        """The configurations outside any sweep or ablation."""
        return self.configs[self.configs["ablation"].isna() & (self.configs["swept"].map(len) == 0)]

    @cached_property
    def featured(self) -> pd.DataFrame:
        """A configuration per system: its own, or else its ablation's whole or its sweep's most usual point."""
        configs = self.configs
        last_step = (configs["ablation"] == "cumulative") & (
            configs["ablation_step"].shift(-1).fillna("baseline") == "baseline"
        )
        whole = configs["ablation"].isna() | (configs["ablation_step"] == "full") | last_step
        usual = sum((self.setting(name) == value).astype(int) for name, value in _DEFAULT_POINT.items())
        merit = 100 * configs.index.isin(self.systems.index) + 10 * whole + usual
        return configs[configs.index.isin(merit.groupby(configs["system"]).idxmax())]

    def setting(self, parameter: str) -> pd.Series:
        """Null for every configuration where the run has no such parameter."""
        return self.configs.reindex(columns=[parameter])[parameter]

    def families(self, configs: pd.DataFrame, along: str | None = None) -> Iterator[tuple[str, pd.DataFrame]]:
        """Named groups that agree in system and in every swept parameter but `along`."""
        names = [
            " ".join([row["system"], *(f"{name}={show(row.get(name))}" for name in row["swept"] if name != along)])
            + (f" {row['ablation_step']}" if along and pd.notna(row["ablation_step"]) else "")
            for row in configs.to_dict("records")
        ]
        yield from configs.groupby(np.array(names, dtype=object), sort=False)

    def scores(self, name: str, configs: pd.DataFrame, strata: Sequence[Stratum] | None = None) -> Cells:
        """Means, each tested against the configuration in `baseline_id`."""
        strata = self.strata if strata is None else strata
        values = self.values(name, configs.index)
        if np.isnan(values).all():
            return {}
        if name in MEDIAN_METRICS:
            return cells(metric(name), medians(values, strata), configs.index)
        differences = values - self.values(name, configs["baseline_id"])
        differences[:, (configs["baseline_id"] == configs.index).to_numpy(bool)] = np.nan
        return cells(metric(name), means(values, strata), configs.index, paired_p_values(differences, strata))

    def variant_scores(self, name: str, configs: pd.DataFrame, variant: str) -> Cells:
        return self.with_overall(self.scores(name, configs, self.grid.strata(variant)))

    def with_overall(self, found: Cells) -> Cells:
        """What only one data set has, such as its own unanswerable questions, stands for the whole run too."""
        return {(self.overall, key): cell for (_, key), cell in found.items()} | found

    def differences(self, name: str, configs: pd.DataFrame) -> Cells:
        """Each less its baseline, on the questions where both have a value."""
        configs = configs[configs["baseline_id"] != configs.index]
        differences = self.values(name, configs.index) - self.values(name, configs["baseline_id"])
        return paired_cells(name, differences, self.strata, configs.index)

    def score_columns(self, names: Sequence[str], configs: pd.DataFrame) -> dict[str, Cells]:
        return {metric(name).heading: self.scores(name, configs) for name in names}

    def against(self, configs: pd.DataFrame) -> str:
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
                {heading: [found.get((dataset, key)) for key in labels.index] for heading, found in columns.items()},
                detail=dataset != self.overall,
            )
            for dataset in dict.fromkeys([self.overall, *self.datasets])
        ]

    def judged(self, column: str, config_id: str) -> Iterator[tuple[int, list[str], list[str], set[str]]]:
        """For each original question with gold labels: its grid row, the column's passage ids, what is compared
        with the gold for each (the id or, where gold is matched by document, the title), and the gold."""
        columns = ["variant", "dataset", "query_id", "status", "gold_match", "gold_ids", column]
        for batch in self.run.batches("queries", columns, config_id=config_id, variant="original"):
            rows = self.grid.rows_of(batch.select(columns[:3]).to_pandas())
            for row, status, match, gold, ids in zip(
                rows, *batch.select(columns[3:]).to_pydict().values(), strict=True
            ):
                if gold and ids is not None and status != "failed":
                    yield (
                        row,
                        ids,
                        [self.run.titles.get(each, each) for each in ids] if match == "document" else ids,
                        set(gold),
                    )

    @cached_property
    def exceedance(self) -> dict[tuple[str, str, str], Exceedance]:
        """By data set, configuration and variant; of configurations that share an encoder, one per system."""
        stored = {
            each for batch in self.run.batches("exceedance", ["config_id"]) for each in batch[0].unique().to_pylist()
        }
        configs = self.configs.assign(encoder=self.setting("encoder.name"))
        configs = pd.concat([configs.loc[self.featured.index], configs])
        chosen = configs[configs.index.isin(stored)].drop_duplicates(["system", "encoder"]).index.tolist()
        key = ["dataset", "config_id", "variant"]
        found: dict[Any, Exceedance] = {}
        for batch in self.run.batches("exceedance", [*key, "counts", "gold_z"], config_id=chosen):
            for name, rows in batch.select(key).to_pandas().groupby(key).indices.items():
                totals = Exceedance.of(batch.take(rows))
                found[name] = found[name].plus(totals) if name in found else totals
        return dict(sorted(found.items(), key=lambda item: self.configs.index.get_loc(item[0][1])))


def cells(
    kind: Metric,
    estimates: dict[str, Estimate],
    config_ids: Sequence[str] | pd.Index,
    p_values: dict[str, np.ndarray] | None = None,
    signed: bool = False,
) -> Cells:
    found = {}
    for dataset, estimate in estimates.items():
        tests = p_values[dataset] if p_values else np.full(len(config_ids), np.nan)
        for config_id, value, low, high, n, p_value in zip(config_ids, *estimate, tests, strict=True):
            if not np.isnan(value):
                found[dataset, config_id] = Cell(kind, value, low, high, int(n), p_value, signed)
    return found


def paired_cells(
    name: str, differences: np.ndarray, strata: Sequence[Stratum], keys: Sequence[str] | pd.Index
) -> Cells:
    if np.isnan(differences).all():
        return {}
    return cells(metric(name), means(differences, strata), keys, paired_p_values(differences, strata), signed=True)


def show(setting: Any) -> str:
    """A parameter's value, as a job file would give it."""
    if np.ndim(setting) == 0 and pd.isna(setting):
        return "null"
    return f"{setting:g}" if isinstance(setting, float) else str(setting)
