"""Scripts that put no spaces between words: those of Chinese, Japanese, Thai, Lao, Khmer, Burmese and Tibetan."""

import regex

# For use inside a character class. The last two are the long-vowel marks of Katakana, which belong to no script.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ーｰ"

_CHARACTER = regex.compile(f"[{UNSPACED}]")
_SPACED_WORD = regex.compile(rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+", regex.V1)


def is_unspaced(text: str) -> bool:
    """Whether the text has more characters of such scripts than words of other scripts."""
    if text.isascii() or not _CHARACTER.search(text):
        return False
    return len(_CHARACTER.findall(text)) > len(_SPACED_WORD.findall(text))
