"""What every kind of file is read into."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

# A record's place, such as `dev.jsonl, line 7`, and the record as the file holds it.
Placed = tuple[str, Any]


class Batch(NamedTuple):
    """Consecutive records. Large files are read fast because most work is done once for a batch."""

    records: Sequence[Any]
    # The place of the record at a position in the batch, for messages.
    place: Callable[[int], str]
    # Whether quotation marks at the start of a table's cells were taken as text.
    is_unquoted: bool = False

    @classmethod
    def of(cls, placed: list[Placed]) -> "Batch":
        return cls([record for _, record in placed], lambda position: placed[position][0])

    @classmethod
    def numbered(cls, records: Sequence[Any], prefix: str, first: int) -> "Batch":
        return cls(records, lambda position: f"{prefix} {first + position}")

    def placed(self) -> Iterator[Placed]:
        return ((self.place(position), record) for position, record in enumerate(self.records))


class Wanted(NamedTuple):
    """What the caller is looking for. It picks a table's header, a workbook's sheet and a JSON object's list."""

    columns: Collection[str] = ()
    sheet: str | None = None


def in_batches(placed: Iterable[Placed], size: int = 256) -> Iterator[Batch]:
    stream = iter(placed)
    while some := list(islice(stream, size)):
        yield Batch.of(some)
