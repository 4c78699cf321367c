"""Cutting an answer in prose into the sentences that claim something. The rules are for English."""

import re

from sigmavortex.text import sentences, words

_LIST_MARK = re.compile(r"^\s*(?:[-*•+#]+|(?:step )?\d{1,2}[.):])\s+", re.I)
_SOURCES = (
    r"(?:(?:the|these) (?:information (?:\w+ )?in the )?(?:given |provided |three )?"
    r"(?:passages?|context|documents?|information)(?: given| provided)?|passages? \d(?:(?:,|,? and|,? &) \d)*)"
)
# Words that only point to the context: "(passage 2)", "according to the documents," or "passage 1 states that".
_ATTRIBUTION = re.compile(
    rf"\({_SOURCES}\)|\b(?:based on|according to|(?:as )?(?:mentioned|stated|described|noted) in) {_SOURCES},?"
    rf"|\b{_SOURCES} (?:also )?(?:states?|says?|mentions?|suggests?|notes?|explains?)(?: that)?",
    re.I,
)
# A remark that the context lacks something, and the courtesies of a chat model.
_NO_CLAIM = re.compile(
    rf"{_SOURCES} (?:do|does|did)(?: not|n't) (?:\w+ )?(?:provide|mention|contain|specify|say|give|include)"
    r"|\b(?:unable to|cannot|can't) (?:answer|provide)|^(?:sure|certainly)\b[^.]{0,40}!$|\bhope (?:this|that) helps"
    r"|\blet me know\b",
    re.I,
)


def claiming_sentences(answer: str) -> list[tuple[str, str]]:
    """Each sentence as it was written, and what it claims. A line of a list is a sentence of its own."""
    written = [sentence for line in answer.splitlines() for sentence in sentences(_LIST_MARK.sub("", line))]
    claimed = [(sentence, " ".join(_ATTRIBUTION.sub("", sentence).split())) for sentence in written]
    return [(sentence, claim) for sentence, claim in claimed if words(claim) and not _NO_CLAIM.search(sentence)]
