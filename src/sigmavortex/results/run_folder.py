"""Reading a run folder, finished or not."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sigmavortex.errors import InputError, unknown
from sigmavortex.results import schemas
from sigmavortex.storage import Location

_SCHEMAS = {
    "queries": schemas.QUERIES,
    "candidates": schemas.CANDIDATES,
    "passages": schemas.PASSAGES,
    "configs": schemas.CONFIGS,
    "noise": schemas.NOISE,
    "exceedance": schemas.EXCEEDANCE,
    "summary": schemas.SUMMARY,
}
_BATCH_ROWS = 100_000


class RunFolder:
    """A run's `run.json`, as `info`, and its tables."""

    def __init__(self, place: str | Path | Location) -> None:
        self.location = Location.of(place)
        manifest = self.location / "run.json"
        try:
            self.info: dict[str, Any] = manifest.read_json()
            version = int(self.info["format_version"])
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.location} is not a run folder: it has no run.json.") from None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{manifest} cannot be read as the record of a run: {error!r}") from error
        if version > schemas.FORMAT_VERSION:
            raise InputError(
                f"{self.location} has format version {version}, and this release reads up to "
                f"{schemas.FORMAT_VERSION}. Upgrade sigmavortex."
            )
        self._parts: dict[str, list[Location]] = {}

    @property
    def name(self) -> str:
        return self.info.get("name") or self.location.name

    @property
    def finished(self) -> bool:
        return self.info.get("status") == "finished"

    @property
    def warnings(self) -> list[str]:
        """What must be said wherever this run's figures are shown."""
        if not self.finished:
            return ["UNFINISHED RUN: these are only the questions done so far. Run the same command again to resume."]
        if failed := self.info.get("failed"):
            return [f"{failed:,} rows failed and count as wrong answers. Run the same command again to retry them."]
        return []

    @cached_property
    def configs(self) -> pd.DataFrame:
        """The configurations in the job's order, indexed by `config_id`."""
        return self.read("configs").set_index("config_id")

    @cached_property
    def titles(self) -> dict[str, str]:
        return self.read("passages", ["passage_id", "title"]).set_index("passage_id")["title"].to_dict()

    def select(self, system: str | None, dataset: str | None = None) -> pd.DataFrame:
        """The configuration with this label, or else this system's. A name that the run lacks is an error."""
        if dataset is not None and dataset not in self.info["datasets"]:
            raise unknown("data set", dataset, self.info["datasets"])
        if system is None:
            return self.configs
        # A label's minus sign is not on most keyboards.
        labels = self.configs["label"].str.replace("−", "-")
        for chosen in (labels == system.replace("−", "-"), self.configs["system"] == system):
            if chosen.any():
                return self.configs[chosen]
        raise unknown("system", system, {*self.configs["system"], *labels[:20]})

    def parts(self, table: str) -> list[Location]:
        """Listed once, so that every pass over a run that is still being written sees the same rows."""
        if not self._parts.get(table):
            self._parts[table] = [part for part in (self.location / table).children() if part.name.endswith(".parquet")]
        return self._parts[table]

    def schema(self, table: str) -> pa.Schema:
        """As stored, so with the columns of users' own metrics."""
        if not (parts := self.parts(table)):
            return _SCHEMAS[table]
        try:
            with parts[0].fs.open(parts[0].url, "rb") as file:
                return pq.read_schema(file)
        except (OSError, pa.ArrowException) as error:
            raise _damaged(parts[0], error) from error

    def batches(self, table: str, columns: Sequence[str] | None = None, **equal: Any) -> Iterator[pa.Table]:
        """The table in pieces of bounded size. A keyword keeps the rows with that value, or with one of a list."""
        held: list[pa.Table] = []
        rows = 0
        for part in self.parts(table):
            if (found := _read_part(part, columns, equal)) is not None:
                held.append(found)
                rows += len(found)
            if rows >= _BATCH_ROWS:
                yield pa.concat_tables(held, promote_options="permissive")
                held, rows = [], 0
        if rows:
            yield pa.concat_tables(held, promote_options="permissive")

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


def _read_part(part: Location, columns: Sequence[str] | None, equal: dict[str, Any]) -> pa.Table | None:
    conditions = {name: value for name, value in equal.items() if value is not None}
    names = None if columns is None else list(columns)
    try:
        if not conditions:
            return part.read_table(names)
        keys = part.read_table(list(conditions))
        wanted = (pa.array([each] if isinstance(each, str) else each, pa.string()) for each in conditions.values())
        mask = reduce(pc.and_, map(pc.is_in, (keys[name] for name in conditions), wanted))
        # Most parts hold none of the rows asked for, and their other columns need not be read.
        return part.read_table(names).filter(mask) if pc.any(mask).as_py() else None
    except (OSError, pa.ArrowException) as error:
        raise _damaged(part, error) from error


def _damaged(part: Location, error: Exception) -> InputError:
    return InputError(f"{part} cannot be read ({error}). Run the job again to rewrite it.")
