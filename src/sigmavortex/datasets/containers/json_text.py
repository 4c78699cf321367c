"""Streams the records of a JSON array, of JSON Lines, or of one JSON object that holds them."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from sigmavortex.datasets.containers.batch import Batch, Placed, Wanted, in_batches
from sigmavortex.datasets.containers.json_objects import records_in
from sigmavortex.datasets.limits import (
    MAX_NESTING,
    MAX_OBJECT_CHARS,
    MAX_RECORD_CHARS,
    check_shape,
    is_too_deep,
    too_deep,
    too_large,
)
from sigmavortex.errors import InputError

_CHUNK = 1 << 18
_SPACE = re.compile(r"[\s\ufeff]*")
# Where SQuAD, TriviaQA, LlamaIndex and RAGChecker keep their records. These are streamed at any size.
_STREAMED_MEMBERS = ("data", "examples", "results")
# Decimals stay as they were written, so an answer of 1.50 is not scored as 1.5.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None)


class _OversizedError(InputError):
    """A value is over the limit for one record. It may still be an object that holds many."""


def json_batches(file: TextIO, name: str, wanted: Wanted) -> Iterator[Batch]:
    cursor = _Cursor(file, name)
    if cursor.peek() == "{":
        yield from _first_object(cursor, wanted)
    while start := cursor.peek():
        if start == "[":
            yield from _batched(cursor, _array(cursor))
        else:
            yield cursor.whole_lines() or next(_batched(cursor, _values(cursor)))


def _first_object(cursor: "_Cursor", wanted: Wanted) -> Iterator[Batch]:
    """It is the first of JSON Lines, unless the file ends with it."""
    place = cursor.place
    try:
        first = cursor.value()
    except _OversizedError:
        yield from _large_object(cursor, wanted)
        return
    records = None if cursor.peek() else records_in(first, cursor.name, wanted)
    yield from in_batches([(place, first)] if records is None else records)


def _large_object(cursor: "_Cursor", wanted: Wanted) -> Iterator[Batch]:
    place, start = cursor.place, cursor.offset
    members: dict[str, Any] = {}
    was_streamed = False

    def entry() -> Any:
        if cursor.offset - start > MAX_OBJECT_CHARS and not was_streamed:
            raise InputError(
                f"{place}: the object is over the limit of {MAX_OBJECT_CHARS:,} characters. Save it as JSON Lines."
            )
        return cursor.value()

    for name in _member_names(cursor):
        if cursor.peek() == "[" and name.lower() in _STREAMED_MEMBERS:
            yield from _batched(cursor, _array(cursor))
            was_streamed = True
        elif cursor.peek() == "[":
            members[name] = [entry() for _ in cursor.items("[", "]")]
        elif cursor.peek() == "{":
            members[name] = {key: entry() for key in _member_names(cursor)}
        else:
            members[name] = entry()
    if was_streamed:
        return
    records = None if cursor.peek() else records_in(members, cursor.name, wanted)
    if records is None:
        raise too_large(place)
    yield from in_batches(records)


def _member_names(cursor: "_Cursor") -> Iterator[str]:
    """Leaves the cursor at each member's value, which the caller must read."""
    for _ in cursor.items("{", "}"):
        name = str(cursor.value())
        cursor.expect(":")
        yield name


def _array(cursor: "_Cursor") -> Iterator[Placed]:
    return ((f"{cursor.name}, record {number}", cursor.value()) for number in cursor.items("[", "]"))


def _values(cursor: "_Cursor") -> Iterator[Placed]:
    while cursor.peek() not in ("", "["):
        yield cursor.place, cursor.value()


def _batched(cursor: "_Cursor", records: Iterator[Placed]) -> Iterator[Batch]:
    """A batch holds about one chunk of text, however long its records are."""
    placed, start = [], cursor.offset
    for record in records:
        placed.append(record)
        if cursor.offset - start >= _CHUNK:
            yield Batch.of(placed)
            placed, start = [], cursor.offset
    if placed:
        yield Batch.of(placed)


class _Cursor:
    def __init__(self, file: TextIO, name: str) -> None:
        self.file, self.name = file, name
        self.text, self.at, self.line = "", 0, 1
        self._dropped = 0

    @property
    def place(self) -> str:
        return f"{self.name}, line {self.line}"

    @property
    def offset(self) -> int:
        """The characters passed since the start of the file."""
        return self._dropped + self.at

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            if space := _SPACE.match(self.text, self.at):
                self._move_to(space.end())
            if self.at < len(self.text) or not self._read_more():
                return self.text[self.at : self.at + 1]

    def take(self, mark: str) -> bool:
        is_next = self.peek() == mark
        if is_next:
            self.at += 1
        return is_next

    def expect(self, mark: str) -> None:
        if not self.take(mark):
            raise self._invalid(f"Expecting {mark!r}", self.at)

    def items(self, opening: str, closing: str) -> Iterator[int]:
        """Leaves the cursor at each item between two brackets, and counts them from 1."""
        self.expect(opening)
        number = 0
        while not self.take(closing):
            if number:
                self.expect(",")
            number += 1
            yield number

    def whole_lines(self) -> Batch | None:
        """A chunk of lines, decoded in one call. None unless each is one object within the limits."""
        if len(self.text) - self.at < _CHUNK:
            self._read_more()
        end = self.text.rfind("\n", self.at, self.at + 2 * _CHUNK)
        lines = self.text[self.at : max(end, self.at)].split("\n")
        try:
            records = _DECODER.decode(f"[{','.join(lines)}]")
        except (ValueError, RecursionError):
            return None
        if len(records) != len(lines) or set(map(type, records)) != {dict} or is_too_deep(records):
            return None
        batch = Batch.numbered(records, f"{self.name}, line", self.line)
        self.at, self.line = end + 1, self.line + len(lines)
        return batch

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.at)
            except RecursionError:
                raise too_deep(self.place) from None
            except json.JSONDecodeError as error:
                # The buffer can end inside a string, an escape or a word such as `-Infinity`.
                unfinished = error.msg.startswith("Unterminated") or error.pos > len(self.text) - 16
                if unfinished and len(self.text) - self.at > MAX_RECORD_CHARS:
                    raise _OversizedError(too_large(self.place)) from None
                if not (unfinished and self._read_more()):
                    raise self._invalid(error.msg.removesuffix(" at").removesuffix(" starting"), error.pos) from None
            except ValueError:
                raise InputError(f"{self.place} holds a number with too many digits. Put it in quotes.") from None
            else:
                # A number near the end of the buffer may go on in the next chunk.
                if isinstance(value, dict | list) or end < len(self.text) - 2 or not self._read_more():
                    break
        if end - self.at > MAX_RECORD_CHARS:
            raise _OversizedError(too_large(self.place))
        if self.text.count("[", self.at, end) + self.text.count("{", self.at, end) > MAX_NESTING:
            check_shape(value, self.place)
        self._move_to(end)
        return value

    def _move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.at, position)
        self.at = position

    def _read_more(self) -> bool:
        more = self.file.read(max(_CHUNK, len(self.text) - self.at))
        if more:
            self._dropped += self.at
            self.text, self.at = self.text[self.at :] + more, 0
        return bool(more)

    def _invalid(self, reason: str, position: int) -> InputError:
        is_last = (reason.startswith("Unterminated") or not self.text[position:].strip()) and not self.file.read(1)
        self._move_to(position)
        hint = " The file ends on this line, so it may be cut off." if is_last else ""
        return InputError(f"{self.place} is not valid JSON: {reason}.{hint}")
