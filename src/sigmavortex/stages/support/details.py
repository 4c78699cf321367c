"""Checking the numbers, options and names of a claim against the others of their type in the same passage.

A reader that copies the wrong one from a fitting passage passes every check of which words are there. So this asks
which of them stands nearest to the claim's other words.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sigmavortex.index.lexical.word_forms import STOP_WORDS, stems_of
from sigmavortex.records import Passage
from sigmavortex.stages.support.selection import Context, Stems

_DETAIL = re.compile(
    r"(?<![\w-])(?:(?P<option>--?[A-Za-z][\w-]*)"
    r"|(?P<number>\d+(?:[.,]\d+)*)"
    r"|(?P<identifier>[A-Za-z]+(?:[_.][A-Za-z]\w+|(?<=[a-z])[A-Z]\w*)+)"
    r"|(?P<name>[A-Z]\w+(?: [A-Z]\w+)*))"
)
_SENTENCE_ENDS = (".", "!", "?")
# A word's pull on a detail falls by a factor of e over this many characters, and again at each end of a sentence.
_REACH = 120


class Detail(NamedTuple):
    type: str
    text: str
    start: int

    def is_same(self, other: "Detail") -> bool:
        """A name may be shortened, as "Varley" is."""
        if self.type == other.type == "name":
            return not set(self.text.split()).isdisjoint(other.text.split())
        return self.text.replace(",", "") == other.text.replace(",", "")


@lru_cache(maxsize=1024)
def details_in(text: str) -> list[Detail]:
    found = [Detail(str(match.lastgroup), match[0], match.start()) for match in _DETAIL.finditer(text)]
    return [detail for detail in found if detail.text.lower() not in STOP_WORDS]


def rivals_of(detail: Detail, passage: Passage, taken: Sequence[Detail]) -> list[Detail]:
    """The passage's other details of the same type, less those that the question or the answer has `taken`."""
    return [
        other
        for other in details_in(passage.text)
        if other.type == detail.type and not any(map(other.is_same, taken)) and not _is_plain_word(other, passage.text)
    ]


def _is_plain_word(detail: Detail, text: str) -> bool:
    """Whether only its place at the start of a sentence may have given it a capital."""
    before = text[: detail.start].rstrip()
    return detail.type == "name" and " " not in detail.text and (not before or before.endswith(_SENTENCE_ENDS))


def own_details(question: str, answer: str, is_sentence: bool) -> list[Detail]:
    """Those that the answer adds to the question."""
    return [
        detail
        for detail in details_in(answer)
        if not any(map(detail.is_same, details_in(question))) and not (is_sentence and _is_plain_word(detail, answer))
    ]


def detail_checks(question: str, answer: str, is_sentence: bool, passages: Sequence[Passage]) -> dict[str, float]:
    """For the answer's most doubtful detail: its `nearness` to the claim's other words, and its best rival's lead.

    It is empty where no detail has a rival.
    """
    taken, checks = [*details_in(question), *details_in(answer)], []
    for detail in own_details(question, answer, is_sentence):
        context = Context(passages, stems_of(answer if is_sentence else question) - stems_of(detail.text))
        places = [
            (_nearness(other, passage, context), passage)
            for passage in passages
            for other in details_in(passage.text)
            if detail.is_same(other)
        ]
        if places:
            nearness, passage = max(places)
            if rivals := rivals_of(detail, passage, taken):
                lead = max(_nearness(rival, passage, context) for rival in rivals) - nearness
                checks.append({"nearness": nearness, "rival_lead": lead / (abs(lead) + nearness + 0.05)})
    return max(checks, key=lambda check: check["rival_lead"], default={})


@lru_cache(maxsize=1024)
def _placed_stems(text: str) -> list[tuple[int, Stems]]:
    return [(word.start(), stems_of(word[0])) for word in re.finditer(r"\w+", text)]


def _nearness(detail: Detail, passage: Passage, context: Context) -> float:
    """From 0 to 1: the share of the wanted stems that the passage has, each discounted by its distance."""
    pulls: dict[int, float] = {}
    for start, stems in _placed_stems(passage.text):
        for stem in stems & context.wanted:
            between = passage.text[min(start, detail.start) : max(start, detail.start)]
            pulls[stem] = max(pulls.get(stem, 0), math.exp(-len(between) / _REACH - between.count(". ")))
    return sum(context.share(frozenset([stem])) * pull for stem, pull in pulls.items())
