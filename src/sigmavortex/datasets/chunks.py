"""Cuts a text into chunks at sentence boundaries."""

import re
from collections.abc import Iterator

import regex

from sigmavortex.scripts import UNSPACED, is_unspaced
from sigmavortex.text import sentences

# A long run without spaces counts as several words, so that no chunk is unbounded.
WORD = re.compile(r"\S{1,30}")
# In a script without spaces each character counts as a word, as it is about one token for an encoder.
_UNSPACED_WORD = regex.compile(rf"[{UNSPACED}][\p{{M}}\p{{P}}]{{0,8}}|[^\s{UNSPACED}]{{1,30}}")
_UNSPACED_SENTENCE = re.compile(r".+?(?:[。！？]+[”’」』）]*\s*|\n\s*|\Z)", re.DOTALL)


def cut_if_long(text: str, chunk_words: int) -> list[str]:
    """A text that fits one chunk stays exactly as it is."""
    pattern = _UNSPACED_WORD if is_unspaced(text) else WORD
    return [text] if len(pattern.findall(text)) <= chunk_words else list(cut(text, chunk_words, 1))


def cut(text: str, chunk_words: int, overlap_sentences: int) -> Iterator[str]:
    chunk: list[tuple[str, int]] = []
    for piece, length in _pieces(text, chunk_words):
        if sum(words for _, words in chunk) + length > chunk_words:
            yield _joined(chunk)
            chunk = chunk[max(0, len(chunk) - overlap_sentences) :]
            while sum(words for _, words in chunk) + length > chunk_words:
                del chunk[0]
        chunk.append((piece, length))
    if chunk:
        yield _joined(chunk)


def _joined(pieces: list[tuple[str, int]]) -> str:
    return " ".join("".join(piece for piece, _ in pieces).split())


def _pieces(text: str, chunk_words: int) -> Iterator[tuple[str, int]]:
    """The sentences, each with the space after it and its length in words. One over a chunk is cut between words."""
    unspaced = is_unspaced(text)
    for sentence in _UNSPACED_SENTENCE.findall(text) if unspaced else sentences(text):
        starts = [word.start() for word in (_UNSPACED_WORD if unspaced else WORD).finditer(sentence)]
        for first in range(0, len(starts), chunk_words):
            length = min(chunk_words, len(starts) - first)
            end = starts[first + length] if first + length < len(starts) else len(sentence)
            yield sentence[starts[first] : end] + ("" if unspaced else " "), length
