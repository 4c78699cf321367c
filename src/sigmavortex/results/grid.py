"""A run's `queries` table as matrices, with a row per question and a column per configuration."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.results.run_folder import RunFolder
from sigmavortex.results.schemas import VARIANTS
from sigmavortex.results.statistics import Stratum, gold_clusters

_KEY = ["variant", "dataset", "query_id"]
_ABOUT = ["question_type", "hops", "gold_ids"]
# Metrics that are 1 for a row with that status, otherwise 0.
SHARES = ("abstained", "failed")


class Grid:
    """Rows are sorted, so nothing computed from them depends on how the run was cut into parts."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.config_ids = run.configs.index
        firsts, cells = [], []
        numbers: dict[str, int] = {}
        for batch in run.batches("queries", [*_KEY, *_ABOUT, "config_id"]):
            codes, keys = pd.factorize(pc.binary_join_element_wise(*batch.select(_KEY).columns, "\0").to_pandas())
            known = len(numbers)
            numbered = np.array([numbers.setdefault(key, len(numbers)) for key in keys.tolist()], dtype=np.int32)
            first_rows = np.unique(codes, return_index=True)[1]
            firsts.append(batch.select(_KEY + _ABOUT).take(first_rows[numbered >= known]))
            cells.append((numbered[codes], self.config_ids.get_indexer(batch["config_id"].to_pandas())))
        if not firsts:
            firsts.append(run.schema("queries").empty_table().select(_KEY + _ABOUT))
        questions = pa.concat_tables(firsts).to_pandas().sort_values(_KEY)
        places = np.argsort(questions.index.to_numpy())
        self._cells = [places[rows] * len(self.config_ids) + columns for rows, columns in cells]

        self.questions: pd.DataFrame = questions.reset_index(drop=True)
        self.questions["gold_count"] = self.questions["gold_ids"].map(len, na_action="ignore").fillna(0).astype(int)
        clusters = np.zeros(len(questions), dtype=np.int64)
        for rows in self.questions.groupby(["variant", "dataset"]).indices.values():
            clusters[rows] = gold_clusters(self.questions["gold_ids"].iloc[rows].tolist())
        self.questions["cluster"] = clusters
        self.datasets: list[str] = _in_order(self.questions["dataset"], run.info.get("datasets", {}))
        self.variants: list[str] = _in_order(self.questions["variant"], VARIANTS)

    @property
    def metrics(self) -> list[str]:
        """Every numeric column, users' own included, and the shares."""
        numeric = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
        fields = [field for field in self.run.schema("queries") if field.name not in _ABOUT]
        return [field.name for field in fields if any(test(field.type) for test in numeric)] + list(SHARES)

    def load(self, metrics: Sequence[str]) -> dict[str, np.ndarray]:
        """A matrix per metric, in one pass over the parts. NaN is a null, or a row not yet written."""
        matrices = {metric: np.full((len(self.questions), len(self.config_ids)), np.nan) for metric in metrics}
        columns = ["status", *(metric for metric in metrics if metric not in SHARES)]
        for cells, batch in zip(self._cells, self.run.batches("queries", columns), strict=True):
            for metric, matrix in matrices.items():
                if metric in SHARES or metric in batch.column_names:
                    column = pc.equal(batch["status"], metric) if metric in SHARES else batch[metric]
                    matrix.ravel()[cells] = column.cast(pa.float64()).to_numpy()
        return matrices

    def rows_of(self, table: pd.DataFrame) -> np.ndarray:
        """The grid row of each row of another table, or −1."""
        return pd.MultiIndex.from_frame(self.questions[_KEY]).get_indexer(pd.MultiIndex.from_frame(table[_KEY]))

    def strata(self, variant: str = "original") -> list[Stratum]:
        """The data sets that have questions of this variant."""
        chosen = (self.questions["variant"] == variant).to_numpy()
        clusters = self.questions["cluster"].to_numpy()
        found = {name: np.flatnonzero(chosen & (self.questions["dataset"] == name)) for name in self.datasets}
        return [Stratum(name, rows, clusters[rows]) for name, rows in found.items() if len(rows)]


def _in_order(names: pd.Series, preferred: Iterable[str]) -> list[str]:
    present = names.unique().tolist()
    return [name for name in dict.fromkeys([*preferred, *present]) if name in present]
