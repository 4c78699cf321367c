"""Words, stems and phrases as the `calibrated` profile compares them, in any script."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import regex
import Stemmer

from sigmavortex.alphabets import UNSPACED, spaced_out
from sigmavortex.hashing import text_key

_ENGLISH_STOP_WORDS = """a about after all also am an and any are as at be been before being between both but by can
    could did do does during each either for from had has have he her hers him his how however i if in into is it its
    many me more most much my no not of on one or other our over s she should so some such t than that the their them
    then there these they this those through to under until upon us was we were what when where which while who whom
    whose why will with would you your"""
# Other function words are frequent in a corpus, and so weigh little. Question words are rare there, and would pass
# for what the question is about.
_QUESTION_WORDS = """wer wen wem wessen wie wann wo woher wohin warum welche welcher welches welchen welchem
    que quien quienes cual cuales cuando donde como cuanto cuanta cuantos cuantas qui quoi quel quelle quels quelles
    quand combien pourquoi quem qual quais quando onde quanto quantos quantas quale quali quanti quante perche
    кто кого кому кем ком что чего чему чем чём где куда откуда когда почему зачем как сколько скольких ли чей чья чьи
    какой какая какое какие какого каких каком какую каким какими какому каков какова каково каковы
    什 么 哪 谁 誰 何 吗 呢 几 的 了 是 在 和 与 ما ماذا من متى أين كيف كم لماذا أي هل क्या कौन कब कहाँ कैसे कितने किस क्यों"""
STOP_WORDS = frozenset(_ENGLISH_STOP_WORDS.split() + _QUESTION_WORDS.split())
# Snowball's stemmer for each script that has one. Others get the English one.
_STEMMERS = {
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
    "ARMENIAN": "armenian",
    "TAMIL": "tamil",
}
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+|(?<=\p{Cyrillic})\u0301")
_INITIALS = re.compile(r"\b(?:[A-Za-z]\.){2,}")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_PHRASE_BASE, _PHRASE_MASK = 0x9E3779B97F4A7C15, 2**63 - 1


def folded(text: str) -> str:
    """Without accents, with "U.S." as "US", and with a space around each character of a script that has none."""
    text = _INITIALS.sub(lambda initials: initials[0].replace(".", "") + " ", text)
    if text.isascii():
        return text
    return spaced_out(unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))))


def written_words(folded_text: str) -> list[str]:
    return (_ASCII_WORD if folded_text.isascii() else _WORD).findall(folded_text)


def plain_words(text: str) -> list[str]:
    """Lower-case words without accents or punctuation."""
    return written_words(folded(text).lower())


def has_phrase(words: Sequence[str], phrase: Sequence[str]) -> bool:
    return f" {' '.join(phrase)} " in f" {' '.join(words)} "


def is_unspaced_character(word: str) -> bool:
    return not word.isascii() and bool(_UNSPACED.match(word))


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)


def script_of(word: str) -> str:
    """The first word of its first character's Unicode name, such as LATIN, CJK or DIGIT."""
    return unicodedata.name(word[0], "").partition(" ")[0]


def is_in_latin_script(words: Sequence[str]) -> bool:
    return 2 * sum(script_of(word) in ("LATIN", "DIGIT") for word in words) > len(words)


def _language_of(word: str) -> str:
    return _STEMMERS.get(script_of(word), "english")


def _short_key(text: str) -> int:
    """It fits 32 bits and is never 0."""
    return text_key(text) % (2**32 - 1) + 1


@lru_cache(maxsize=1 << 18)
def stem_key(word: str) -> int:
    """0 for a stop word or a single letter."""
    if word in STOP_WORDS or (len(word) < 2 and not word.isdigit()):
        return 0
    return _short_key(_stemmer(_language_of(word)).stemWord(word))


def stem_keys(words: Sequence[str]) -> list[int]:
    """One for each word. In a script without spaces, a character and the next one stand in for a stem."""
    keys = list(map(stem_key, words))
    if all(map(str.isascii, words)):
        return keys
    is_character = [False, *(is_unspaced_character(word) and word not in STOP_WORDS for word in words), False]
    for place, word in enumerate(words):
        before, here, after = is_character[place : place + 3]
        if here:
            keys[place] = _short_key(word + words[place + 1]) if after else 0 if before else _short_key(word)
    return keys


def stems_of(text: str) -> frozenset[int]:
    return frozenset(filter(None, stem_keys(plain_words(text))))


@lru_cache(maxsize=1 << 18)
def word_key(word: str) -> int:
    """How a word of a name is compared: by its spelling, or by its stem in the scripts whose names are inflected."""
    return _short_key(word) if _language_of(word) == "english" else stem_key(word) or _short_key(word)


def phrase_key(words: Sequence[str]) -> int:
    key = 0
    for word in words:
        key = (key * _PHRASE_BASE + word_key(word)) & _PHRASE_MASK
    return key


def longer_phrase_keys(phrase_keys: np.ndarray, word_keys: np.ndarray) -> np.ndarray:
    """The `phrase_key` of each phrase with one more word. An empty phrase has the key 0."""
    keys = phrase_keys.astype(np.uint64) * np.uint64(_PHRASE_BASE) + word_keys.astype(np.uint64)
    return (keys & np.uint64(_PHRASE_MASK)).astype(np.int64)
