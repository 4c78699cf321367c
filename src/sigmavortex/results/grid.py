"""A run's `queries` table as matrices of the shape [questions, configurations]."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.results.measurements import Measurement
from sigmavortex.results.statistics import Stratum, gold_clusters
from sigmavortex.results.stored.column_type import Topic
from sigmavortex.results.stored.columns import STATUS_SHARES
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.results.stored.schemas import VARIANTS
from sigmavortex.settings.outside import NOT_IN_FILE

QUESTION_KEY = ["variant", "dataset", "query_id"]
_QUESTION_COLUMNS = [*QUESTION_KEY, "question_type", "hops", "gold_answers", "gold_ids", "judgments"]
SHARES = tuple(column.name for column in STATUS_SHARES)
# A failed row holds 0 in these, and not null.
_ANSWER_SCORES = ("em", "f1", "accuracy", "judged_correct")
_CONTEXT_SCORES = ("context_gold", "context_precision", "context_recall")


class Grid:
    """The questions are sorted, so nothing computed from them depends on how the run was cut into parts."""

    def __init__(self, run: RunFolder, datasets: Sequence[str] = (), config_ids: Sequence[str] = ()) -> None:
        """With `datasets`, only those have strata, in that order. With `config_ids`, only those are read."""
        self.run = run
        self.config_ids = pd.Index(config_ids).unique() if config_ids else run.configs.index
        self._chosen = {"config_id": list(config_ids)} if config_ids else {}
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

    def load(self, metrics: Sequence[str]) -> dict[str, Measurement]:
        """It takes one pass over the parts. NaN is a null, or a row not yet written."""
        matrices = {metric: np.full((len(self.questions), len(self.config_ids)), np.nan) for metric in metrics}
        columns = ["status", *(metric for metric in metrics if metric not in SHARES)]
        for cells, batch in zip(self._flat_cells, self._batches(columns), strict=True):
            for metric, matrix in matrices.items():
                values = pc.equal(batch["status"], metric) if metric in SHARES else batch[metric]
                matrix.ravel()[cells] = values.cast(pa.float64()).to_numpy()
        if "abstained" in matrices:  # a question that a system's file lacks was not refused
            matrices["abstained"][self.errors["absent"]] = 0
        return {
            name: Measurement.of(
                self.run.metrics[name], matrix, self._unknown(name, matrix), name in self.run.user_metrics
            )
            for name, matrix in matrices.items()
        }

    @cached_property
    def errors(self) -> dict[str, np.ndarray]:
        """Which rows have `any` error, and which of those `failed`, are `absent` from a file, or were `answered`."""
        shape = len(self.questions), len(self.config_ids)
        flags = {kind: np.zeros(shape, bool) for kind in ("any", "failed", "absent", "answered")}
        for cells, batch in zip(self._flat_cells, self._batches(["status", "error"]), strict=True):
            failed, answered = (pc.equal(batch["status"], status) for status in ("failed", "answered"))
            has_error, absent = pc.or_(batch["error"].is_valid(), failed), pc.equal(batch["error"], NOT_IN_FILE)
            for matrix, values in zip(
                flags.values(), (has_error, failed, absent, pc.and_(has_error, answered)), strict=True
            ):
                matrix.ravel()[cells] = values.fill_null(False).to_numpy()
        return flags

    def _unknown(self, name: str, values: np.ndarray) -> np.ndarray:
        """Where an error took a value away. A null is no loss where there was nothing to measure."""
        errors, is_null, topic = self.errors, np.isnan(values), self.run.metrics[name].topic
        if name in SHARES or not errors["any"].any():
            return np.broadcast_to(False, values.shape)
        if name in self.run.user_metrics:
            may_be_lost = errors["any"]
        else:
            may_be_lost = (
                errors["failed"]
                | errors["absent"]
                | (errors["answered"] & (topic not in (Topic.RANKING, Topic.CONTEXT)))
            )
        if topic is Topic.RANKING or name in _CONTEXT_SCORES:
            has_gold = (self.questions["gold_count"] > 0) & (self.questions["variant"] == "original")
            may_be_lost = may_be_lost & has_gold.to_numpy()[:, None]
        elif name in (*_ANSWER_SCORES, "answer_in_context"):
            may_be_lost = may_be_lost & (self.questions["gold_answers"].map(np.size) > 0).to_numpy()[:, None]
        stands_in = errors["absent"] | (errors["failed"] & (name in _ANSWER_SCORES))
        return np.where(is_null, may_be_lost & ~is_null.all(axis=0), stands_in)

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

    def _batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return self.run.batches("queries", columns, **self._chosen)

    def _read_questions(self) -> tuple[pd.DataFrame, list[tuple[np.ndarray, np.ndarray]]]:
        """The distinct questions, numbered as they are met, and each batch's question and configuration numbers."""
        new_questions, cells_by_batch = [], []
        number_of: dict[str, int] = {}
        for batch in self._batches([*_QUESTION_COLUMNS, "config_id"]):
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
