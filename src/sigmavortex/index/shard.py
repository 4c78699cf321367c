"""Lookups in one shard, in the corpus's row numbers."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sigmavortex.errors import InputError
from sigmavortex.index.dense import Span
from sigmavortex.index.folder import IndexFolder, with_id_lookup
from sigmavortex.index.lexical.matching import Postings
from sigmavortex.index.parts import PASSAGES, Part, as_matrix, postings_part, read_part
from sigmavortex.index.ranking import View
from sigmavortex.model_io import unit_length


class Lookup(NamedTuple):
    """A call of one of a shard's methods."""

    folder: IndexFolder
    shard: int
    method: str
    arguments: tuple[Any, ...]


class Shard:
    def __init__(self, folder: IndexFolder, number: int) -> None:
        self._folder, self._number = folder, number
        self._start, self._stop = folder.starts[number : number + 2]
        self.part, self.postings = cache(self._read), cache(self._open_postings)

    def _read(self, name: str, is_scattered: bool = False) -> pa.RecordBatch:
        file = self._folder.file(name, self._number)
        part = read_part(file, is_scattered=is_scattered)
        if len(part) != self._stop - self._start and not name.startswith("postings"):
            raise InputError(f"{file} was made for other shards. Delete {file.parent} and run the same command again.")
        return part

    def _open_postings(self, field: str) -> Postings:
        lengths = self.part(Part("field", field=field).name)["length"].to_numpy()
        return Postings(self.part(postings_part(field).name), lengths, self._start)

    def _within(self, views: Sequence[View]) -> list[View]:
        return [view.within(self._start, self._stop) for view in views]

    def span(self, part: str, is_scattered: bool = False) -> Span:
        return Span(self._start, as_matrix(self.part(part, is_scattered)["vector"]))

    def count_over(self, part: Part, queries: np.ndarray, thresholds: np.ndarray, views: Sequence[View]) -> np.ndarray:
        """[queries, thresholds]: how many passages that a query may see have at least each rising cosine to it."""
        vectors = self.span(part.name).vectors
        cosines = queries @ (vectors if part.encoder and part.encoder.gives_unit_vectors else unit_length(vectors)).T
        rows = np.arange(len(vectors))
        seen = (np.sort(row[view.visible(rows)]) for row, view in zip(cosines, self._within(views), strict=True))
        return np.array([len(rising) - np.searchsorted(rising, thresholds) for rising in seen])

    def frequencies(self, field: str, keys: np.ndarray) -> np.ndarray:
        return self.postings(field).frequencies(keys)

    def total_length(self, field: str) -> int:
        return self.postings(field).total_length

    def take(self, part: str, columns: list[str], rows: np.ndarray) -> pa.RecordBatch:
        return self.part(part, is_scattered=True).select(columns).take(rows - self._start)

    @cached_property
    def _ids(self) -> tuple[np.ndarray, np.ndarray]:
        passages = with_id_lookup(self.part(PASSAGES.name))
        return passages["id_key"].to_numpy(), passages["id_row"].to_numpy()

    def locate(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places among these ids' keys of those that the shard holds, and their rows."""
        own_keys, rows = self._ids
        places = np.minimum(np.searchsorted(own_keys, keys), len(own_keys) - 1)
        held = np.flatnonzero(own_keys[places] == keys)
        return held, rows[places[held]].astype(np.int64) + self._start
