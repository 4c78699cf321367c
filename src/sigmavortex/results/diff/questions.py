"""The questions of two configurations, side by side."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sigmavortex.errors import InputError, unknown
from sigmavortex.results.explain.outcome import FATE_WORDS, GoldFate, gold_fates
from sigmavortex.results.grid import SHARES, Grid
from sigmavortex.results.stored.column_type import Column
from sigmavortex.results.stored.configurations import Configurations
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.results.stored.schemas import VARIANTS

# The first of these that both systems have decides, unless the user names a metric.
_USUAL_METRICS = ("em", "context_recall", "recall_at_5", "answer_in_context")
_KEY = ["dataset", "query_id"]
# A system that has a ranking and no context has lost the gold that is ranked lower than this.
_RANKS_THAT_COUNT = 5


class Side(NamedTuple):
    """One of the two systems. Its lists have an entry for each question."""

    config_id: str
    label: str
    # Its rows of `queries`.
    rows: list[dict[str, Any]]
    scores: np.ndarray
    gold: list[list[GoldFate]]
    # Where it lost gold, in words.
    losses: list[list[str]]


class Diff:
    """It holds the questions that both systems have, by data set and id."""

    def __init__(
        self,
        run: RunFolder,
        first: str,
        second: str,
        metric: str | None = None,
        datasets: Sequence[str] = (),
        variant: str = "original",
    ) -> None:
        self.run, self.variant, self.datasets = run, variant, run.select_datasets(*datasets)
        if variant not in VARIANTS:
            raise unknown("variant", variant, VARIANTS)
        if metric is not None and metric not in run.metrics:
            raise unknown("metric", metric, run.metrics)
        configurations = Configurations(run)
        self._seeds = [configurations.seeds_of(configurations.find(name)) for name in (first, second)]
        config_ids = [seeds[0] for seeds in self._seeds]
        if config_ids[0] == config_ids[1]:
            raise InputError(f"{first!r} and {second!r} are the same configuration. Name two different ones.")
        frames = self._read_shared(config_ids)
        self.metric = self._deciding_metric(frames, metric)
        self.sides = [self._side(config_id, frame) for config_id, frame in zip(config_ids, frames, strict=True)]
        self.differences = np.round(self.sides[0].scores - self.sides[1].scores, 9)
        # 1 where the first system wins, −1 where the second does, 0 for a tie and NaN where either has no score.
        self.wins = np.sign(self.differences) * (-1 if self.metric.higher_is_better is False else 1)

    @cached_property
    def questions(self) -> pd.DataFrame:
        """A row per question. The columns of the first system end in `_a`, and those of the second in `_b`."""
        first, second = self.sides
        about = pd.DataFrame(first.rows, columns=[*_KEY, "question", "question_type", "gold_answers"])
        winners = [{1: first.label, -1: second.label}.get(win) for win in self.wins]
        frame = about.assign(metric=self.metric.name, winner=winners, difference=self.differences)
        for side, suffix in zip(self.sides, "ab", strict=True):
            frame[f"score_{suffix}"] = side.scores
            for column in ("status", "answer"):
                frame[f"{column}_{suffix}"] = [row[column] for row in side.rows]
            frame[f"gold_lost_{suffix}"] = ["; ".join(losses) for losses in side.losses]
        return frame

    @cached_property
    def totals(self) -> pd.DataFrame:
        """By data set, and for all: the first seed's wins and ties, and the report's paired difference and its p."""
        grid = Grid(self.run, self.datasets, [config_id for seeds in self._seeds for config_id in seeds])
        measured = grid.load([self.metric.name])[self.metric.name]
        first, second = (measured.averaged([grid.config_ids.get_indexer(seeds)]) for seeds in self._seeds)
        rows_of = self.questions.groupby("dataset").indices
        estimates, p_values = first.less(second, [each for each in grid.strata(self.variant) if each.name in rows_of])
        totals = {}
        for name, estimate in estimates.items():
            wins = self.wins[rows_of.get(name, slice(None))]
            counts = {"wins_a": (wins == 1).sum(), "wins_b": (wins == -1).sum(), "ties": (wins == 0).sum()}
            numbers = {field: values[0] for field, values in estimate._asdict().items()}
            totals[name] = counts | numbers | {"p_value": p_values[name][0]}
        return pd.DataFrame.from_dict(totals, orient="index")

    def won_by(self, side: int) -> np.ndarray:
        """The places of the questions that the first (0) or second (1) system wins, the widest margins first."""
        places = np.flatnonzero(self.wins == (-1 if side else 1))
        return places[np.argsort(-np.abs(self.differences[places]), kind="stable")]

    def _read_shared(self, config_ids: list[str]) -> list[pd.DataFrame]:
        rows = self.run.read("queries", config_id=config_ids, dataset=self.datasets, variant=self.variant)
        rows = rows[rows.duplicated(_KEY, keep=False)].sort_values("query_id")
        if rows.empty:
            message = f"The two systems have no question of the variant {self.variant!r} in common."
            raise InputError(" ".join([message, *self.run.warnings]))
        rows = rows.sort_values("dataset", key=lambda names: names.map(self.datasets.index), kind="stable")
        return [rows[rows["config_id"] == config_id] for config_id in config_ids]

    def _deciding_metric(self, frames: list[pd.DataFrame], wanted: str | None) -> Column:
        # Nothing is to be found for an unanswerable question, so what counts is whether it was refused.
        usual = _USUAL_METRICS if self.variant == "original" else ("abstained",)
        for name in [wanted] if wanted else usual:
            if np.isfinite(_scores(frames[0], name) - _scores(frames[1], name)).any():
                return self.run.metrics[name]
        lacking = f"`{wanted}`" if wanted else "an answer's score or a retrieval score"
        raise InputError(f"No question has {lacking} under both systems, so neither can win one.")

    def _side(self, config_id: str, frame: pd.DataFrame) -> Side:
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
        titles = self.run.titles if (frame["gold_match"] == "document").any() else {}
        gold = [gold_fates(row, titles) for row in rows]
        label = self.run.configs["label"][config_id]
        return Side(config_id, label, rows, _scores(frame, self.metric.name), gold, list(map(_losses, rows, gold)))


def _scores(rows: pd.DataFrame, metric: str) -> np.ndarray:
    return (rows["status"] == metric if metric in SHARES else rows[metric]).to_numpy(float, na_value=np.nan)


def _losses(row: dict[str, Any], gold: list[GoldFate]) -> list[str]:
    if row["status"] == "failed":
        return ["the question failed"]
    if row["variant"] != "original":
        return ["there is no gold to find"]
    if not gold:
        return ["no gold is labelled"]
    if fates := [judgment.fate for judgment in gold if judgment.fate]:
        lost = [FATE_WORDS.get(fate, fate) for fate in dict.fromkeys(fates) if fate != "kept"]
        return lost or ["nowhere, it is all in the context"]
    if row["ranked_ids"] is None or not len(row["ranked_ids"]):
        return ["no retrieval is recorded"]
    if all(judgment.rank and judgment.rank <= _RANKS_THAT_COUNT for judgment in gold):
        return [f"nowhere, it is all in the first {_RANKS_THAT_COUNT}"]
    return [f"not in the first {_RANKS_THAT_COUNT}"]
