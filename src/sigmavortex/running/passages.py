"""The table of the passages that a run's other tables name."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.executors.services import Services
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import PASSAGES
from sigmavortex.results import schemas
from sigmavortex.storage import Location

_PASSAGES_PER_PART = 100_000
_LISTS = {"queries": ["ranked_ids", "context_ids", "overflow_ids", "gold_ids"], "traces": ["passage_ids"]}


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
    for table, columns in _LISTS.items():
        for part in (out / table).children():
            named.update(key for ids in part.read_table(columns) for key in pc.list_flatten(ids).unique().to_pylist())
    for part in (out / "candidates").children():
        named.update(part.read_table(["passage_id"])[0].unique().to_pylist())
    return named
