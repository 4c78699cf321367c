"""Exact match and F1 as each data set's official scorer gives them, and DPR's answer-in-text test."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from sigmavortex.alphabets import spaced_out
from sigmavortex.errors import unknown


class Rules(NamedTuple):
    decompose: bool = False  # apply Unicode NFD first
    closed_answers: bool = False  # no partial credit against yes, no or noanswer
    empty_f1: float = 0.0  # when both sides normalise to nothing
    by_character: bool = False  # each character of a script without spaces is a token
    splits_at_punctuation: bool = False  # punctuation becomes a space, where others delete it
    keeps_symbols: bool = False  # only the punctuation of prose goes, so `1.5` is not `15` and `C#` is not `C`


# NQ-open publishes EM only. Its F1 here is SQuAD's, over the same normalisation as its EM.
SCORERS = {
    "hotpotqa": Rules(closed_answers=True),
    "2wiki": Rules(closed_answers=True),
    "musique": Rules(empty_f1=1.0),
    "nq": Rules(decompose=True, empty_f1=1.0),
    "squad": Rules(empty_f1=1.0),
    "triviaqa": Rules(splits_at_punctuation=True),
    # These two are for data that has no official scorer.
    "general": Rules(empty_f1=1.0, keeps_symbols=True),
    "characters": Rules(empty_f1=1.0, keeps_symbols=True, by_character=True),
}

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_PUNCTUATION_AS_SPACES = str.maketrans(dict.fromkeys(string.punctuation + "‘’´", " "))
_ARTICLE = re.compile(r"\b(a|an|the)\b")
_CLOSED_ANSWERS = {("yes",), ("no",), ("noanswer",)}
_DASH = regex.compile(r"[\p{Pd}−]")
_PROSE_PUNCTUATION = regex.compile(
    r"""(?<!\S) (?: [\p{Ps}\p{Pi}"'`_¿¡,;:、。]++ | [-/·・.]++ (?!\S) )     # before a word, or alone
      | (?<![\p{Pe}\p{Pf}\p{Term}"'`_…]) [\p{Pe}\p{Pf}\p{Term}"'`_…]++ (?!\S)  # after a word
      | (?<=\p{L}) [-.'’] (?=\p{L})                                        # within a word
      | (?<=\d) , (?=\d{3}(?!\d))                                          # between thousands
    """,
    regex.VERBOSE,
)
_SYMBOL = regex.compile(r"[\p{S}#%&@*]")
_DPR_TOKEN = regex.compile(r"[\p{L}\p{N}\p{M}]+|[^\p{Z}\p{C}]")


def score_answer(scorer: str, prediction: str, golds: Sequence[str]) -> tuple[float, float]:
    """EM and F1, each the best over the gold answers. With no gold answer the right one is empty, as in SQuAD 2.0.

    With c tokens in common, F1 = 2c / (prediction length + gold length): `york york york` against
    `new york york city` gives 4/7.
    """
    if scorer not in SCORERS:
        raise unknown("scorer", scorer, SCORERS)
    return _best_scores(SCORERS[scorer], prediction, tuple(golds) or ("",))


def holds_answer(scorer: str, prediction: str, golds: Sequence[str]) -> bool:
    """Whether a gold answer stands in the prediction as a run of whole tokens, normalised as for EM."""
    predicted, *expected = (" ".join(answer_tokens(text, SCORERS[scorer])) for text in (prediction, *golds))
    return any(f" {gold} " in f" {predicted} " for gold in expected)


@lru_cache(maxsize=1 << 16)
def _best_scores(rules: Rules, prediction: str, golds: tuple[str, ...]) -> tuple[float, float]:
    predicted = answer_tokens(prediction, rules)
    expected = [answer_tokens(gold, rules) for gold in golds]
    return float(predicted in expected), max(_f1(predicted, gold, rules) for gold in expected)


@lru_cache(maxsize=1 << 16)
def answer_tokens(answer: str, rules: Rules) -> tuple[str, ...]:
    if rules.keeps_symbols:
        text = unicodedata.normalize("NFKC" if rules.by_character else "NFC", answer).lower()
        return _words_and_symbols(spaced_out(text) if rules.by_character else text)
    text = unicodedata.normalize("NFD", answer) if rules.decompose else answer
    text = text.lower().translate(_PUNCTUATION_AS_SPACES if rules.splits_at_punctuation else _NO_PUNCTUATION)
    return tuple(_ARTICLE.sub(" ", text).split())


def _words_and_symbols(text: str) -> tuple[str, ...]:
    """An answer that is nothing but punctuation keeps it, and a last word is no article: `vitamin A`."""
    without_bold = _DASH.sub("-", text).replace("**", " ")
    tokens = _SYMBOL.sub(r" \g<0> ", _PROSE_PUNCTUATION.sub("", without_bold)).split() or text.split()
    return (*(token for token in tokens[:-1] if token not in ("a", "an", "the")), *tokens[-1:])


def _f1(predicted: tuple[str, ...], gold: tuple[str, ...], rules: Rules) -> float:
    if predicted == gold:
        return 1.0 if gold else rules.empty_f1
    if rules.closed_answers and (predicted in _CLOSED_ANSWERS or gold in _CLOSED_ANSWERS):
        return 0.0
    return 2 * (Counter(predicted) & Counter(gold)).total() / (len(predicted) + len(gold))


def has_answer(text: str, golds: Sequence[str]) -> bool:
    """Whether a gold answer stands in the text as consecutive tokens. DPR passes a passage's text without its title.

    DPR takes a whole Chinese clause for one token. Here each of its characters is one.
    """
    tokens = _dpr_tokens(text)
    return any(_dpr_tokens(gold) in tokens for gold in golds)


@lru_cache(maxsize=1 << 15)
def _dpr_tokens(text: str) -> str:
    """The tokens with a space on both sides of each, so that a substring is a run of whole tokens."""
    return " ".join(["", *_DPR_TOKEN.findall(spaced_out(unicodedata.normalize("NFD", text))), ""]).lower()
