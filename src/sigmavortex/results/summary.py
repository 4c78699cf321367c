"""The `summary` table: every metric's mean or median, its interval and n."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from sigmavortex.results import schemas
from sigmavortex.results.derived_files import SUMMARY_FILE, refuse_links
from sigmavortex.results.grid import Grid
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.results.statistics import RESAMPLES, means, medians

# These bound the memory: how many values are loaded at once, and how many are resampled at once.
_CELLS_LOADED = 16_000_000
_CELLS_RESAMPLED = 2_000_000


def write_summary(run: RunFolder) -> None:
    refuse_links(run.location, ["summary"])
    table = pa.Table.from_pandas(summarize(Grid(run)), schemas.SUMMARY, preserve_index=False)
    (run.location / SUMMARY_FILE).write_table(table.replace_schema_metadata(schemas.SUMMARY.metadata))


def read_summary(run: RunFolder) -> pd.DataFrame:
    """The stored table of a finished run. An unfinished run's could be stale, so it is computed."""
    return run.read("summary") if run.finished and run.parts("summary") else summarize(Grid(run))


def summarize(grid: Grid) -> pd.DataFrame:
    """A row per data set, configuration, variant and metric that has any value."""
    metrics = grid.metrics
    metrics_at_once = max(1, _CELLS_LOADED // max(1, len(grid.questions) * len(grid.config_ids)))
    pieces: list[pd.DataFrame] = []
    for start in range(0, len(metrics), metrics_at_once):
        pieces += _estimates(grid, grid.load(metrics[start : start + metrics_at_once]))
    if not pieces:
        return schemas.SUMMARY.empty_table().to_pandas()
    summary = pd.concat(pieces).query("n > 0")
    summary["system"] = summary["config_id"].map(grid.run.configs["system"])
    orders = {"dataset": grid.datasets, "config_id": grid.config_ids, "variant": grid.variants, "metric": metrics}
    # `pooled` is in no list, so its position is −1, which the modulo puts last.
    positions = [pd.Index(order).get_indexer(summary[column]) % (len(order) + 1) for column, order in orders.items()]
    return summary.iloc[np.lexsort(positions[::-1])][schemas.SUMMARY.names].reset_index(drop=True)


def _estimates(grid: Grid, matrices: dict[str, np.ndarray]) -> Iterator[pd.DataFrame]:
    """Rows of the summary for these metrics. Many pairs of metric and configuration are resampled together."""
    pairs_at_once = max(8, _CELLS_RESAMPLED // max(len(grid.questions), RESAMPLES))
    strata_by_variant = {variant: grid.strata(variant) for variant in grid.variants}
    for statistic, estimator in (("mean", means), ("median", medians)):
        pairs = [
            (metric, column)
            for metric, matrix in matrices.items()
            if grid.run.metrics[metric].statistic == statistic
            for column in np.flatnonzero(~np.isnan(matrix).all(axis=0))
        ]
        for start in range(0, len(pairs), pairs_at_once):
            chosen = pairs[start : start + pairs_at_once]
            values = np.column_stack([matrices[metric][:, column] for metric, column in chosen])
            metrics, columns = map(list, zip(*chosen, strict=True))
            keys = {"metric": metrics, "config_id": grid.config_ids[columns]}
            for variant, strata in strata_by_variant.items():
                for dataset, estimate in estimator(values, strata).items():
                    yield pd.DataFrame({"dataset": dataset, "variant": variant} | keys | estimate._asdict())
