"""What the features need to know of a passage's text, worked out once."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import Stemmer

from sigmavortex.index.link_fields import STOP_WORDS, headings, names_in, plain_words
from sigmavortex.records import Passage
from sigmavortex.text import sentences


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    """Empty for a stop word or a single character."""
    return "" if word in STOP_WORDS or len(word) < 2 else Stemmer.Stemmer("english", 0).stemWord(word)


class Mention(NamedTuple):
    sentence: int
    place: int
    whole: bool


@dataclass(frozen=True, slots=True)
class Digest:
    # The text's plain words between spaces, so that `in` finds a phrase.
    spaced: str
    # Where each stem stands, as (sentence, place of the word in the text).
    places: dict[str, list[tuple[int, int]]]
    length: int
    sentence_count: int
    names: dict[str, Mention]
    headings: tuple[str, ...]
    title: str
    title_stems: frozenset[str]
    heading_stems: frozenset[str]


@lru_cache(maxsize=8192)
def digest_of(passage: Passage) -> Digest:
    words: list[str] = []
    places: dict[str, list[tuple[int, int]]] = {}
    names: dict[str, Mention] = {}
    parts = sentences(passage.text)
    for number, sentence in enumerate(parts):
        for name in names_in(sentence):
            if name.text not in names or name.whole > names[name.text].whole:
                names[name.text] = Mention(number, len(words) + name.start, name.whole)
        for word in plain_words(sentence):
            if root := stem(word):
                places.setdefault(root, []).append((number, len(words)))
            words.append(word)
    called = headings(passage)
    for name in names_in(passage.title):
        names.setdefault(name.text, Mention(0, 0, name.whole))
    for heading in called:
        names[heading] = Mention(0, 0, True)
    return Digest(
        spaced=f" {' '.join(words)} ",
        places=places,
        length=len(words),
        sentence_count=max(len(parts), 1),
        names=names,
        headings=called,
        title=passage.title,
        title_stems=frozenset(filter(None, map(stem, plain_words(passage.title)))),
        heading_stems=frozenset(filter(None, map(stem, called[0].split() if called else ()))),
    )
