"""Fields: the hashed keys by which a passage can be looked up, with their counts."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import Stemmer

from sigmavortex.hashing import text_key
from sigmavortex.index.link_fields import name_keys, title_keys
from sigmavortex.records import Passage

_TOKEN = re.compile(r"\w\w+")


class Field(NamedTuple):
    keys: Callable[[Passage], Counter[int]]
    # Raised whenever `keys` changes, so that stored postings are built again.
    version: int = 1


@cache
def _english() -> tuple[frozenset[str], Any]:
    from bm25s.stopwords import STOPWORDS_EN

    return frozenset(STOPWORDS_EN), Stemmer.Stemmer("english", 0)


@lru_cache(maxsize=1 << 18)
def _term(word: str) -> int | None:
    stopwords, stemmer = _english()
    return None if word in stopwords else text_key(stemmer.stemWord(word))


def terms(text: str) -> list[int]:
    """The keys of the text's stemmed words, less stop words, as bm25s tokenises English."""
    return [key for key in map(_term, _TOKEN.findall(text.lower())) if key is not None]


def _passage_terms(passage: Passage) -> Counter[int]:
    return Counter(terms(passage.content))


FIELDS = {"terms": Field(_passage_terms), "titles": Field(title_keys, 2), "names": Field(name_keys, 2)}
