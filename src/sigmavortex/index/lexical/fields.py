"""Fields: the hashed keys by which a passage can be looked up, with their counts."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import pyarrow as pa
import Stemmer

from sigmavortex.alphabets import characters_and_pairs, split_unspaced
from sigmavortex.hashing import text_key
from sigmavortex.index.lexical.link_fields import LINK_FIELDS
from sigmavortex.records import Passage

_TOKEN = re.compile(r"\w\w+")
# Lucene's list, which bm25s uses too.
_STOP_WORDS = frozenset(
    """a an and are as at be but by for if in into is it no not of on or such that the their then there these they this
    to was will with""".split()  # noqa: SIM905
)
_STEMMER = Stemmer.Stemmer("english", 0)


@lru_cache(maxsize=1 << 18)
def _term(word: str) -> int | None:
    return None if word in _STOP_WORDS else text_key(_STEMMER.stemWord(word))


def terms(text: str) -> list[int]:
    """The keys of the text's stemmed words, less stop words, as bm25s tokenises English.

    A script without spaces gives its characters and their pairs.
    """
    spaced, runs = split_unspaced(text.lower())
    return [key for key in map(_term, _TOKEN.findall(spaced) + characters_and_pairs(runs)) if key is not None]


def field_table(field: str, passages: Sequence[Passage]) -> pa.Table:
    """A row for each passage. The field is `terms`, or one of `LINK_FIELDS`."""
    if field in LINK_FIELDS:
        return LINK_FIELDS[field](passages)
    counted = [Counter(terms(passage.content)) for passage in passages]
    return pa.table(
        {
            "keys": pa.array([list(counts) for counts in counted], pa.large_list(pa.int64())),
            "counts": pa.array([list(counts.values()) for counts in counted], pa.large_list(pa.int32())),
            "length": pa.array([counts.total() for counts in counted], pa.int32()),
        }
    )
