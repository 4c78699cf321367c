"""Finds gold texts in passages that are larger, or cut at other places."""

import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum

import numpy as np

# In bytes of `letters`. A shorter text or overlap could stand in a passage by chance.
_SHORTEST_TEXT = 12
_SHORTEST_PASSAGE = 24
# About 16 words.
_ENOUGH = 80
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_LOWER_CASE = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_ASCII_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())
# In UTF-8, the spaces and punctuation of Latin-1, of the general block, and of Chinese and Japanese.
_WIDE_MARKS = re.compile(rb"\xc2.|\xe2[\x80\x81].|\xe3\x80[\x80-\x84\x88-\x9f]", re.DOTALL)


class Overlap(IntEnum):
    NONE = 0
    # The passage lies within the gold text, or one runs on into the other for half of the shorter or `_ENOUGH`.
    PART = 1
    # The passage holds all of the gold text.
    WHOLE = 2


def letters(text: str) -> bytes:
    """The text without the spaces, punctuation, markup and ASCII capitals by which its copies differ."""
    if text.isascii():
        return text.encode().translate(_LOWER_CASE, _ASCII_MARKS)
    kept = unicodedata.normalize("NFC", text).encode().translate(_LOWER_CASE, _ASCII_MARKS)
    return _WIDE_MARKS.sub(b"", kept) if 0xC2 in kept or 0xE2 in kept or 0xE3 in kept else kept


def overlap(gold: bytes, passage: bytes) -> Overlap:
    """Both are given as `letters`. The shared text must agree letter for letter, so a near copy is no match."""
    if len(gold) >= _SHORTEST_TEXT and gold in passage:
        return Overlap.WHOLE
    if len(gold) < _SHORTEST_TEXT or len(passage) < _SHORTEST_PASSAGE:
        return Overlap.NONE
    # The floors are what `TextSearch` is sure to see with its narrowest window and with its widest.
    least = max(15, min(len(gold) // 2, max(39, len(passage) // 2), _ENOUGH))
    if passage in gold or _runs_on(passage, gold, least) or _runs_on(gold, passage, least):
        return Overlap.PART
    return Overlap.NONE


def _runs_on(first: bytes, second: bytes, least: int) -> bool:
    """Whether the first ends with `least` or more bytes with which the second starts."""
    at = first.find(second[:least], max(0, len(first) - len(second)))
    while at >= 0 and not second.startswith(memoryview(first)[at:]):
        at = first.find(second[:least], at + 1)
    return at >= 0


def _window_width(gold_length: int) -> int:
    """The widest window that is sure to fit in half of a gold text, or else in all of it. 0 if none is."""
    fitting = [width for width in (32, 16) if width + 7 <= gold_length // 2]
    return fitting[0] if fitting else 8 if gold_length >= 15 else 0


class TextSearch:
    """Narrows many gold texts down to those that a passage may overlap, for a batch of passages at a time.

    Every window of each gold text is hashed, and passages are probed at every eighth byte. So any overlap that is
    seven bytes longer than the window is seen. Short texts get short windows.
    """

    def __init__(self, golds: Iterable[bytes]) -> None:
        by_width = defaultdict(list)
        for gold in golds:
            if len(gold) >= _SHORTEST_TEXT:
                by_width[_window_width(len(gold))].append(gold)
        self._too_short = by_width.pop(0, [])
        self._tables = [_WindowTable(texts, width) for width, texts in by_width.items()]

    def candidates(self, passages: list[bytes]) -> dict[int, set[bytes]]:
        """By the position of a passage, the gold texts that share a window with it."""
        joined = b"".join(passages)
        words = np.frombuffer(joined + bytes(32), np.uint64, len(joined) // 8 + 4)
        ends = np.cumsum([len(passage) for passage in passages])
        candidates = defaultdict(set)
        for table in self._tables:
            for offset, golds in table.matches(words):
                candidates[min(int(ends.searchsorted(offset, "right")), len(passages) - 1)].update(golds)
        for gold in filter(joined.__contains__, self._too_short):
            for position in (position for position, passage in enumerate(passages) if gold in passage):
                candidates[position].add(gold)
        return candidates


class _WindowTable:
    def __init__(self, golds: list[bytes], width: int) -> None:
        self._golds, self._words = golds, width // 8
        # The eight bytes from each offset on, as one number.
        words = (np.ndarray(len(gold) - 7, np.uint64, gold, strides=(1,)) for gold in golds)
        hashes = [self._hashes(gold_words, step=8) for gold_words in words]
        owners = np.repeat(np.arange(len(golds), dtype=np.int32), [len(part) for part in hashes])
        joined = np.concatenate(hashes)
        order = joined.argsort()
        self._sorted, self._owners = joined[order], owners[order]
        # A flag for the top bits of each hash turns away most probes before the binary search.
        bits = min(len(joined).bit_length() + 4, 28)
        self._shift, self._is_taken = np.uint64(64 - bits), np.zeros(1 << bits, bool)
        self._is_taken[self._sorted >> self._shift] = True

    def _hashes(self, words: np.ndarray, step: int) -> np.ndarray:
        """A hash of each window. A window's next eight bytes stand `step` places on in `words`."""
        count = len(words) - step * (self._words - 1)
        hashes = np.zeros(count, np.uint64)
        for start in range(0, step * self._words, step):
            hashes = (hashes + words[start : start + count]) * _MIXER
        return hashes

    def matches(self, words: np.ndarray) -> Iterator[tuple[int, list[bytes]]]:
        """The byte offsets at which a window of gold texts stands, with those texts."""
        hashes = self._hashes(words, step=1)
        (places,) = self._is_taken[(hashes >> self._shift).view(np.int64)].nonzero()
        starts = self._sorted.searchsorted(hashes[places])
        is_match = self._sorted.take(starts, mode="clip") == hashes[places]
        places, starts = places[is_match], starts[is_match]
        for place, start, end in zip(places, starts, self._sorted.searchsorted(hashes[places], "right"), strict=True):
            yield 8 * int(place), [self._golds[owner] for owner in self._owners[start:end].tolist()]
