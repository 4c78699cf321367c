"""The `summary` table: every metric's mean or median, its interval and n."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from sigmavortex.results.grid import Grid
from sigmavortex.results.measurements import Measurement
from sigmavortex.results.stored import schemas
from sigmavortex.results.stored.derived_files import SUMMARY_FILE, refuse_links
from sigmavortex.results.stored.run_folder import RunFolder

# These bound the memory: how many values are loaded at once, and how many are summarised at once.
_CELLS_LOADED = 16_000_000
_CELLS_SUMMARISED = 2_000_000


def write_summary(run: RunFolder) -> None:
    refuse_links(run.location, ["summary"])
    table = pa.Table.from_pandas(summarize(Grid(run)), schemas.SUMMARY, preserve_index=False)
    (run.location / SUMMARY_FILE).write_table(table.replace_schema_metadata(schemas.SUMMARY.metadata))


def read_summary(run: RunFolder) -> pd.DataFrame:
    """The stored table of a finished run. An unfinished run's could be stale, so it is computed."""
    return run.read("summary") if run.finished and run.parts("summary") else summarize(Grid(run))


def summarize(grid: Grid, metrics: Sequence[str] = (), seeds: Mapping[str, list[str]] | None = None) -> pd.DataFrame:
    """A row per data set, configuration, variant and metric that has any value.

    `seeds` puts other rows in the place of the configurations: under each id, the mean of the configurations listed.
    """
    metrics, seeds = metrics or grid.metrics, seeds or {config_id: [config_id] for config_id in grid.config_ids}
    columns = {config_id: grid.config_ids.get_indexer(ids).tolist() for config_id, ids in seeds.items()}
    metrics_at_once = max(1, _CELLS_LOADED // max(1, len(grid.questions) * len(grid.config_ids)))
    pieces: list[pd.DataFrame] = []
    for start in range(0, len(metrics), metrics_at_once):
        pieces += _estimates(grid, grid.load(metrics[start : start + metrics_at_once]), columns)
    if not pieces:
        return schemas.SUMMARY.empty_table().to_pandas()
    summary, systems = pd.concat(pieces).query("n > 0"), grid.run.configs["system"]
    summary["system"] = summary["config_id"].map({config_id: systems[ids[0]] for config_id, ids in seeds.items()})
    orders = {"dataset": grid.datasets, "config_id": list(seeds), "variant": grid.variants, "metric": metrics}
    # `pooled` is in no list, so its position is −1, which the modulo puts last.
    positions = [pd.Index(order).get_indexer(summary[column]) % (len(order) + 1) for column, order in orders.items()]
    return summary.iloc[np.lexsort(positions[::-1])][schemas.SUMMARY.names].reset_index(drop=True)


def _estimates(grid: Grid, loaded: dict[str, Measurement], columns: dict[str, list[int]]) -> Iterator[pd.DataFrame]:
    at_once = max(8, _CELLS_SUMMARISED // max(len(grid.questions), 1))
    strata_by_variant = {variant: grid.strata(variant) for variant in grid.variants}
    for metric, measurement in loaded.items():
        for start in range(0, len(columns) if measurement.is_expected.any() else 0, at_once):
            config_ids = list(columns)[start : start + at_once]
            chosen = measurement.averaged([columns[config_id] for config_id in config_ids])
            for variant, strata in strata_by_variant.items():
                for dataset, estimate in chosen.estimates(strata).items():
                    keys = {"dataset": dataset, "variant": variant, "metric": metric, "config_id": config_ids}
                    yield pd.DataFrame(keys | estimate._asdict())
