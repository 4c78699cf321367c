"""Reading a run folder, finished or not."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.errors import InputError, unknown
from sigmavortex.results.stored import schemas
from sigmavortex.results.stored.column_type import Column, is_numeric
from sigmavortex.results.stored.columns import TABLES, declared, declared_metrics, user_metric
from sigmavortex.results.stored.parts import listed, opened_or_recovered
from sigmavortex.results.stored.run_record import RunRecord
from sigmavortex.storage import Location
from sigmavortex.terminal import plain

UNFINISHED = "UNFINISHED RUN: these are only the questions done so far. Run the same command again to resume."
_BATCH_ROWS, _BATCH_BYTES = 100_000, 64 << 20
# Release 0.1.0 gave each block of questions one part for this many configurations.
_CONFIGS_PER_UNCOUNTED_PART = 256


class _Footers(NamedTuple):
    """What the footers of a table's parts say together."""

    schema: pa.Schema
    rows: int


class RunFolder:
    """A run's record and its tables. A finished run that lacks a part is refused."""

    def __init__(self, place: str | Path | Location) -> None:
        self.location = Location.of(place)
        self.record = RunRecord.read(self.location)
        self._parts: dict[str, list[Location]] = {}
        self._footers: dict[str, _Footers] = {}
        if self.finished and (loss := self._loss()):
            raise InputError(
                f"{self.location} is a finished run, but {loss}. Copy the whole folder again, or run its job again "
                "with this folder as --out, which writes what is missing."
            )

    @property
    def info(self) -> dict[str, Any]:
        """The record as a plain mapping, with just the keys that `run.json` has."""
        return self.record.model_dump(mode="json", exclude_unset=True)

    @property
    def name(self) -> str:
        return self.record.name or self.location.name

    @property
    def finished(self) -> bool:
        return self.record.finished

    @property
    def warnings(self) -> list[str]:
        """What a command must say about this run. It may quote a server, so it belongs in no table or figure."""
        if not self.finished:
            return [UNFINISHED]
        if failed := self.record.failed:
            reason = f" The first says: {plain(reason.rstrip('.'))}." if (reason := self.record.first_failure) else ""
            return [
                f"{failed:,} rows failed and count as wrong answers.{reason} Where the cause has passed, the same "
                "command tries them again."
            ]
        return []

    @cached_property
    def configs(self) -> pd.DataFrame:
        """The configurations in the job's order, indexed by `config_id`."""
        return self.read("configs").set_index("config_id")

    @cached_property
    def titles(self) -> dict[str, str]:
        return self.read("passages", ["passage_id", "title"]).set_index("passage_id")["title"].to_dict()

    def source_ids(self, dataset: str) -> dict[str, str]:
        """By passage id, the id that the data set's corpus gave the passage, for those that have one."""
        by_passage: dict[str, str | None] = {}
        for batch in self.batches("passages", ["passage_id", "source_id", "source_dataset"]):
            for passage_id, source_id, owner in zip(*batch.to_pydict().values(), strict=True):
                if owner == dataset or passage_id not in by_passage:
                    by_passage[passage_id] = source_id
        return {passage_id: source_id for passage_id, source_id in by_passage.items() if source_id}

    @cached_property
    def user_metrics(self) -> list[str]:
        """The numeric columns of `queries` that users' plug-ins computed.

        An older run's plug-in may have a name that has since been declared. Its parameter in `configs` tells it apart.
        """
        built_in = {name for name in declared("queries") if f"plugins.{name}.metric" not in self.configs}
        stored = self._read_footers("queries").schema
        return [field.name for field in stored if field.name not in built_in and is_numeric(field.type)]

    @cached_property
    def metrics(self) -> dict[str, Column]:
        """All that can be summarised over questions: the stored columns in their order, then the other metrics."""
        metrics = declared_metrics() | {name: user_metric(name) for name in self.user_metrics}
        stored = self._read_footers("queries").schema.names
        return {name: metrics[name] for name in (*stored, *metrics) if name in metrics}

    def select(self, *systems: str) -> pd.DataFrame:
        """For each name, the configuration with this label, or else this system's. With no name, all of them."""
        # A label's minus sign is not on most keyboards.
        labels = self.configs["label"].str.replace("−", "-")
        is_chosen = pd.Series(not systems, self.configs.index)
        for name in systems:
            has_label, has_system = labels == name.replace("−", "-"), self.configs["system"] == name
            if not (has_label | has_system).any():
                raise unknown("system", name, {*self.configs["system"], *labels[:20]})
            is_chosen |= has_label if has_label.any() else has_system
        return self.configs[is_chosen]

    def select_datasets(self, *names: str) -> list[str]:
        """With no name, all of them. A name that the run lacks is an error."""
        if lacking := [name for name in names if name not in self.record.datasets]:
            raise unknown("data set", lacking[0], self.record.datasets)
        return list(dict.fromkeys(names or self.record.datasets))

    def parts(self, table: str) -> list[Location]:
        """Listed once, so that every pass over a run that is still being written sees the same rows."""
        if not self._parts.get(table):
            self._parts[table] = listed(self.location / table)
        return self._parts[table]

    def count_parts(self) -> dict[str, int]:
        """For `RunRecord.parts`, once the tables are written. The summary can be computed again, and is left out."""
        return {table: len(self.parts(table)) for table in TABLES if table != "summary"}

    def schema(self, table: str) -> pa.Schema:
        """The declared columns, also those that an older run lacks, and then users' own."""
        fields = {field.name: field for field in (*schemas.of_table(table), *self._read_footers(table).schema)}
        return pa.schema(fields.values())

    def batches(self, table: str, columns: Sequence[str] | None = None, **equal: Any) -> Iterator[pa.Table]:
        """The table in pieces of bounded size. A column that a part lacks is null.

        A keyword keeps the rows with that value, or with one of a list.
        """
        declared_types = {name: column.type for name, column in declared(table).items()}
        types = declared_types if columns is None else {name: declared_types.get(name, pa.null()) for name in columns}
        waiting: list[pa.Table] = []
        waiting_rows = waiting_bytes = 0
        for rows in (rows for part in self.parts(table) for rows in _read_part(part, columns, equal)):
            waiting.append(_with_columns(rows, types))
            waiting_rows, waiting_bytes = waiting_rows + len(rows), waiting_bytes + rows.nbytes
            if waiting_rows >= _BATCH_ROWS or waiting_bytes >= _BATCH_BYTES:
                yield pa.concat_tables(waiting, promote_options="permissive")
                waiting, waiting_rows, waiting_bytes = [], 0, 0
        if waiting_rows:
            yield pa.concat_tables(waiting, promote_options="permissive")

    def read(self, table: str, columns: Sequence[str] | None = None, **equal: Any) -> pd.DataFrame:
        """The same rows as one frame, which is empty where the run has no such table."""
        if batches := list(self.batches(table, columns, **equal)):
            frame = pa.concat_tables(batches, promote_options="permissive").to_pandas()
        else:
            frame = self.schema(table).empty_table().to_pandas()
        if columns is not None:
            frame = frame.reindex(columns=list(columns))
        if table == "passages" and "passage_id" in frame:
            return frame.drop_duplicates("passage_id", ignore_index=True)
        return frame

    def _read_footers(self, table: str) -> _Footers:
        if not (parts := self.parts(table)):
            return _Footers(pa.schema([]), 0)
        if table not in self._footers:
            schema, rows = pa.schema([]), 0
            for part in parts:
                with _naming_damage(part), opened_or_recovered(part) as parquet:
                    schema = pa.unify_schemas([schema, parquet.schema_arrow], promote_options="permissive")
                    rows += parquet.metadata.num_rows
            self._footers[table] = _Footers(schema, rows)
        return self._footers[table]

    def _loss(self) -> str | None:
        """What a finished run has lost, as the end of a sentence."""
        if self.record.rows is not None and (rows := self._read_footers("queries").rows) < self.record.rows:
            return f"`queries` has only {rows:,} of its {self.record.rows:,} rows"
        for table, expected in (self.record.parts or self._infer_parts()).items():
            present = len(self.parts(table))
            # These large tables only add detail, so they may be left behind as a whole.
            if present < expected and (present or table not in ("candidates", "traces")):
                return f"`{table}` has only {present:,} of its {expected:,} parts"
        return None

    def _infer_parts(self) -> dict[str, int]:
        """The least number of parts in each table, for a record that does not count them, as 0.1.0's does not."""
        if self.record.rows is None:
            return {"configs": 1}
        counts = {"configs": 1, "noise": 1, "passages": len(self.record.datasets)}
        # A block whose questions all failed, or whose corpus has no noise floor, lacks the optional parts.
        if not self.record.failed and len(self.configs) <= _CONFIGS_PER_UNCOUNTED_PART:
            counts["candidates"] = blocks = len(self.parts("queries"))
            if self.parts("exceedance") and self.read("noise", ["dataset"])["dataset"].nunique() == counts["passages"]:
                counts["exceedance"] = blocks
        return counts


def _read_part(part: Location, columns: Sequence[str] | None, equal: dict[str, Any]) -> Iterator[pa.Table]:
    """The rows with the values asked for, a row group at a time."""
    accepted = {
        name: pa.array([values] if isinstance(values, str) else values, pa.string())
        for name, values in equal.items()
        if values is not None
    }
    names = None if columns is None else list(columns)
    with _naming_damage(part), opened_or_recovered(part) as parquet:
        for number in range(parquet.num_row_groups):
            read = partial(parquet.read_row_group, number, use_threads=False)
            if not accepted:
                yield read(names)
                continue
            keys = _with_columns(read(list(accepted)), dict.fromkeys(accepted, pa.string()))
            mask = reduce(pc.and_, (pc.is_in(keys[name], values) for name, values in accepted.items()))
            # Most groups hold none of the rows asked for, and their other columns need not be read.
            if pc.any(mask).as_py():
                yield read(names).filter(mask)


def _with_columns(rows: pa.Table, types: dict[str, pa.DataType]) -> pa.Table:
    """The table with these columns first, null where it lacks them, and then its others."""
    stored = rows.column_names
    if stored[: len(types)] == list(types):
        return rows
    nulls = {name: pa.nulls(len(rows), kind) for name, kind in types.items()}
    return pa.table(nulls | dict(zip(stored, rows.columns, strict=True)))


@contextmanager
def _naming_damage(part: Location) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{part} cannot be read ({error}). Run the job again to rewrite it.") from error
