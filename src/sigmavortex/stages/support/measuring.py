"""Support, the probability that a context bears out an answer.

Each sentence of the answer is a claim. An NLI model judges it on the few sentences of the context that bear on it, and
a logistic regression joins that with checks of its words. One false sentence is enough, so the answer's support is
the product over its claims. With `judge: grader`, that model's yes or no for each claim takes the place of both.
"""

import json
import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sigmavortex.chat.messages import from_user
from sigmavortex.locations import PACKAGE
from sigmavortex.model_io import Failure
from sigmavortex.runtime.block import Block, read_request
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.prompt import fill
from sigmavortex.stages import fv, reading
from sigmavortex.stages.fv import AnswerToVerify, Measured
from sigmavortex.stages.logistic import logistic
from sigmavortex.stages.support.claims import Claim, claims_in

# By kind of claim and feature. benchmarks/fit_support.py writes it.
COEFFICIENTS = PACKAGE / "stages" / "support" / "coefficients.json"
# The settings that judging reads.
JUDGE_READS = ("judge", "nli", "grader", "prompt.support")


class Judged(NamedTuple):
    """One sentence of an answer."""

    sentence: str
    claim: Claim
    # The NLI model's own probability, or the grader's verdict.
    entailment: float | bool

    @property
    def support(self) -> float:
        """The check of a detail can only object: where it finds the detail likelier right than wrong, it is silent."""
        if isinstance(self.entailment, bool):
            return float(self.entailment)
        by_regression = self.claim.features(self.entailment)
        whole, *of_detail = (logistic(features, _coefficients()[name]) for name, features in by_regression.items())
        return min([whole, *(chance for chance in of_detail if chance < 0.5)])


@cache
def _coefficients() -> dict[str, dict[str, float]]:
    return json.loads(COEFFICIENTS.read_bytes())


def judge_role(settings: Settings) -> str:
    if not settings.judge:
        return "nli"
    return "grader" if settings.judge.name == "grader" else "judge"


def judge_claims(block: Block, settings: Settings, answers: Sequence[AnswerToVerify]) -> list[list[Judged] | Failure]:
    """For each answer its claims, or why the model failed on one. An answer without a word has none."""
    by_answer = [claims_in(block.texts[owner], text, tuple(passages)) for owner, passages, text in answers]
    parts = [(answer, *part) for answer, claims in zip(answers, by_answer, strict=True) for part in claims]
    owners = [answer.owner for answer, _, _ in parts]
    if judge_role(settings) == "grader":
        outputs = iter(_verdicts(block, settings, [answer._replace(text=sentence) for answer, sentence, _ in parts]))
    else:
        pairs = [(claim.premise, claim.hypothesis) for _, _, claim in parts]
        outputs = iter(block.try_asking(settings.judge or settings.nli, "entail", pairs, owners))
    measured: list[list[Judged] | Failure] = []
    for claims in by_answer:
        own = [Judged(sentence, claim, next(outputs)) for sentence, claim in claims]
        failures = [each.entailment for each in own if isinstance(each.entailment, Failure)]
        measured.append(failures[0] if failures else own)
    return measured


def _verdicts(block: Block, settings: Settings, sentences: Sequence[AnswerToVerify]) -> list[Any]:
    """The grader's yes or no for each, or its failure. It sees the whole context."""
    assert settings.grader
    prompts = [
        fill(settings.prompt.support, context=reading.joined(passages), question=block.texts[owner], answer=text)
        for owner, passages, text in sentences
    ]
    requests = [read_request(settings.grader, [from_user(prompt)])._replace(wants_verdict=True) for prompt in prompts]
    replies = block.try_generating(settings.grader, requests, [sentence.owner for sentence in sentences])
    return [reply if isinstance(reply, Failure) else reply.verdict for reply in replies]


def joint_support(claims: Sequence[Judged]) -> float:
    """The probability that all are borne out. An answer that claims nothing has none."""
    return math.prod(claim.support for claim in claims) if claims else 0.0


def judged(block: Block, settings: Settings, answers: Sequence[AnswerToVerify]) -> Measured:
    """`nli` is each answer's support, and `support` has an entry for each of its sentences."""
    supports, errors = np.full(len(answers), np.nan), {}
    entries: list[list[dict[str, Any]] | None] = []
    for place, (answer, claims) in enumerate(zip(answers, judge_claims(block, settings, answers), strict=True)):
        if isinstance(claims, Failure):
            errors[answer.owner] = (
                f"{'The grader' if judge_role(settings) == 'grader' else 'NLI'} failed: {claims.reason}"
            )
            entries.append(None)
        else:
            supports[place] = joint_support(claims)
            entries.append([_entry(claim, answer, settings) for claim in claims])
    return Measured({"nli": supports, "support": entries}, errors)


def _entry(judged: Judged, answer: AnswerToVerify, settings: Settings) -> dict[str, Any]:
    rouge = fv.rouge_l(judged.sentence, reading.joined(answer.passages), settings.fv.rouge_f)
    return {
        "sentence": judged.sentence,
        "passage_id": judged.claim.evidence[0].passage.id if rouge else None,
        "delta_r": 1 - rouge * judged.support,
        "quotes": [{"passage_id": quoted.passage.id, "text": quoted.text} for quoted in judged.claim.evidence],
    }


def judged_grounding(block: Block, settings: Settings, answers: Sequence[AnswerToVerify]) -> Measured:
    """ΔR with the judge's support in the place of `nli`."""
    measured = fv.with_delta_r(settings, answers, judged(block, settings, answers) if settings.fv.use_nli else None)
    if not settings.fv.per_sentence:
        measured.scores.pop("support", None)
    return measured


JUDGE = fv.Verifier(judged_grounding, judge_role)
