"""A run's `queries` table as matrices of the shape [questions, configurations]."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.results.columns import STATUS_SHARES
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.results.schemas import VARIANTS
from sigmavortex.results.statistics import Stratum, gold_clusters

QUESTION_KEY = ["variant", "dataset", "query_id"]
_QUESTION_COLUMNS = [*QUESTION_KEY, "question_type", "hops", "gold_ids", "judgments"]
SHARES = tuple(column.name for column in STATUS_SHARES)


class Grid:
    """The questions are sorted, so nothing computed from them depends on how the run was cut into parts."""

    def __init__(self, run: RunFolder, datasets: Sequence[str] = ()) -> None:
        """With `datasets`, only those have strata, in that order."""
        self.run = run
        self.config_ids = run.configs.index
        self.metrics = list(run.metrics)
        questions, cells_by_batch = self._read_questions()
        questions = questions.sort_values(QUESTION_KEY)
        sorted_row = np.argsort(questions.index.to_numpy())
        # For each batch of `queries`, where its rows go in a flattened matrix.
        self._flat_cells = [sorted_row[numbers] * len(self.config_ids) + columns for numbers, columns in cells_by_batch]

        self.questions: pd.DataFrame = questions.reset_index(drop=True)
        judgments = self.questions.pop("judgments").combine_first(self.questions["gold_ids"])
        # What recall is a share of.
        self.questions["gold_count"] = judgments.map(len, na_action="ignore").fillna(0).astype(int)
        clusters = np.zeros(len(questions), dtype=np.int64)
        for rows in self.questions.groupby(["variant", "dataset"]).indices.values():
            clusters[rows] = gold_clusters(self.questions["gold_ids"].iloc[rows].tolist())
        self.questions["cluster"] = clusters
        self.datasets: list[str] = _in_order(self.questions["dataset"], run.record.datasets)
        if datasets:
            self.datasets = [name for name in datasets if name in self.datasets]
        self.variants: list[str] = _in_order(self.questions["variant"], VARIANTS)

    def load(self, metrics: Sequence[str]) -> dict[str, np.ndarray]:
        """A matrix per metric, in one pass over the parts. NaN is a null, or a row not yet written."""
        matrices = {metric: np.full((len(self.questions), len(self.config_ids)), np.nan) for metric in metrics}
        columns = ["status", *(metric for metric in metrics if metric not in SHARES)]
        for cells, batch in zip(self._flat_cells, self.run.batches("queries", columns), strict=True):
            for metric, matrix in matrices.items():
                values = pc.equal(batch["status"], metric) if metric in SHARES else batch[metric]
                matrix.ravel()[cells] = values.cast(pa.float64()).to_numpy()
        return matrices

    def rows_of(self, table: pd.DataFrame) -> np.ndarray:
        """The grid row of each row of another table, or −1."""
        questions = pd.MultiIndex.from_frame(self.questions[QUESTION_KEY])
        return questions.get_indexer(pd.MultiIndex.from_frame(table[QUESTION_KEY]))

    def strata(self, variant: str = "original") -> list[Stratum]:
        """The data sets that have questions of this variant."""
        of_variant = (self.questions["variant"] == variant).to_numpy()
        clusters = self.questions["cluster"].to_numpy()
        by_dataset = {name: np.flatnonzero(of_variant & (self.questions["dataset"] == name)) for name in self.datasets}
        strata = [Stratum(name, rows, clusters[rows]) for name, rows in by_dataset.items() if len(rows)]
        if variant != "foreign":
            return strata
        # A foreign question is asked of every corpus but its own, under one id.
        identities = pd.factorize(self.questions["query_id"])[0]
        return [stratum._replace(identities=identities[stratum.rows]) for stratum in strata]

    def _read_questions(self) -> tuple[pd.DataFrame, list[tuple[np.ndarray, np.ndarray]]]:
        """The distinct questions, numbered as they are met, and each batch's question and configuration numbers."""
        new_questions, cells_by_batch = [], []
        number_of: dict[str, int] = {}
        for batch in self.run.batches("queries", [*_QUESTION_COLUMNS, "config_id"]):
            joined_keys = pc.binary_join_element_wise(*batch.select(QUESTION_KEY).columns, "\0")
            codes, keys = pd.factorize(joined_keys.to_pandas())
            met_before = len(number_of)
            numbers = np.array([number_of.setdefault(key, len(number_of)) for key in keys.tolist()], dtype=np.int32)
            first_rows = np.unique(codes, return_index=True)[1]
            new_questions.append(batch.select(_QUESTION_COLUMNS).take(first_rows[numbers >= met_before]))
            cells_by_batch.append((numbers[codes], self.config_ids.get_indexer(batch["config_id"].to_pandas())))
        if not new_questions:
            new_questions.append(self.run.schema("queries").empty_table().select(_QUESTION_COLUMNS))
        return pa.concat_tables(new_questions).to_pandas(), cells_by_batch


def _in_order(names: pd.Series, preferred: Iterable[str]) -> list[str]:
    """The distinct names, with the preferred ones first."""
    present = names.unique().tolist()
    return [name for name in dict.fromkeys([*preferred, *present]) if name in present]
