"""Streams the records of a JSON array or of JSON Lines, holding little more than one of them."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from sigmavortex.datasets.limits import MAX_NESTING, MAX_RECORD_CHARS, check_shape, too_deep, too_large
from sigmavortex.errors import InputError

_CHUNK = 1 << 20
_SPACE = re.compile(r"[\s\ufeff]*")
# SQuAD, and many exports, wrap the array in an object.
_WRAPPER = re.compile(r'\{\s*(?:"\w+"\s*:\s*"[^"]*"\s*,\s*)*?"data"\s*:\s*(?=\[\s*\{)')
# Numbers stay as they were written, so an answer of 1.50 is not scored as 1.5.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def json_records(file: TextIO, name: str) -> Iterator[tuple[str, Any]]:
    cursor = _Cursor(file, name)
    cursor.peek()
    if wrapper := _WRAPPER.match(cursor.text, cursor.at):
        cursor.move_to(wrapper.end())
        yield from _array(cursor)
        while cursor.take(","):
            cursor.value()
            cursor.expect(":")
            cursor.value()
        cursor.expect("}")
    while start := cursor.peek():
        if start == "[":
            yield from _array(cursor)
        else:
            yield cursor.place, cursor.value()


def _array(cursor: "_Cursor") -> Iterator[tuple[str, Any]]:
    cursor.expect("[")
    number = 0
    while not cursor.take("]"):
        if number:
            cursor.expect(",")
        number += 1
        yield f"{cursor.name}, record {number}", cursor.value()


class _Cursor:
    def __init__(self, file: TextIO, name: str) -> None:
        self.file, self.name = file, name
        self.text, self.at, self.line = "", 0, 1

    @property
    def place(self) -> str:
        return f"{self.name}, line {self.line}"

    def move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.at, position)
        self.at = position

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            if space := _SPACE.match(self.text, self.at):
                self.move_to(space.end())
            if self.at < len(self.text) or not self._read_more():
                return self.text[self.at : self.at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self.at += found
        return found

    def expect(self, mark: str) -> None:
        if not self.take(mark):
            raise self._invalid(f"Expecting {mark!r}", self.at)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self.text, self.at)
                break
            except RecursionError:
                raise too_deep(self.place) from None
            except json.JSONDecodeError as error:
                # The buffer can end inside a string, an escape or a word such as `-Infinity`.
                unfinished = error.msg.startswith("Unterminated") or error.pos > len(self.text) - 16
                if unfinished and len(self.text) - self.at > MAX_RECORD_CHARS:
                    raise too_large(self.place) from None
                if not (unfinished and self._read_more()):
                    raise self._invalid(error.msg.removesuffix(" at").removesuffix(" starting"), error.pos) from None
        if end - self.at > MAX_RECORD_CHARS:
            raise too_large(self.place)
        if self.text.count("[", self.at, end) + self.text.count("{", self.at, end) > MAX_NESTING:
            check_shape(value, self.place)
        self.move_to(end)
        return value

    def _read_more(self) -> bool:
        more = self.file.read(max(_CHUNK, len(self.text) - self.at))
        if more:
            self.text, self.at = self.text[self.at :] + more, 0
        return bool(more)

    def _invalid(self, reason: str, position: int) -> InputError:
        is_last = (reason.startswith("Unterminated") or not self.text[position:].strip()) and not self.file.read(1)
        self.move_to(position)
        hint = " The file ends on this line, so it may be cut off." if is_last else ""
        return InputError(f"{self.place} is not valid JSON: {reason}.{hint}")
