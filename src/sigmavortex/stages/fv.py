"""FV, the Faithfulness Verifier: ΔR = 1 − rouge_l · nli.

An answer whose ΔR is over δ is generated again from a changed context, and the lowest ΔR wins. Where the NLI model
fails, the answer stands without a ΔR, and `error` says why.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from sigmavortex.model_io import Failure
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import NliSpec
from sigmavortex.stages import reading
from sigmavortex.stages.block import Block
from sigmavortex.stages.pool import PADDING, Pool, gather
from sigmavortex.stages.step import StepSettings, step
from sigmavortex.text import sentences, words


class Claim(NamedTuple):
    """An answer to one of a block's questions, and the text that should support it."""

    owner: int
    context: str
    answer: str


class Measured(NamedTuple):
    # By the name of its column, a value for each claim. NaN where the model failed.
    scores: dict[str, np.ndarray]
    # By owner, why it failed.
    errors: dict[int, str]


def rouge_l(answer: str, context: str, f_measure: bool = False) -> float:
    """The longest common subsequence of words over the answer's length, and 1 for yes or no; or the F-measure."""
    said, given = words(answer), words(context)
    if not said:
        return 0.0
    if f_measure:
        return 2 * LCSseq.similarity(said, given) / (len(said) + len(given))
    return 1.0 if said in (["yes"], ["no"]) else LCSseq.similarity(said, given) / len(said)


def entailment(block: Block, model: NliSpec, claims: Sequence[Claim]) -> Measured:
    """`nli`: the probability that each context entails the question followed by the answer."""
    pairs = [(context, f"{block.texts[owner]} {answer}") for owner, context, answer in claims]
    owners = [claim.owner for claim in claims]
    outputs = block.try_asking(model, "entail", pairs, owners)
    failed = {owner: output for owner, output in zip(owners, outputs, strict=True) if isinstance(output, Failure)}
    nli = np.array([np.nan if isinstance(output, Failure) else output for output in outputs], float)
    return Measured({"nli": nli}, {owner: f"NLI failed: {failure.reason}" for owner, failure in failed.items()})


def grounding(block: Block, settings: Settings, claims: Sequence[Claim]) -> Measured:
    rouge = np.array([rouge_l(claim.answer, claim.context, settings.fv.rouge_f) for claim in claims])
    if not settings.fv.use_nli:
        return Measured({"rouge_l": rouge, "delta_r": 1 - rouge}, {})
    scores, errors = entailment(block, settings.nli, claims)
    return Measured({"rouge_l": rouge, "delta_r": 1 - rouge * scores["nli"], **scores}, errors)


def claims_of(block: Block, pool: Pool, numbers: np.ndarray) -> list[Claim]:
    contexts = reading.passages_at(block, pool, pool.context)
    return [Claim(at, reading.joined(contexts[at]), pool.facts["answer"][at]) for at in numbers.tolist()]


def with_errors(pool: Pool, errors: dict[int, str]) -> Pool:
    return pool.noted_for(np.array(list(errors), int), error=list(errors.values()))


def verify(block: Block, pool: Pool, settings: Settings, numbers: np.ndarray) -> Pool:
    scores, errors = grounding(block, settings, claims_of(block, pool, numbers))
    return with_errors(pool.noted_for(numbers, **scores), errors)


def _needs(settings: Settings) -> list[str]:
    return ["nli"] if settings.reader and settings.fv.enabled and settings.fv.use_nli else []


@step("fv", ["fv", "nli", *reading.READS], _needs)
def verify_and_retry(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    fv = settings.fv
    if not (fv.enabled and settings.reader):
        return pool
    numbers, attempts = np.flatnonzero(pool.sizes), np.ones(len(pool))
    best = first = verify(block, pool, settings, numbers)
    for retry in range(fv.attempts - 1):
        waiting = np.flatnonzero(best.facts["delta_r"].astype(float) > fv.delta)
        changed, waiting = changed_context(first, waiting, retry) if fv.change_context else (first, waiting)
        if not len(waiting):
            break
        again = verify(block, reading.read(block, changed, settings, waiting), settings, waiting)
        attempts[waiting] += 1
        best = best.where(again.facts["delta_r"].astype(float) < best.facts["delta_r"].astype(float), again)
    confidence = 1 - best.facts["delta_r"][numbers].astype(float)
    best = replace(best, first_attempt=first).noted_for(numbers, attempts=attempts[numbers], confidence=confidence)
    return with_support(block, best, settings, numbers) if fv.per_sentence else best


def changed_context(pool: Pool, numbers: np.ndarray, retry: int) -> tuple[Pool, np.ndarray]:
    """Swaps the window's last passage for the next in reserve. Also gives the questions whose context did change.

    The reserve leaves out what σ or a plug-in refused, near-duplicates, and what did not fit the budget. With no
    reserve left the last passage is dropped, once.
    """
    barred = pool.alive | (pool.fates == PADDING) | pool.dropped_by("sigma") | pool.dropped_by("ccb")
    barred |= pool.marks.get("refused", 0) > 0
    reserve = gather(~(barred | pool.dropped_by("budget")), pool.order)[numbers]
    swaps = reserve.sum(axis=1) > retry
    changes = swaps | ((reserve.sum(axis=1) == retry) & (pool.sizes[numbers] > 1))
    newcomers = pool.order[numbers, (reserve.cumsum(axis=1) > retry).argmax(axis=1)]
    kept = pool.filled.copy()
    kept[numbers[changes], pool.sizes[numbers[changes]] - 1] = False
    return pool.keep(kept, "fv").revived(numbers[swaps], newcomers[swaps]), numbers[changes]


def with_support(block: Block, pool: Pool, settings: Settings, numbers: np.ndarray) -> Pool:
    """For each sentence of the answer, the passage with the lowest ΔR.

    NLI is skipped for passages that share no word with the sentence: their ΔR is 1.
    """
    windows = reading.passages_at(block, pool, pool.window)
    support = {
        number: [
            {"sentence": text, "passage_id": None, "delta_r": 1.0} for text in sentences(pool.facts["answer"][number])
        ]
        for number in numbers.tolist()
    }
    cases = [
        (entry, passage, Claim(number, passage.content, str(entry["sentence"])))
        for number, entries in support.items()
        for entry in entries
        for passage in windows[number]
        if rouge_l(str(entry["sentence"]), passage.content, settings.fv.rouge_f)
    ]
    scores, errors = grounding(block, settings, [claim for _, _, claim in cases])
    for place in np.argsort(scores["delta_r"], kind="stable")[::-1]:
        entry, passage, _ = cases[place]
        if not np.isnan(delta_r := float(scores["delta_r"][place])):
            entry.update(passage_id=passage.id, delta_r=delta_r)
    return with_errors(pool.noted_for(numbers, support=list(support.values())), errors)
