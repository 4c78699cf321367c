"""A corpus: passages in memory, or a file that is streamed."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import xxhash

from sigmavortex.datasets.fields import FIELDS, PASSAGE_FIELDS, Record, as_text, blame, pick
from sigmavortex.datasets.files import read_file, with_fields
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.records import Passage

# The file's own id (or nothing), title and text.
Row = tuple[str, str, str]


def passage_row(place: str, record: Record) -> Row:
    if not any(name in record for name in FIELDS["passage_text"]):
        raise InputError(
            f"{place} has no text column. It has: {', '.join(list(record)[:30])}. "
            "Name yours with `columns: {passage_text: NAME}`, or for questions `columns: {question: NAME}`."
        )
    with blame(place):
        body = pick(record, "passage_text")
        title, text = as_text(pick(record, "passage_title")), as_text(body)
        if body is record.get("contents") and "\n" in text:
            # FlashRAG: the title, perhaps in quotation marks, is the first line.
            first, _, rest = (part.strip() for part in text.partition("\n"))
            if len(first) > 1 and first[0] == first[-1] == '"':
                first = first[1:-1].replace('""', '"')
            if title in ("", first) and not str(body).startswith("\n"):
                title, text = first, rest
        return as_text(pick(record, "passage_id")), title, text


def passage_rows(path: Path, columns: Mapping[str, str]) -> Iterator[Row]:
    columns = {name: column for name, column in columns.items() if name in PASSAGE_FIELDS}
    with closing(read_file(path, columns.values())) as records:
        for place, record in with_fields(records, columns):
            yield passage_row(place, record)


@dataclass(frozen=True)
class Corpus:
    """The rows of `file`, if any, and then the passages `held`."""

    held: Sequence[Passage] = ()
    file: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    titles: bool = True

    def rows(self) -> Iterator[Row]:
        """Every row as its source gives it, repeats and blanks included."""
        if self.file:
            yield from passage_rows(self.file, self.columns)
        yield from self.held

    def passage(self, title: str, text: str) -> Passage:
        return Passage.of(title if self.titles else "", text)

    def numbered(self, notes: Counter[str]) -> Iterator[tuple[int, Passage]]:
        """The distinct passages, each with the number of its row, from 0."""
        seen = _SeenIds()
        for number, (_, title, text) in enumerate(self.rows()):
            if not text:
                notes["blank_passages"] += 1
            elif seen.add((passage := self.passage(title, text)).id):
                yield number, passage
            else:
                notes["repeated_passages"] += 1

    @cached_property
    def fingerprint(self) -> str:
        digest = xxhash.xxh3_128()
        if self.file:
            with self.file.open("rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
        mapping = {name: column for name, column in self.columns.items() if self.file and name in PASSAGE_FIELDS}
        return fingerprint(digest.hexdigest(), mapping, [passage.id for passage in self.held], self.titles)


class _SeenIds:
    """A set of passage ids at 8 bytes each. Python's own would take 2 GB for Wikipedia's 21 million."""

    MERGE_AT = 1 << 18

    def __init__(self) -> None:
        self.sorted = array("Q")
        self.recent: set[int] = set()

    def add(self, passage_id: str) -> bool:
        """Whether the id is new."""
        key = int(passage_id, 16)
        at = bisect_left(self.sorted, key)
        if key in self.recent or (at < len(self.sorted) and self.sorted[at] == key):
            return False
        self.recent.add(key)
        if len(self.recent) >= self.MERGE_AT:
            self.sorted.extend(sorted(self.recent))
            np.frombuffer(self.sorted, np.uint64).sort(kind="stable")  # merges the two sorted runs in place
            self.recent.clear()
        return True
