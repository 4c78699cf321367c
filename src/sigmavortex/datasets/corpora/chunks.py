"""Cuts a text into chunks that end with a sentence, stay within a section, and open with its headings."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex

from sigmavortex.alphabets import UNSPACED, is_unspaced
from sigmavortex.text import sentences

DEFAULT_CHUNK_WORDS = 120
# A long run without spaces counts as several words, so that no chunk is unbounded.
WORD = re.compile(r"\S{1,30}")
# In a script without spaces each character counts as a word, as it is about one token for an encoder.
_UNSPACED_WORD = regex.compile(rf"[{UNSPACED}][\p{{M}}\p{{P}}]{{0,8}}|[^\s{UNSPACED}]{{1,30}}")
_UNSPACED_SENTENCE = re.compile(r".+?(?:[。！？]+[”’」』）]*\s*|\n\s*|\Z)", re.DOTALL)
# Code and numbers have many tokens to a word. They are estimated, so that all encoders are given the same corpus.
_TOKEN = re.compile(r"(?<![\w/.-])[A-Za-z][a-z]{0,6}|[A-Za-z][a-z]{1,2}|[A-Z]{1,2}|\d|[^\W\d_a-zA-Z]{1,3}|\S")
# Of a chunk of the default size. The default encoder reads 256, which leaves room for the estimate's error.
_TOKENS = 224
_HEADINGS_LINE = re.compile(r"[^\n]+[:?]\n(?=[^\n]+\Z)")
_MARKED_HEADING = re.compile(r"^(?:```|~~~)(?s:.*?)(?:^```|^~~~|\Z)|^(#{2,6}|#(?=.*\n\n)) +(\S.{0,200})$", re.M)
_HEADING_SHARE = 1 / 4


class TextBlock(NamedTuple):
    """What every kind of document is read into: a paragraph, or a heading."""

    text: str
    # For a heading, from 1 for the outermost.
    level: int = 0


class _Size(NamedTuple):
    words: int
    tokens: int

    @classmethod
    def of(cls, text: str, word: re.Pattern[str]) -> "_Size":
        return cls(len(word.findall(text)), len(_TOKEN.findall(text)))

    def holds(self, sizes: list["_Size"]) -> bool:
        return sum(size.words for size in sizes) <= self.words and sum(size.tokens for size in sizes) <= self.tokens


def cut_if_long(title: str, text: str, chunk_words: int) -> list[str]:
    """A text that fits one chunk stays exactly as it is."""
    if len(_word_of(text).findall(text)) <= chunk_words:
        return [text]
    return list(cut(title, marked_blocks(text), chunk_words, 1))


def marked_blocks(text: str) -> list[TextBlock]:
    """Plain text, whose headings are lines such as `## Fees` outside code. A lone `#` needs a blank line after it."""
    blocks, start, text = [], 0, text.replace("\r\n", "\n")
    for found in _MARKED_HEADING.finditer(text):
        if found[1]:
            blocks += [TextBlock(text[start : found.start()]), TextBlock(found[2].strip(), len(found[1]))]
            start = found.end()
    return [block for block in [*blocks, TextBlock(text[start:])] if block.text.strip()]


def cut(title: str, blocks: Iterable[TextBlock], chunk_words: int, overlap_sentences: int) -> Iterator[str]:
    """A chunk has at most `chunk_words` words. With `title`, one of the default size fits the default encoder."""
    tokens = _TOKENS * max(chunk_words, DEFAULT_CHUNK_WORDS) // DEFAULT_CHUNK_WORDS
    tokens -= min(len(_TOKEN.findall(title)), tokens // 2)
    for headings, text in _sections(blocks, _Size(int(chunk_words * _HEADING_SHARE), int(tokens * _HEADING_SHARE))):
        opening = " ".join(" > ".join(headings).split())
        if opening:
            opening += "\n" if opening.endswith((":", "?")) else ":\n"
        taken = _Size.of(opening, _word_of(opening))
        room = _Size(chunk_words - taken.words, tokens - taken.tokens)
        for chunk in _packed(_pieces(text, room), room, overlap_sentences):
            yield opening + " ".join(chunk.split())


def without_headings(chunk: str) -> str:
    """The text that the document itself has at this place."""
    return chunk[found.end() :] if (found := _HEADINGS_LINE.match(chunk)) else chunk


def _sections(blocks: Iterable[TextBlock], room: _Size) -> Iterator[tuple[list[str], str]]:
    """Each section's text, with the innermost headings that fit `room`. One that no chunk would show becomes text."""
    path: list[TextBlock] = []
    paragraphs: list[str] = []
    shown = 0  # of the path's headings, from the outermost
    for block in [*blocks, TextBlock("", 1)]:
        if not block.level:
            paragraphs.append(block.text)
            continue
        if paragraphs or (path and block.level <= path[-1].level):
            names = [heading.text for heading in path]
            end = len(names) if paragraphs else len(names) - 1
            openings = ((start, " > ".join(names[start:end]) + ":") for start in range(end))
            first = next((start for start, text in openings if room.holds([_Size.of(text, _word_of(text))])), end)
            yield names[first:end], "\n\n".join([*names[shown:first], *names[end:], *paragraphs])
            paragraphs, shown = [], len(path)
        path = [heading for heading in path if heading.level < block.level]
        shown = min(shown, len(path))
        path.append(block)


def _packed(pieces: Iterable[tuple[str, _Size]], room: _Size, overlap_sentences: int) -> Iterator[str]:
    texts: list[str] = []
    sizes: list[_Size] = []
    for text, size in pieces:
        if texts and not room.holds([*sizes, size]):
            yield "".join(texts)
            while texts and (len(texts) > overlap_sentences or not room.holds([*sizes, size])):
                del texts[0], sizes[0]
        texts.append(text)
        sizes.append(size)
    if texts:
        yield "".join(texts)


def _pieces(text: str, room: _Size) -> Iterator[tuple[str, _Size]]:
    """The sentences, each with the space after it. One that is over a chunk is cut between words."""
    word = _word_of(text)
    for sentence in (f"{each} " for each in sentences(text)) if word is WORD else _UNSPACED_SENTENCE.findall(text):
        if room.holds([size := _Size.of(sentence, word)]):
            yield sentence, size
            continue
        start = words = tokens = 0
        for found in word.finditer(sentence):
            more = len(_TOKEN.findall(found[0]))
            if words and (words == room.words or tokens + more > room.tokens):
                yield sentence[start : found.start()], _Size(words, tokens)
                start, words, tokens = found.start(), 0, 0
            words, tokens = words + 1, tokens + more
        yield sentence[start:], _Size(words, tokens)


def _word_of(text: str) -> re.Pattern[str]:
    return _UNSPACED_WORD if is_unspaced(text) else WORD
