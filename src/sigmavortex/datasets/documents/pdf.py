"""The blocks of a PDF. PDFium gives the letters and their places, from which columns and headings are told here."""

import ctypes
import math
import re
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from sigmavortex.datasets.corpora.chunks import TextBlock
from sigmavortex.datasets.limits import MAX_RECORD_CHARS, too_large
from sigmavortex.errors import InputError
from sigmavortex.text import as_sentence

# PDFium may be in use on one thread only.
_LOCK = threading.Lock()
# What PDFium puts for a hyphen at the end of a line.
_LINE_END_HYPHEN = "\x02"
_WORD = re.compile(r"[^\s\x02]+\x02?")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_DOT_LEADER = re.compile(r"(?: ?\.){5,}")
# In sizes of the type: a gap that parts two columns, and a heading's least size against the body's.
_GUTTER, _HEADING_SIZE = 1.5, 1.15
_HEADING_WORDS = 25


class _Line(NamedTuple):
    # The runs of words between wide gaps.
    parts: list[str]
    # Of its baseline, in points from the foot of the page.
    height: float
    size: float

    @property
    def text(self) -> str:
        return " ".join(self.parts)


def pdf_blocks(path: Path) -> list[TextBlock]:
    pages, length = [], 0
    try:
        with _LOCK, closing(pypdfium2.PdfDocument(path)) as document:
            for page in document:
                with closing(page), closing(page.get_textpage()) as letters:
                    if (length := length + letters.count_chars()) > MAX_RECORD_CHARS:
                        raise too_large(str(path))
                    pages.append(list(_lines(letters)))
    except pypdfium2.PdfiumError as error:
        raise InputError(f"{path} cannot be read as a PDF: {error}") from error
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
    if not sizes:
        return []
    [(body_size, _)] = sizes.most_common(1)
    lines = [line for page in _without_running_heads(pages, body_size) for line in _by_columns(page)]
    return _with_whole_words(list(_blocks(lines, body_size)))


def _lines(letters: Any) -> Iterator[_Line]:
    """In the order in which the file holds them."""
    codes = (pdfium.FPDFText_GetUnicode(letters.raw, at) for at in range(letters.count_chars()))
    text = "".join(chr(code) if code == 2 or 31 < code < 0x110000 else " \n"[code == 10] for code in codes)
    for line in re.finditer(r"[^\n\x02]+\x02?", text):
        if not (words := list(_WORD.finditer(text, *line.span()))):
            continue
        # The longest word is no footnote's mark and no bullet.
        height, size = _place(letters, max(words, key=lambda word: len(word[0])).start())
        parts = [words[0][0]]
        for before, word in pairwise(words):
            if letters.get_charbox(word.start())[0] - letters.get_charbox(before.end() - 1)[2] > _GUTTER * size:
                parts.append(word[0])
            else:
                parts[-1] += f" {word[0]}"
        yield _Line(parts, height, size)


def _place(letters: Any, at: int) -> tuple[float, float]:
    """The height of a letter's baseline, and the size of its type as it is drawn."""
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), pdfium.FS_MATRIX()
    pdfium.FPDFText_GetCharOrigin(letters.raw, at, x, y)
    pdfium.FPDFText_GetMatrix(letters.raw, at, matrix)
    return round(y.value, 0), round(pdfium.FPDFText_GetFontSize(letters.raw, at) * math.hypot(matrix.c, matrix.d), 1)


def _without_running_heads(pages: list[list[_Line]], body_size: float) -> list[list[_Line]]:
    """These stand apart at the top or foot, where other pages have the same words or a number that counts along."""
    places: dict[tuple[float, object], set[int]] = defaultdict(set)
    for number, page in enumerate(pages):
        heights = sorted({line.height for line in page})
        edges = [heights[:2], heights[:-3:-1]] if len(heights) > 1 else []
        margins = [outer for outer, inner in edges if abs(outer - inner) > 1.7 * body_size]
        for line in page:
            if line.height in margins and line.size < _HEADING_SIZE * body_size:
                offsets = [int(digits) - number for digits in re.findall(r"(?<![\w.])\d{1,4}(?![\w.])", line.text)]
                for mark in (re.sub(r"^[ivxl]+$", "i", line.text), *offsets):
                    places[line.height, mark].add(number)
    # A chapter's head is on every page or every other, which a line of the text is not by chance.
    running = {
        (number, height)
        for (height, _), numbers in places.items()
        if any(number + step in numbers for number in numbers for step in (1, 2))
        for number in numbers
    }
    return [[line for line in page if (number, line.height) not in running] for number, page in enumerate(pages)]


def _by_columns(page: list[_Line]) -> Iterator[_Line]:
    """Most files hold one column after the other. In the rest a line runs across them, as a table's row does."""
    for count, group in groupby(page, lambda line: len(line.parts)):
        lines = list(group)
        columns = [[_Line([line.parts[at]], line.height, line.size) for line in lines] for at in range(count)]
        yield from (line for column in columns for line in column) if all(map(_is_prose, columns)) else lines


def _is_prose(column: list[_Line]) -> bool:
    """Whether its lines are long, and sentences both run on from one to the next and end."""
    texts = [line.text for line in column]
    run_on = sum(after[0].islower() and not before.endswith(".") for before, after in pairwise(texts))
    has_full_stop = any(re.search(r"\w\.( |$)", text) for text in texts)
    return sum(len(text.split()) for text in texts) >= 4 * len(texts) and run_on >= len(texts) / 2 and has_full_stop


def _blocks(lines: list[_Line], body_size: float) -> Iterator[TextBlock]:
    """A wider gap than usual ends a paragraph. A short one in large type is a heading: the larger, the further out."""
    steps = Counter(above.height - below.height for above, below in pairwise(lines) if above.height > below.height)
    usual_step = max(steps, key=steps.__getitem__, default=0) / body_size
    large = sorted({line.size for line in lines if line.size >= _HEADING_SIZE * body_size}, reverse=True)
    levels = {size: level for level, size in enumerate(large, 1)}
    paragraphs = [lines[:1]] if lines else []
    for above, line in pairwise(lines):
        is_apart = above.height - line.height > 1.15 * usual_step * line.size or len(above.parts) > 1
        if levels.get(line.size) != levels.get(above.size) or (is_apart and not line.text[0].islower()):
            paragraphs.append([])
        paragraphs[-1].append(line)
    for paragraph in paragraphs:
        text = _DOT_LEADER.sub(" ", " ".join(line.text for line in paragraph))
        level = levels.get(paragraph[0].size, 0) if len(text.split()) <= _HEADING_WORDS else 0
        if text.strip():
            yield TextBlock(text, level) if level else TextBlock(as_sentence(text))


def _with_whole_words(blocks: list[TextBlock]) -> list[TextBlock]:
    """Opens ligatures, and joins a word that a line's end broke. It keeps its hyphen if the document spells it so."""
    # Letters outside the basic plane come as two halves.
    texts = [block.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for block in blocks]
    texts = [_LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text) for text in texts]
    broken = re.compile(rf"\b(\w+){_LINE_END_HYPHEN} (?=(\w+))")
    whole = re.sub(rf"\b\w+{_LINE_END_HYPHEN} \w+", "", " ".join(texts).lower())
    words, compounds = Counter(re.findall(r"\w+", whole)), Counter(re.findall(r"\b(\w+)-(?=(\w+))", whole))

    def joined(found: re.Match[str]) -> str:
        left, right = found[1].lower(), found[2].lower()
        are_two_words = (min(len(left), len(right)) > 2 and words[left] and words[right]) or not right.isalpha()
        is_new_name = found[1][-1].islower() and found[2][0].isupper()
        keeps = compounds[left, right] > words[left + right] or (
            not words[left + right] and (are_two_words or is_new_name)
        )
        return found[1] + "-" * bool(keeps)

    texts = [broken.sub(joined, text).replace(_LINE_END_HYPHEN, "-") for text in texts]
    return [TextBlock(text, block.level) for text, block in zip(texts, blocks, strict=True)]
