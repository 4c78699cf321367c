"""A question's intent, entities and sub-questions, and the further searches that they add to its pool."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sigmavortex.index.ranking import Hits
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import retrieval
from sigmavortex.stages.block import Block

Span = Sequence[int]
# The first pattern that matches decides. Beside it, words that a passage which answers such a question tends to use.
_INTENTS = {
    "comparative": (
        r"\b(differ\w*|distinguish\w*|compar\w+|versus|vs|both|same|in common)\b|^(which|who)\b.* or ",
        "whereas, unlike, both, compared with",
    ),
    "causal": (r"\b(why|caus(e|es|ed)|reasons?|led|leads? to|trigger\w*|what made)\b", "because, caused by, led to"),
    "temporal": (r"^(when|how long)\b|\b(what|which) (year|date|day|century|decade)\b", "on the date, in the year"),
    "procedural": (r"^how (do|does|did|can|could|should|to|is|are)\b|\bsteps\b", "first, then, by using"),
    "definitional": (r"^(define\b|what (is|are)( \S+){1,3}$|what does .* mean$)", "is defined as, refers to"),
    "factual": ("", ""),
}
_NEXT_QUESTION = re.compile(r"(?:[?;]\s+|,?\s+(?:and|but)\s+)(?=(?:wh(?:o|om|ose|at|ich|en|ere|y)|how)\b)", re.I)
_JOINT = re.compile(r",?\s+(?:and|or|versus|vs\.?)\s+", re.I)
_DESCRIPTION = re.compile(r"\b(?:the|an?) (?:[\w'-]+,? ){1,4}(?:that|which|who|whose|where) .+", re.I)
_MOST_QUERIES = 8


class Analysis(NamedTuple):
    intent: str
    entities: list[str]
    sub_questions: list[str]


def intent(question: str) -> str:
    text = " ".join(question.lower().split()).rstrip("?")
    return next(name for name, (pattern, _) in _INTENTS.items() if re.search(pattern, text))


def sub_questions(question: str, entities: Sequence[Span], phrases: Sequence[Span]) -> list[str]:
    """Each of several questions; or the question about each of two things; or the description that it rests on."""
    if len(clauses := _NEXT_QUESTION.split(question)) > 1:
        return [f"{clause.rstrip('? ')}?" for clause in clauses]
    for spans in (entities, phrases):
        for (start, end), (second, stop) in pairwise(spans):
            if _JOINT.fullmatch(question[end:second]):
                return [question[:end] + question[stop:], question[:start] + question[second:]]
    return [found[0].rstrip("? ")] if (found := _DESCRIPTION.search(question)) else []


def analyse(block: Block, settings: Settings, parses: bool = True) -> list[Analysis]:
    found = block.ask(settings.parser, "spans", block.texts) if parses else [([], [])] * len(block)
    return [
        Analysis(intent(text), [text[start:end] for start, end in entities], sub_questions(text, entities, phrases))
        for text, (entities, phrases) in zip(block.texts, found, strict=True)
    ]


def expanded(block: Block, hits: Hits, settings: Settings) -> Hits:
    """The hits, fused by reciprocal rank with a vector search for each further query."""
    own = settings.expand
    if not own.enabled:
        return hits
    queries = []
    for text, found in zip(block.texts, analyse(block, settings, own.parses), strict=True):
        cues = _INTENTS[found.intent][1]
        further = [f"{text} {cues}"] * (own.intent and bool(cues))
        names = [entity for entity in found.entities if entity != entity.lower()]  # a bare number finds nothing
        further += found.sub_questions * own.sub_questions + names * own.entities
        queries.append(list(dict.fromkeys(further))[:_MOST_QUERIES])
    rankings = [hits]
    for turn in range(max(map(len, queries))):
        asks = np.array([turn < len(each) for each in queries])
        texts = [each[turn] if turn < len(each) else text for each, text in zip(queries, block.texts, strict=True)]
        rows, scores = retrieval.dense(block, settings, block.encode(settings, texts))
        rankings.append(Hits(np.where(asks[:, None], rows, -1), scores))
    return retrieval.fuse(rankings, own.k)
