"""Scripts that put no spaces between words: those of Chinese, Japanese, Thai, Lao, Khmer, Burmese and Tibetan."""

from itertools import pairwise

import regex

# For use inside a character class. The last two are the long-vowel marks of Katakana, which belong to no script.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ーｰ"

_CHARACTER = regex.compile(rf"[{UNSPACED}]\p{{M}}*")
_RUN = regex.compile(rf"(?:[{UNSPACED}]\p{{M}}*)+")
_SPACED_WORD = regex.compile(rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+", regex.V1)


def is_unspaced(text: str) -> bool:
    """Whether the text has more characters of such scripts than words of other scripts."""
    if text.isascii() or not _CHARACTER.search(text):
        return False
    return len(_CHARACTER.findall(text)) > len(_SPACED_WORD.findall(text))


def spaced_out(text: str) -> str:
    """Makes a word of each character of such scripts."""
    return text if text.isascii() else _CHARACTER.sub(r" \g<0> ", text)


def split_unspaced(text: str) -> tuple[str, list[list[str]]]:
    """The text less its runs of such scripts, and the characters of each run, with their combining marks."""
    if text.isascii():
        return text, []
    return _RUN.sub(" ", text), [_CHARACTER.findall(run) for run in _RUN.findall(text)]


def characters_and_pairs(runs: list[list[str]]) -> list[str]:
    """What stands in for words where none are marked: each character, and each two that are neighbours."""
    return [piece for run in runs for piece in (*run, *map("".join, pairwise(run)))]
