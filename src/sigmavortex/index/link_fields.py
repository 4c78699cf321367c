"""The fields that links are followed by: what a passage is called, and the names that it mentions.

Both are functions of one passage, found from capital letters alone, so links shard like the vectors.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from sigmavortex.hashing import text_key
from sigmavortex.records import Passage
from sigmavortex.text import sentences

_LONGEST_NAME = 6
STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be been before being between both but by can could did do does
    during each either for from had has have he her hers him his how however i if in into is it its many me more most
    much my no not of on one or other our over s she should so some such t than that the their them then there these
    they this those through to under until upon us was we were what when where which while who whom whose why will with
    would you your""".split()  # noqa: SIM905
)
_JOINERS = frozenset(
    "of the and in for a an to on at with from by s de la le du da di del der den von van y el al bin ibn".split()  # noqa: SIM905
)
_WORD = re.compile(r"[^\W_]+")
_WORD_OR_BREAK = re.compile(r"[^\W_]+|[,;:()\[\]\"“”\n]|``|''")
_ACCENT = re.compile("[\u0300-\u036f]")
_INITIALS = re.compile(r"\b(?:[^\W\d_]\.){2,}")
_BRACKETED_END = re.compile(r"\s*\([^()]*\)\s*$")
_SUBJECT_WITHIN = 4


class Name(NamedTuple):
    text: str
    # The place of its first word in the sentence.
    start: int
    # False for a piece of a longer run of capitals, such as "york" in "New York".
    whole: bool


def fold(text: str) -> str:
    """Without accents, and with "U.S." as "US"."""
    text = _INITIALS.sub(lambda found: found[0].replace(".", "") + " ", text)
    return text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))


def plain_words(text: str) -> list[str]:
    """Lower-case words without accents or punctuation."""
    return _WORD.findall(fold(text).lower())


def phrase(words: list[str]) -> str:
    """Less a leading "the"."""
    return " ".join(words[1:] if words[:1] == ["the"] and len(words) > 1 else words)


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
                    yield Name(phrase(words), start + first, first - 1 not in solid and last + 1 not in solid)


def _can_be_name(words: list[str]) -> bool:
    if len(words) > 1:
        return not all(word.isdigit() for word in words)
    return len(words[0]) > 1 and words[0] not in STOP_WORDS and not words[0].isdigit()


def _runs(sentence: str) -> Iterator[tuple[int, list[str]]]:
    run: list[str] = []
    place = 0
    for token in [*_WORD_OR_BREAK.findall(fold(sentence)), ","]:
        is_word = token[0].isalnum()
        if is_word and (token[0].isupper() or token[0].isdigit() or (run and token in _JOINERS)):
            run.append(token)
        elif run:
            yield place - len(run), run
            run = []
        place += is_word


def _subject(passage: Passage) -> str:
    """The name that the text opens with, if any: "Arthur Clark Ball" under the title "Art Ball"."""
    opening = [name for name in names_in(passage.text[:120]) if name.start < _SUBJECT_WITHIN and name.whole]
    first = min((name.start for name in opening), default=0)
    return max((name.text for name in opening if name.start == first), key=len, default="")


def headings(passage: Passage) -> tuple[str, ...]:
    """What other texts would call the passage, the surest first: its title less a bracketed end, then shorter forms."""
    title = _BRACKETED_END.sub("", html.unescape(passage.title))
    opening = _subject(passage)
    words = opening.split()
    forms = [phrase(plain_words(title)), phrase(plain_words(title.partition(",")[0])), opening]
    if len(words) in (3, 4) and not _JOINERS.intersection(words):
        forms.append(f"{words[0]} {words[-1]}")
    return tuple(dict.fromkeys(form for form in forms if form and form not in STOP_WORDS))


def title_keys(passage: Passage) -> Counter[int]:
    return Counter(map(text_key, headings(passage)))


def name_keys(passage: Passage) -> Counter[int]:
    found = {name.text for part in (passage.title, *sentences(passage.text)) for name in names_in(part)}
    return Counter(map(text_key, sorted(found.union(headings(passage)))))
