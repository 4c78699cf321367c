"""A question's intent, entities and sub-questions, and the further searches that they add to its pool."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sigmavortex.index.ranking import Hits
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.ledger import Trace
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.settings.models import ParserSpec
from sigmavortex.settings.options import Expand
from sigmavortex.stages.retrieval import DENSE_READS, dense, fuse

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
    return [description[0].rstrip("? ")] if (description := _DESCRIPTION.search(question)) else []


def analyse(block: Block, parser: ParserSpec | None) -> list[Analysis]:
    """Without a parser there are no entities."""
    spans = block.ask(parser, "spans", block.texts) if parser else [([], [])] * len(block)
    return [
        Analysis(intent(text), [text[start:end] for start, end in entities], sub_questions(text, entities, phrases))
        for text, (entities, phrases) in zip(block.texts, spans, strict=True)
    ]


def _further_queries(question: str, analysis: Analysis, expand: Expand) -> list[str]:
    queries = []
    if expand.intent and (cues := _INTENTS[analysis.intent][1]):
        queries.append(f"{question} {cues}")
    if expand.sub_questions:
        queries += analysis.sub_questions
    if expand.entities:
        queries += [entity for entity in analysis.entities if entity != entity.lower()]  # a bare number finds nothing
    return list(dict.fromkeys(queries))[:_MOST_QUERIES]


@step("expand", ["expand", *DENSE_READS], needs=lambda settings: ["parser"] if settings.expand.parses else [])
def expand_pool(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """The pool, fused by reciprocal rank with a vector search for each further query."""
    expand = settings.expand
    if not expand.enabled:
        return pool
    analyses = analyse(block, settings.parser if expand.parses else None)
    queries = [_further_queries(*case, expand) for case in zip(block.texts, analyses, strict=True)]
    rankings = [Hits(pool.rows, pool.scores["retrieval"])]
    for turn in range(max(map(len, queries))):
        has_one = np.array([turn < len(further) for further in queries])
        texts = [
            further[turn] if turn < len(further) else text for further, text in zip(queries, block.texts, strict=True)
        ]
        rows, scores = dense(block, settings, block.encode(settings.encoder, texts), settings.tve.pool)
        rankings.append(Hits(np.where(has_one[:, None], rows, -1), scores))
        for number in np.flatnonzero(has_one).tolist():
            block.trace(number, Trace("search", texts[number], rows[number][rows[number] >= 0].tolist()))
    return Pool.of_hits(fuse(rankings, expand.k))
