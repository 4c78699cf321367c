"""The fields of the `calibrated` profile: a passage's stems, the names that it mentions, and its headings.

Each is a function of one passage, so they shard like the vectors. Beside its `keys`, which are inverted into postings,
a field holds all that the search needs to know of a candidate, so that a question reads the text of only a few.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import Any

import pyarrow as pa

from sigmavortex.hashing import text_key
from sigmavortex.index.lexical.names import headings, main_heading, names_in
from sigmavortex.index.lexical.word_forms import phrase_key, plain_words, stem_keys, word_key
from sigmavortex.records import Passage
from sigmavortex.text import sentences

# Names and the places of words are kept for this many words of a passage. Stems are counted in all of it.
MOST_WORDS = 2_000
MOST_CHARACTERS = 20 * MOST_WORDS
# Later sentences count as part of this one, so that a set of sentences fits the bits of one number.
LAST_SENTENCE = 62


class StemRole(IntEnum):
    TEXT = 0
    # In the title, outside the main heading: "film" in "Casablanca (film)".
    TITLE = 1
    HEADING = 2


class NameRole(IntEnum):
    # A part of a longer run of capitals.
    PIECE = 0
    WHOLE = 1
    HEADING = 2
    MAIN_HEADING = 3


def _listed(**types: pa.DataType) -> dict[str, pa.DataType]:
    return {name: pa.large_list(kind) for name, kind in types.items()}


_POSTED = _listed(keys=pa.int64(), counts=pa.int32()) | {"length": pa.int32()}
# `roles` has an entry for each key, and the `word_` columns one for each word of the text. `title` is 0 without one.
_STEMS = pa.schema(
    _POSTED
    | _listed(roles=pa.int8(), word_keys=pa.uint32(), word_stems=pa.uint32(), word_sentences=pa.int8())
    | {"title": pa.int64()}
)
# All lists have an entry for each key: where the name first stands whole, by word and by sentence.
_NAMES = pa.schema(_POSTED | _listed(roles=pa.int8(), places=pa.int16(), sentences=pa.int8()))
_MENTION = ("roles", "places", "sentences")


def _opening_sentences(text: str) -> Iterator[tuple[int, int, str, list[str]]]:
    """Those within MOST_WORDS: each one's number, the place of its first word, its text and its words."""
    place = 0
    for number, sentence in enumerate(sentences(text[:MOST_CHARACTERS])):
        if place >= MOST_WORDS:
            return
        words = plain_words(sentence)[: MOST_WORDS - place]
        yield min(number, LAST_SENTENCE), place, sentence, words
        place += len(words)


def _posted(counts: Counter[int]) -> dict[str, Any]:
    return {"keys": list(counts), "counts": list(counts.values()), "length": counts.total()}


def _stems_row(passage: Passage) -> dict[str, Any]:
    words: list[str] = []
    word_stems: list[int] = []
    word_sentences: list[int] = []
    for number, _, _, in_sentence in _opening_sentences(passage.text):
        words += in_sentence
        word_stems += stem_keys(in_sentence)
        word_sentences += [number] * len(in_sentence)
    in_text = word_stems if len(passage.text) < MOST_WORDS else stem_keys(plain_words(passage.text))
    in_title, in_heading = stem_keys(plain_words(passage.title)), stem_keys(main_heading(passage))
    roles = dict.fromkeys(in_title, StemRole.TITLE) | dict.fromkeys(in_heading, StemRole.HEADING)
    counts = Counter(in_title + in_text)
    del counts[0]
    return _posted(counts) | {
        "roles": [roles.get(key, StemRole.TEXT) for key in counts],
        "word_keys": list(map(word_key, words)),
        "word_stems": word_stems,
        "word_sentences": word_sentences,
        "title": text_key(passage.title) if passage.title else 0,
    }


def _names_row(passage: Passage) -> dict[str, Any]:
    counts: Counter[int] = Counter()
    # By key: the role, the place and the sentence.
    mentions: dict[int, tuple[int, int, int]] = {}
    for number, place, sentence, words in _opening_sentences(passage.text):
        for name in names_in(sentence):
            if name.start < len(words):
                counts[key := phrase_key(name.words)] += 1
                if key not in mentions or name.is_whole > mentions[key][0]:
                    mentions[key] = NameRole(name.is_whole), place + name.start, number
    for name in names_in(passage.title):
        mentions.setdefault(phrase_key(name.words), (NameRole(name.is_whole), 0, 0))
    for number, heading in reversed(list(enumerate(headings(passage)))):
        mentions[phrase_key(heading)] = NameRole.HEADING if number else NameRole.MAIN_HEADING, 0, 0
    described = {name: [mention[column] for mention in mentions.values()] for column, name in enumerate(_MENTION)}
    return _posted(Counter({key: max(counts[key], 1) for key in mentions})) | described


def _titles_row(passage: Passage) -> dict[str, Any]:
    return _posted(Counter(map(phrase_key, headings(passage))))


def _table_of(row: Callable[[Passage], dict[str, Any]], schema: pa.Schema) -> Callable[[Sequence[Passage]], pa.Table]:
    return lambda passages: pa.Table.from_pylist(list(map(row, passages)), schema)


LINK_FIELDS = {
    "stems": _table_of(_stems_row, _STEMS),
    "titles": _table_of(_titles_row, pa.schema(_POSTED)),
    "names": _table_of(_names_row, _NAMES),
}
