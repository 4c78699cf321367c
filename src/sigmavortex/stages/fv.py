"""FV: ΔR = 1 − rouge_l · nli. An answer over δ is generated again from a changed context, and the lowest ΔR wins."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import LCSseq

from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import NliSpec
from sigmavortex.stages.block import Block, Owners
from sigmavortex.stages.citations import read
from sigmavortex.stages.pool import PADDING, Pool, gather
from sigmavortex.stages.reading import joined, passages_at, to_be_read
from sigmavortex.text import sentences, words


def rouge_l(answer: str, context: str, f_measure: bool = False) -> float:
    """The longest common subsequence of words over the answer's length, and 1 for yes or no; or the F-measure."""
    said, given = words(answer), words(context)
    if not said:
        return 0.0
    if f_measure:
        return 2 * LCSseq.similarity(said, given) / (len(said) + len(given))
    return 1.0 if said in (["yes"], ["no"]) else LCSseq.similarity(said, given) / len(said)


def entailment(block: Block, model: NliSpec, claims: Sequence[tuple[str, str]], owners: Owners) -> list[float]:
    """The probability that each (context, answer) entails its question plus the answer."""
    numbers = np.asarray(owners).tolist()
    pairs = [(context, f"{block.texts[at]} {answer}") for at, (context, answer) in zip(numbers, claims, strict=True)]
    return block.ask(model, "entail", pairs, owners)


def grounding(
    block: Block, settings: Settings, claims: Sequence[tuple[str, str]], owners: Owners
) -> dict[str, np.ndarray]:
    rouge = np.array([rouge_l(answer, context, settings.fv.rouge_f) for context, answer in claims])
    if not settings.fv.use_nli:
        return {"rouge_l": rouge, "delta_r": 1 - rouge}
    nli = np.array(entailment(block, settings.nli, claims, owners))
    return {"rouge_l": rouge, "nli": nli, "delta_r": 1 - rouge * nli}


def _claims(block: Block, pool: Pool, numbers: np.ndarray) -> list[tuple[str, str]]:
    contexts = passages_at(block, pool, pool.context)
    return [(joined(contexts[number]), pool.facts["answer"][number]) for number in numbers]


def verify(block: Block, pool: Pool, settings: Settings, numbers: np.ndarray) -> Pool:
    scores = grounding(block, settings, _claims(block, pool, numbers), numbers)
    return pool.noted_for(numbers, **scores, confidence=1 - scores["delta_r"])


def run(block: Block, pool: Pool, settings: Settings) -> tuple[Pool, Pool]:
    """The pool with its first answers, and with its final ones."""
    first = read(block, pool, settings, to_be_read(pool, settings))
    if not settings.fv.enabled:
        return first, first
    numbers = np.flatnonzero(first.sizes)
    best = first = verify(block, first, settings, numbers)
    attempts = np.ones(len(pool))
    for retry in range(settings.fv.attempts - 1):
        waiting = np.flatnonzero(best.facts["delta_r"].astype(float) > settings.fv.delta)
        changed, waiting = changed_context(first, waiting, retry) if settings.fv.change_context else (first, waiting)
        if not len(waiting):
            break
        again = verify(block, read(block, changed, settings, waiting), settings, waiting)
        attempts[waiting] += 1
        best = best.where(again.facts["delta_r"].astype(float) < best.facts["delta_r"].astype(float), again)
    best = best.noted_for(numbers, attempts=attempts[numbers])
    return first, with_support(block, best, settings, numbers)


def changed_context(pool: Pool, numbers: np.ndarray, retry: int) -> tuple[Pool, np.ndarray]:
    """Swaps the window's last passage for the next in reserve, never one that σ refused, a twin or one too long.

    With no reserve left the last passage is dropped, once. Returns the questions whose context did change.
    """
    barred = pool.alive | (pool.fates == PADDING) | pool.dropped_by("sigma") | pool.dropped_by("ccb")
    barred |= pool.scores.get("refused", 0) > 0  # by a user's own stage
    reserve = gather(~(barred | pool.dropped_by("budget")), pool.order)[numbers]
    swaps = reserve.sum(axis=1) > retry
    changes = swaps | ((reserve.sum(axis=1) == retry) & (pool.sizes[numbers] > 1))
    newcomers = pool.order[numbers, (reserve.cumsum(axis=1) > retry).argmax(axis=1)]
    kept = pool.filled.copy()
    kept[numbers[changes], pool.sizes[numbers[changes]] - 1] = False
    return pool.keep(kept, "fv").revived(numbers[swaps], newcomers[swaps]), numbers[changes]


def with_support(block: Block, pool: Pool, settings: Settings, numbers: np.ndarray) -> Pool:
    """For each sentence of the answer, the passage with the lowest ΔR. One with no word of it has ΔR 1 unasked."""
    if not settings.fv.per_sentence:
        return pool
    windows = passages_at(block, pool, pool.window)
    support = {
        number: [
            {"sentence": each, "passage_id": None, "delta_r": 1.0} for each in sentences(pool.facts["answer"][number])
        ]
        for number in numbers
    }
    cases = [
        (number, entry, passage)
        for number, entries in support.items()
        for entry in entries
        for passage in windows[number]
        if rouge_l(str(entry["sentence"]), passage.content, settings.fv.rouge_f)
    ]
    claims = [(passage.content, str(entry["sentence"])) for _, entry, passage in cases]
    delta_r = grounding(block, settings, claims, [number for number, _, _ in cases])["delta_r"]
    for at in np.argsort(delta_r, kind="stable")[::-1]:
        cases[at][1].update(passage_id=cases[at][2].id, delta_r=float(delta_r[at]))
    return pool.noted_for(numbers, support=list(support.values()))


def judged(block: Block, first: Pool, final: Pool, settings: Settings) -> Pool:
    """Adds the judge's faithfulness of the first and the final answer, and ΔR where FV has not."""
    numbers, judge = np.flatnonzero(final.sizes), settings.judge or settings.nli
    if "delta_r" not in final.facts:
        final = verify(block, final, settings, numbers).noted(**final.facts)

    def faithfulness(pool: Pool) -> Sequence[float]:
        if judge == settings.nli and "nli" in pool.facts:
            return pool.facts["nli"][numbers].tolist()
        return entailment(block, judge, _claims(block, pool, numbers), numbers)

    last = faithfulness(final)
    return final.noted_for(
        numbers, faithfulness=last, first_faithfulness=faithfulness(first) if settings.fv.enabled else last
    )
