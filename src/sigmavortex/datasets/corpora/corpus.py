"""A corpus: passages in memory, or a file that is streamed."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sigmavortex.datasets.corpora.chunks import cut_if_long
from sigmavortex.datasets.corpora.passage_files import PassageFile, Rows
from sigmavortex.file_notes import noted
from sigmavortex.hashing import content_hash, fingerprint
from sigmavortex.records import Passage

# The corpus's own id (or nothing), title and text.
Row = tuple[str, str, str]

_HELD_PER_BATCH = 1024


class PassageBatch(NamedTuple):
    """Consecutive distinct passages. The three lists are of one length."""

    passages: list[Passage]
    # The row that each came from, counted from 0. The chunks of a row share its number.
    numbers: list[int]
    # The corpus's own id for that row, or an empty string. Of repeated passages, the first one's.
    source_ids: list[str]


@dataclass(frozen=True)
class Corpus:
    """The rows of `file`, if any, and then the passages `held`."""

    held: Sequence[Passage] = ()
    file: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    titles: bool = True
    # A row of more words than this is cut into chunks.
    chunk_words: int | None = None
    # For the passages `held`, the ids that their file gave them. These are no part of the fingerprint.
    held_source_ids: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def passage_file(self) -> PassageFile | None:
        return PassageFile(self.file, self.columns) if self.file else None

    def row_batches(self) -> Iterator[Rows]:
        """Every row as its source gives it, uncut, with repeats and blanks."""
        if self.passage_file:
            yield from self.passage_file.batches()
        for start in range(0, len(self.held), _HELD_PER_BATCH):
            ids, titles, texts = zip(*self.held[start : start + _HELD_PER_BATCH], strict=True)
            source_ids = [self.held_source_ids.get(passage_id, "") for passage_id in ids]
            # A label may also name a held passage by its hash.
            yield Rows(source_ids, titles, texts, document_ids=ids)

    def rows(self) -> Iterator[Row]:
        for rows in self.row_batches():
            yield from zip(rows.ids, rows.titles, rows.texts, strict=True)

    def passage(self, title: str, text: str) -> Passage:
        return Passage.of(title if self.titles else "", text)

    def passages_of(self, title: str, text: str) -> list[Passage]:
        """What is indexed for a row: its chunks, or nothing if it is blank. A title alone is a passage."""
        if not text and not (title and self.titles):
            return []
        chunks = cut_if_long(title, text, self.chunk_words) if self.chunk_words else [text]
        return [self.passage(title, chunk) for chunk in chunks]

    def batches(self, notes: Counter[str]) -> Iterator[PassageBatch]:
        """The distinct passages, always in one order. `notes` counts the blank and the repeated ones."""
        seen, start = _SeenIds(), 0
        for rows in self.row_batches():
            batch = self._passages_in(rows, start, notes)
            start += len(rows.ids)
            is_new = seen.add([passage.id for passage in batch.passages])
            if not all(is_new):
                notes["repeated_passages"] += is_new.count(False)
                passages, numbers, source_ids = batch
                batch = PassageBatch(
                    list(compress(passages, is_new)),
                    list(compress(numbers, is_new)),
                    list(compress(source_ids, is_new)),
                )
            yield batch

    def numbered(self, notes: Counter[str]) -> Iterator[tuple[int, Passage]]:
        """The distinct passages, each with the number of its row, from 0."""
        for batch in self.batches(notes):
            yield from zip(batch.numbers, batch.passages, strict=True)

    def _passages_in(self, rows: Rows, start: int, notes: Counter[str]) -> PassageBatch:
        if not self.chunk_words and "" not in rows.texts:
            titles = rows.titles if self.titles else [""] * len(rows.ids)
            passages = list(map(Passage.of, titles, rows.texts))
            return PassageBatch(passages, list(range(start, start + len(passages))), list(rows.ids))
        batch = PassageBatch([], [], [])
        for number, (source_id, title, text, _) in enumerate(zip(*rows, strict=True), start):
            if not (passages := self.passages_of(title, text)):
                notes["blank_passages"] += 1
            batch.passages.extend(passages)
            batch.numbers.extend([number] * len(passages))
            batch.source_ids.extend([source_id] * len(passages))
        return batch

    @cached_property
    def fingerprint(self) -> str:
        """Stored indices are found by this, so it changes only where the passages do."""
        how = "fingerprint", dict(self.columns), self.titles, self.chunk_words, [passage.id for passage in self.held]
        return noted(self.file, how, self._read_fingerprint)

    @cached_property
    def size(self) -> int:
        """The number of distinct passages."""
        return noted(self.file, ("size", self.fingerprint), lambda: sum(1 for _ in self.numbered(Counter())))

    def _read_fingerprint(self) -> str:
        mapping, rules = {}, set()
        if self.passage_file:
            mapping, rules = self.passage_file.mapping, set(self.passage_file.special_rules())
        if any(passage.title and not passage.text for passage in self.held):
            rules.add("title_only")
        if not self.titles:
            rules.discard("title_only")
        if self.chunk_words:
            rules.add(f"chunk_words={self.chunk_words}, by section")
        held_ids = [passage.id for passage in self.held]
        content = content_hash(self.file) if self.file else content_hash()
        return fingerprint(content, mapping, held_ids, self.titles, *sorted(rules))


class _SeenIds:
    """A set of passage ids at 8 bytes each. Python's own would take 2 GB for Wikipedia's 21 million."""

    MERGE_AT = 1 << 18

    def __init__(self) -> None:
        self._sorted = array("Q")
        self._recent: set[int] = set()

    def add(self, passage_ids: list[str]) -> list[bool]:
        """For each id, whether it is new."""
        keys = np.frombuffer(bytes.fromhex("".join(passage_ids)), np.uint64)
        is_new, recent = self._not_among_sorted(keys), self._recent
        for position, key in enumerate(keys.tolist()):
            if key in recent:
                is_new[position] = False
            elif is_new[position]:
                recent.add(key)
        if len(self._recent) >= self.MERGE_AT:
            self._sorted.frombytes(np.sort(np.fromiter(self._recent, np.uint64)).tobytes())
            np.frombuffer(self._sorted, np.uint64).sort(kind="stable")  # merges the two sorted runs in place
            self._recent.clear()
        return is_new

    def _not_among_sorted(self, keys: np.ndarray) -> list[bool]:
        if not self._sorted:
            return [True] * len(keys)
        known = np.frombuffer(self._sorted, np.uint64)
        return (known.take(known.searchsorted(keys), mode="clip") != keys).tolist()
