"""The table of the passages that a run's other tables name."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.executors.services import Services
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import PASSAGES
from sigmavortex.results import parts, schemas
from sigmavortex.storage import Location

_PASSAGES_PER_PART = 100_000
_NAMING_COLUMNS = {
    "queries": ["ranked_ids", "context_ids", "overflow_ids", "gold_ids"],
    "traces": ["passage_ids"],
    "candidates": ["passage_id"],
}


class Source(NamedTuple):
    dataset: str
    folder: IndexFolder
    # The ids that the data set's file gave to its own paragraphs. The index has those of a corpus file.
    held_source_ids: Mapping[str, str]


def write_passages(services: Services, out: Location, sources: list[Source]) -> None:
    """A passage gets one row, and another only where a later data set has another id of its own for it."""
    named = _named_in(out)
    first_source_ids: dict[str, str | None] = {}
    (out / "passages").remove()
    for number, (dataset, folder, held_source_ids) in enumerate(sources):
        index = services.index(folder)
        rows = np.sort(np.fromiter(index.locate(named).values(), int))
        for start in range(0, max(len(rows), 1), _PASSAGES_PER_PART):
            batch, _ = index.take(
                PASSAGES, ["id", "title", "text", "source_id"], rows[start : start + _PASSAGES_PER_PART]
            )
            stored = zip(batch["id"].to_pylist(), batch["source_id"].to_pylist(), strict=True)
            source_ids = {key: source_id or held_source_ids.get(key) or None for key, source_id in stored}
            is_new = [first_source_ids.get(key, "") != source_id for key, source_id in source_ids.items()]
            first_source_ids |= {key: source_ids[key] for key in source_ids.keys() - first_source_ids.keys()}
            columns = [*batch.columns[:3], list(source_ids.values()), [dataset] * len(batch)]
            table = pa.table(columns, schema=schemas.PASSAGES).filter(pa.array(is_new, pa.bool_()))
            (out / "passages" / f"{number:02}-{start:09}.parquet").write_table(table)


def _named_in(out: Location) -> set[str]:
    named: set[str] = set()
    for table, columns in _NAMING_COLUMNS.items():
        for part in parts.listed(out / table):
            for rows in parts.row_groups(part, columns):
                for ids in rows:
                    named.update((pc.list_flatten(ids) if pa.types.is_list(ids.type) else ids).unique().to_pylist())
    return named
