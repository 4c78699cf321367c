"""Whether a new run scores worse than an old one, by more than the user allows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sigmavortex.errors import InputError, unknown
from sigmavortex.results.grid import Grid
from sigmavortex.results.joined_runs import JoinedRuns, namesakes
from sigmavortex.results.measurements import Measurement
from sigmavortex.results.stored.column_type import Column
from sigmavortex.results.stored.configurations import Configurations
from sigmavortex.results.stored.run_folder import RunFolder


class CheckOutcome(NamedTuple):
    """One metric of one system on one data set, over the questions that both runs have."""

    system: str
    dataset: str
    metric: Column
    old: float
    # NaN where the new run has no value that can be compared.
    new: float
    questions: int
    # For how many of them the new run has no value.
    missing: int
    allowed: float

    @property
    def is_regression(self) -> bool:
        worsening = self.new - self.old if self.metric.higher_is_better is False else self.old - self.new
        return not round(worsening, 9) <= self.allowed

    def __str__(self) -> str:
        missing = f", {self.missing:,} of them missing in the new run" if self.missing else ""
        return (
            f"{'REGRESSION' if self.is_regression else 'ok':<10}  {self.system}, {self.dataset}: {self.metric.name} "
            f"{self.old:.4f} → {self.new:.4f} on {self.questions:,} questions{missing}; {self.allowed:g} is allowed."
        )


def check_runs(
    new: RunFolder,
    old: RunFolder,
    max_drops: Mapping[str, float],
    systems: Sequence[str] = (),
    datasets: Sequence[str] = (),
) -> list[CheckOutcome]:
    """Every chosen system and data set of the old run must be in the new one, so that nothing passes by its absence."""
    if unfinished := [run for run in (new, old) if not run.finished]:
        raise InputError(f"{unfinished[0].location} is not finished, so it cannot be checked.")
    runs = JoinedRuns({"old": old, "new": new})
    for name, allowed in max_drops.items():
        if name not in runs.metrics:
            raise unknown("metric", name, runs.metrics)
        if runs.metrics[name].is_share and allowed >= 1:
            raise InputError(f"`{name}` is a fraction, so any drop would pass. For two points, write {name}=0.02.")
    configurations, chosen = Configurations(runs), old.select(*systems).index
    successors = {old_id: new_id for new_id, old_id in namesakes(configurations.averaged).items()}
    grid = Grid(runs, old.select_datasets(*datasets))
    is_shared, measurements = runs.shared(grid.questions), grid.load(list(max_drops))
    outcomes = []
    for old_id in dict.fromkeys(configurations.mean_id(f"old/{config_id}") for config_id in chosen):
        label = configurations.averaged["label"][old_id]
        if old_id not in successors:
            raise InputError(f"{new.location} has no system {label!r}. Choose those to check with --system.")
        columns = [grid.config_ids.get_indexer(configurations.seeds_of(key)) for key in (old_id, successors[old_id])]
        for stratum in grid.strata():
            rows = stratum.rows[is_shared[stratum.rows]]
            if "new" not in runs.datasets[stratum.name] or not len(rows):
                raise InputError(
                    f"{new.location} has no question of {stratum.name!r} with the old run's text, gold answers and "
                    "scorer. Choose the data sets to check with --dataset."
                )
            for name, allowed in max_drops.items():
                if scores := _scores(measurements[name].averaged(columns), rows):
                    outcomes.append(CheckOutcome(label, stratum.name, runs.metrics[name], *scores, allowed))
    if lacking := [name for name in max_drops if all(outcome.metric.name != name for outcome in outcomes)]:
        raise InputError(f"{old.location} has no value of `{lacking[0]}` to check against.")
    return outcomes


def _scores(pair: Measurement, rows: np.ndarray) -> tuple[float, float, int, int] | None:
    """The old and the new score, on the questions for which the old run has a value, with the counts of `Outcome`.

    Where the new run lacks a value, a score counts as 0. Any other metric cannot be vouched for.
    """
    rows = rows[~np.isnan(pair.values[rows, 0]) & (pair.unknown[rows, 0] == 0)]
    if not len(rows):
        return None
    old, new = pair.values[rows].T
    missing = np.count_nonzero(np.isnan(new) | (pair.unknown[rows, 1] > 0))
    if pair.metric.higher_is_better and old.min() >= 0:
        new = np.nan_to_num(new)
    statistic = np.median if pair.metric.statistic == "median" else np.mean
    return float(statistic(old)), float(statistic(new)), len(rows), int(missing)
