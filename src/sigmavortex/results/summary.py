"""The `summary` table: every metric's mean, interval and n."""

import numpy as np
import pandas as pd
import pyarrow as pa

from sigmavortex.results import schemas
from sigmavortex.results.grid import Grid
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.results.statistics import RESAMPLES, Estimate, means, medians

# ESR is unbounded, so one clean window would decide its mean.
MEDIAN_METRICS = ("esr",)
_CELLS_LOADED = 16_000_000
_CELLS_RESAMPLED = 2_000_000


def write_summary(run: RunFolder) -> None:
    table = pa.Table.from_pandas(summarize(Grid(run)), schemas.SUMMARY, preserve_index=False)
    (run.location / "summary" / "part-0.parquet").write_table(table.replace_schema_metadata(schemas.SUMMARY.metadata))


def read_summary(run: RunFolder) -> pd.DataFrame:
    """The stored table of a finished run. An unfinished run's could be stale, so it is computed."""
    return run.read("summary") if run.finished and run.parts("summary") else summarize(Grid(run))


def summarize(grid: Grid) -> pd.DataFrame:
    """A row per data set, configuration, variant and metric that has any value."""
    metrics, cells = grid.metrics, max(1, len(grid.questions) * len(grid.config_ids))
    step = max(1, _CELLS_LOADED // cells)
    pieces = []
    for start in range(0, len(metrics), step):
        pieces += _summarize(grid, grid.load(metrics[start : start + step]))
    if not pieces:
        return schemas.SUMMARY.empty_table().to_pandas()
    summary = pd.concat(pieces).query("n > 0")
    summary["system"] = summary["config_id"].map(grid.run.configs["system"])
    orders = {"dataset": grid.datasets, "config_id": grid.config_ids, "variant": grid.variants, "metric": metrics}
    # A stable sort by position, in which `pooled`, being in no list, comes last.
    keys = [pd.Index(order).get_indexer(summary[column]) % (len(order) + 1) for column, order in orders.items()]
    return summary.iloc[np.lexsort(keys[::-1])][schemas.SUMMARY.names].reset_index(drop=True)


def _summarize(grid: Grid, matrices: dict[str, np.ndarray]) -> list[pd.DataFrame]:
    pieces = []
    step = max(8, _CELLS_RESAMPLED // max(len(grid.questions), RESAMPLES))
    strata = {variant: grid.strata(variant) for variant in grid.variants}
    for statistic in (means, medians):
        columns = [
            (metric, column)
            for metric, matrix in matrices.items()
            if (metric in MEDIAN_METRICS) == (statistic is medians)
            for column in np.flatnonzero(~np.isnan(matrix).all(axis=0))
        ]
        for start in range(0, len(columns), step):
            chosen = columns[start : start + step]
            values = np.column_stack([matrices[metric][:, column] for metric, column in chosen])
            names, positions = map(list, zip(*chosen, strict=True))
            about = {"metric": names, "config_id": grid.config_ids[positions]}
            pieces += [
                _frame(estimate, dataset=dataset, variant=variant, **about)
                for variant in strata
                for dataset, estimate in statistic(values, strata[variant]).items()
            ]
    return pieces


def _frame(estimate: Estimate, **about: object) -> pd.DataFrame:
    return pd.DataFrame(about | estimate._asdict())
