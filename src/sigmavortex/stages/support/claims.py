"""One sentence of an answer as a claim: what NLI is asked about it, and what its words alone say of its support.

A `phrase` fills the question's gap, a `choice` repeats one of the question's options, and a `statement` is a sentence
that stands alone. `prose` is one sentence of several. `yes` and `no` affirm and deny the question's statement, but are
a `verdict` if it compares two things, which the NLI model cannot do.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from sigmavortex.index.lexical.names import headings
from sigmavortex.index.lexical.word_forms import has_phrase, plain_words, stems_of
from sigmavortex.records import Passage
from sigmavortex.stages.reading import joined
from sigmavortex.stages.support.details import detail_checks
from sigmavortex.stages.support.prose import claiming_sentences
from sigmavortex.stages.support.selection import Context, Sentence, Stems, stems_in
from sigmavortex.stages.support.statements import is_polar, is_yes_or_no, stands_alone, statement
from sigmavortex.text import words

_ASKS_FOR_NUMBER = re.compile(
    r"^when\b|\bhow (?:many|much|long|old|tall|far|large)\b|\b(?:what|which) (?:year|date|century|percent|day|month)"
    r"|\b(?:population|date of|birthday)"
)
_NUMBER = re.compile(
    r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty|hundred|thousand|million"
    r"|first|second|third|century|january|february|march|april|may|june|july|august|september|october|november"
    r"|december)\b"
)
# Each of these makes one thing depend on another, as the hops of a question do.
_NESTING = re.compile(r"(?<=\w)['’]s\b|(?<=\w )(?:of|that|where|who|which|whose)\b")
_COMPARES = re.compile(r"\b(?:both|same|either|than)\b")
_FIGURE = re.compile(r"\d+(?:\.\d+)?")
_SUREST = 0.998


class Claim(NamedTuple):
    kind: str
    # The sentences of the context that bear on it, the one that holds the answer first.
    evidence: list[Sentence]
    premise: str
    hypothesis: str
    checks: dict[str, float]
    # Empty unless it has a number, an option or a name that its passage has others beside.
    detail_checks: dict[str, float]

    def features(self, entailment: float) -> dict[str, dict[str, float]]:
        """By the name of each regression that the claim must pass: its checks, and the NLI model's log-odds."""
        shared = {"intercept": 1.0, "nli": float(logit(np.clip(entailment, 1 - _SUREST, _SUREST))) / 4}
        of_detail = "detail_of_phrase" if self.kind == "phrase" else "detail_of_sentence"
        return {self.kind: shared | self.checks} | (
            {of_detail: shared | self.detail_checks} if self.detail_checks else {}
        )


# FV, `confidence` and the judge each ask for the claims of one answer.
@lru_cache(maxsize=4096)
def claims_in(question: str, answer: str, passages: tuple[Passage, ...]) -> list[tuple[str, Claim]]:
    """Each sentence with its claim. An answer that is short is one claim, whatever full stops it has."""
    parts = claiming_sentences(answer) if stands_alone(question, answer) else [(answer, answer)]
    if len(parts) > 1:
        return [(written, prose_claim(question, claimed, passages)) for written, claimed in parts]
    return [(written, claim_of(question, claimed, passages)) for written, claimed in parts if words(claimed)]


def claim_of(question: str, answer: str, passages: Sequence[Passage]) -> Claim:
    if stands_alone(question, answer):
        return statement_claim(answer, passages)._replace(detail_checks=detail_checks(question, answer, True, passages))
    if is_yes_or_no(answer) and is_polar(question) and not _COMPARES.search(question.lower()):
        return statement_claim(statement(question, answer), passages)._replace(kind=plain_words(answer)[0])
    asked, said = stems_of(question), stems_of(answer)
    context = Context(passages, asked)
    evidence = context.chosen("" if is_yes_or_no(answer) else answer)
    checks = {
        "question_covered": context.share(stems_in(evidence)),
        "names_covered": _names_covered(question, context, evidence),
    }
    if is_yes_or_no(answer):
        kind, checks = "verdict", checks | {"is_asked_for": is_polar(question)}
    elif said and said <= asked and "or" in plain_words(question):
        kind = "choice"
    else:
        kind, checks = "phrase", checks | _phrase_checks(question, answer, context, evidence)
    checks = {name: float(value) for name, value in checks.items()}
    of_detail = detail_checks(question, answer, False, passages) if kind == "phrase" else {}
    return Claim(kind, evidence, context.premise(evidence), statement(question, answer), checks, of_detail)


def statement_claim(sentence: str, passages: Sequence[Passage]) -> Claim:
    context = Context(passages, stems_of(sentence))
    evidence, held = context.chosen(), stems_in(context.sentences)
    checks = {
        "words_covered": len(context.wanted & held) / max(len(context.wanted), 1),
        "names_missing": float(min(max(len(_marked_stems(sentence) - held), len(_new_figures(sentence, passages))), 3)),
    }
    return Claim("statement", evidence, context.premise(evidence), sentence, checks, {})


def prose_claim(question: str, sentence: str, passages: Sequence[Passage]) -> Claim:
    """Prose rewords its sources and repeats the question, so what counts is how much it says that neither has."""
    if is_yes_or_no(sentence):
        return claim_of(question, sentence, passages)
    context, said = Context(passages, stems_of(sentence)), plain_words(sentence)
    evidence, known = context.chosen(), stems_in(context.sentences) | stems_of(question)
    given_pairs = {pair for each in context.sentences for pair in pairwise(each.words)}
    checks = {
        "length": math.log(max(len(context.wanted), 1)),
        "new_words": math.log1p(len(context.wanted - known)),
        "pairs_covered": sum(pair in given_pairs for pair in pairwise(said)) / max(len(said) - 1, 1),
        "names_missing": float(
            min(max(len(_marked_stems(sentence) - known), len(_new_figures(sentence, passages))), 3)
        ),
        "introduces_list": float(sentence.endswith(":")),
    }
    of_detail = detail_checks(question, sentence, True, passages)
    return Claim("prose", evidence, context.premise(evidence), sentence, checks, of_detail)


def _marked_stems(text: str) -> Stems:
    """Those of numbers, and of words with a capital other than the first."""
    return stems_of(
        " ".join(word for word in text.split()[1:] if word.lstrip("\"'“‘(")[:1].isupper() or word[0].isdigit())
    )


def _new_figures(text: str, passages: Sequence[Passage]) -> set[str]:
    """The numbers that the passages lack. "2.4" does not hold "4", although its words do."""
    said, given = (re.sub(r"(?<=\d),(?=\d{3})", "", whole) for whole in (text, joined(passages)))
    return set(_FIGURE.findall(said)).difference(_FIGURE.findall(given))


def _share_held(answer: str, holder: Sentence) -> float:
    """Stop words alone are an answer only where they are a name, as in "The Who"."""
    if said := stems_of(answer):
        return 0 if _new_figures(answer, [holder.passage]) else len(said & holder.stems) / len(said)
    return float(not answer.islower() and answer.lower() not in ("the", "a", "an") and holder.has(plain_words(answer)))


def _names_covered(question: str, context: Context, evidence: list[Sentence]) -> float:
    """Without capitals to go by, it is the share of the question that the whole context has."""
    names = _marked_stems(question)
    return len(names & stems_in(evidence)) / len(names) if names else context.share(stems_in(context.sentences))


def _phrase_checks(question: str, answer: str, context: Context, evidence: list[Sentence]) -> dict[str, float]:
    """A reader that stops a hop early answers from the passage that the question names, and one that takes a wrong
    hop answers from a passage that nothing links to that one.
    """
    said, tokens, holder, lowered = stems_of(answer), plain_words(answer), evidence[0], question.lower()
    asked, passages = plain_words(question), {sentence.passage for sentence in context.sentences}
    named = {passage for passage in passages if any(has_phrase(asked, name) for name in headings(passage))}
    of_named = [sentence for sentence in context.sentences if sentence.passage in named]
    is_linked, nesting = context.link(holder, of_named) > 0, min(len(_NESTING.findall(lowered)), 3) / 3
    if _ASKS_FOR_NUMBER.search(lowered):
        is_wrong_type = not _NUMBER.search(answer.lower())
    else:
        is_wrong_type = lowered.startswith(("who", "where")) and all(map(str.isdigit, tokens))
    return {
        "answer_held": _share_held(answer, holder),
        "repeats_question": bool(said) and said <= context.wanted,
        "wrong_type": is_wrong_type,
        "sentence_covers": context.share(holder.stems),
        "linked": context.link(holder, evidence) > 0,
        "linked_to_named": is_linked,
        "apart_from_named": bool(named) and holder.passage not in named and not is_linked,
        "in_named": holder.passage in named,
        "nested": nesting,
        "nested_but_in_named": nesting if holder.passage in named else 0,
    }
