"""The table of the passages that a run's other tables name."""

import uuid
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.executors.services import Services
from sigmavortex.index.brought import IndexWithBrought
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import PASSAGES
from sigmavortex.results.stored import parts, schemas
from sigmavortex.storage import Location

_PASSAGES_PER_PART = 100_000
# The folder in which tasks leave a server's passages, and how their parts of `passages` are named.
_BROUGHT = "brought"
_NAMING_COLUMNS = {
    "queries": ["ranked_ids", "context_ids", "overflow_ids", "gold_ids"],
    "traces": ["passage_ids"],
    "candidates": ["passage_id"],
}


class PassageSource(NamedTuple):
    dataset: str
    folder: IndexFolder
    # The ids that the data set's file gave to its own paragraphs. The index has those of a corpus file.
    held_source_ids: Mapping[str, str]


def write_passages(services: Services, out: Location, sources: list[PassageSource]) -> None:
    """A passage gets one row, and another only where a later data set has another id of its own for it."""
    named = _named_in(out)
    first_source_ids: dict[str, str | None] = {}
    for part in (out / "passages").children():
        if not part.name.startswith(_BROUGHT):
            part.remove()
    _gather_brought(out, named)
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


def keep_brought(out: Location, dataset: str, index: IndexWithBrought) -> None:
    """No index has a server's passages, so each task stores those that it was brought."""
    rows = [
        (*passage, index.hits[row].source_id or None, dataset) for row, passage in enumerate(index.brought, index.size)
    ]
    if rows:
        table = pa.table(list(zip(*rows, strict=True)), schema=schemas.PASSAGES)
        (out / _BROUGHT / f"{uuid.uuid4().hex}.parquet").write_table(table)


def _gather_brought(out: Location, named: set[str]) -> None:
    stored = [part for part in (out / "passages").children() if part.name.startswith(_BROUGHT)]
    lacking = named.difference(*(part.read_table(["passage_id"])[0].to_pylist() for part in stored))
    waiting, number, left = list[pa.Table](), len(stored), (out / _BROUGHT).children()
    for part in left:
        ids = (table := part.read_table())["passage_id"].to_pylist()
        waiting.append(table.filter(pa.array([key in lacking for key in ids], pa.bool_())))
        lacking.difference_update(ids)
        if part is left[-1] or sum(map(len, waiting)) >= _PASSAGES_PER_PART:
            (out / "passages" / f"{_BROUGHT}-{number:05}.parquet").write_table(pa.concat_tables(waiting))
            waiting, number = [], number + 1
    (out / _BROUGHT).remove()


def _named_in(out: Location) -> set[str]:
    named: set[str] = set()
    for table, columns in _NAMING_COLUMNS.items():
        for part in parts.listed(out / table):
            for rows in parts.row_groups(part, columns):
                for ids in rows:
                    named.update((pc.list_flatten(ids) if pa.types.is_list(ids.type) else ids).unique().to_pylist())
    return named
