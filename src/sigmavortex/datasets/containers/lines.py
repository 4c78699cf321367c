"""A text file as blocks of whole lines, which can be taken as bytes or line by line."""

import codecs
import io
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import IO

from sigmavortex.datasets.limits import MAX_RECORD_CHARS, too_large

BLOCK_BYTES = 1 << 20


class Lines:
    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name
        self._unfinished = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        self._room = MAX_RECORD_CHARS
        # Lines that are decoded and not yet taken.
        self.waiting: deque[str] = deque()
        # The lines taken so far. A caller that takes a block adds its lines.
        self.count = 0

    @property
    def next_place(self) -> str:
        return f"{self._name}, line {self.count + 1}"

    def next_block(self) -> bytes:
        """The bytes after the waiting lines, up to the end of a line; empty at the end of the file."""
        parts, chars = [self._unfinished], 0
        while data := self._stream.read(BLOCK_BYTES):
            # A carriage return at the very end may be the first half of CRLF.
            if end := data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1:
                self._unfinished = data[end:]
                return b"".join([*parts, memoryview(data)[:end]])
            parts.append(data)
            chars += len(data.decode(errors="replace"))
            if chars > MAX_RECORD_CHARS:
                raise too_large(f"{self._name}, line {self.count + len(self.waiting) + 1}")
        self._unfinished = b""
        return b"".join(parts)

    def add(self, block: bytes) -> bool:
        """Puts a block's lines in waiting. False if it has none."""
        self.waiting.extend(io.StringIO(block.decode(), newline=""))
        return bool(block)

    def peek(self, count: int) -> list[str]:
        while len(self.waiting) < count and sum(map(len, self.waiting)) <= MAX_RECORD_CHARS:
            if not self.add(self.next_block()):
                break
        return list(islice(self.waiting, count))

    def start_record(self) -> None:
        """The lines from here to the next call share the limit on a record's size."""
        self._room = MAX_RECORD_CHARS

    def __iter__(self) -> Iterator[str]:
        while self.waiting or self.add(self.next_block()):
            self._room -= len(self.waiting[0])
            if self._room < 0:
                raise too_large(self.next_place)
            self.count += 1
            yield self.waiting.popleft()
