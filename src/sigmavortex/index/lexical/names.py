"""The names that a text mentions, found from its capital letters, and the headings that a passage goes by."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from sigmavortex.index.lexical.word_forms import STOP_WORDS, folded, plain_words, written_words
from sigmavortex.records import Passage

_LONGEST_NAME = 6
_JOINERS = frozenset(
    "of the and in for a an to on at with from by s de la le du da di del der den von van y el al bin ibn".split()  # noqa: SIM905
)
_BREAK = re.compile(r"[,;:()\[\]\"“”«»\n]|``|''")
_BRACKETED_END = re.compile(r"\s*[(（][^()（）]*[)）]\s*$")
_SUBJECT_WITHIN = 4

Words = tuple[str, ...]


class Name(NamedTuple):
    words: Words
    # The place of its first word in the sentence.
    start: int
    # False for a piece of a longer run of capitals, such as "york" in "New York".
    is_whole: bool


def _without_article(words: list[str]) -> Words:
    return tuple(words[1:] if words[:1] == ["the"] and len(words) > 1 else words)


def names_in(sentence: str) -> Iterator[Name]:
    """Every span of a run of capitalised words that starts and ends on one. Small words such as "of" may join a run."""
    for start, run in _runs(sentence):
        lower = [word.lower() for word in run]
        ends = [place for place, word in enumerate(run) if not word[0].islower()]
        solid = {place for place in ends if lower[place] not in STOP_WORDS}
        for index, first in enumerate(ends):
            for last in ends[index : index + _LONGEST_NAME]:
                words = lower[first : last + 1]
                if len(words) <= _LONGEST_NAME and _can_be_name(words):
                    yield Name(_without_article(words), start + first, first - 1 not in solid and last + 1 not in solid)


def _can_be_name(words: list[str]) -> bool:
    if len(words) > 1:
        return not all(word.isdigit() for word in words)
    return len(words[0]) > 1 and words[0] not in STOP_WORDS and not words[0].isdigit()


def _runs(sentence: str) -> Iterator[tuple[int, list[str]]]:
    place = 0
    for clause in _BREAK.split(folded(sentence)):
        run: list[str] = []
        for word in written_words(clause):
            if word[0].isupper() or word[0].isdigit() or (run and word in _JOINERS):
                run.append(word)
            elif run:
                yield place - len(run), run
                run = []
            place += 1
        if run:
            yield place - len(run), run


def _subject(passage: Passage) -> Words:
    """The name that the text opens with, if any: "Arthur Clark Ball" under the title "Art Ball"."""
    opening = [name for name in names_in(passage.text[:120]) if name.start < _SUBJECT_WITHIN and name.is_whole]
    first = min((name.start for name in opening), default=0)
    return max((name.words for name in opening if name.start == first), key=len, default=())


def headings(passage: Passage) -> tuple[Words, ...]:
    """What other texts would call the passage, the surest first: its title less a bracketed end, then shorter forms."""
    title, subject = _BRACKETED_END.sub("", html.unescape(passage.title)), _subject(passage)
    forms = [_without_article(plain_words(title)), _without_article(plain_words(title.partition(",")[0])), subject]
    if len(subject) in (3, 4) and not _JOINERS.intersection(subject):
        forms.append((subject[0], subject[-1]))
    return tuple(dict.fromkeys(form for form in forms if form and " ".join(form) not in STOP_WORDS))


def main_heading(passage: Passage) -> Words:
    """It is empty for a passage that goes by no name."""
    return next(iter(headings(passage)), ())
