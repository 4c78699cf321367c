"""FV, the Faithfulness Verifier, as published: ΔR = 1 − rouge_l · nli.

`nli` is the `nli` model's probability that the whole context entails the question followed by the answer. A retry does
without the context's last passage.
"""

from collections.abc import Sequence

import numpy as np

from sigmavortex.model_io import Failure
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import fv, reading
from sigmavortex.stages.fv import AnswerToVerify, Measured
from sigmavortex.text import sentences


def grounding(block: Block, settings: Settings, answers: Sequence[AnswerToVerify]) -> Measured:
    return fv.with_delta_r(settings, answers, _entailment(block, settings, answers) if settings.fv.use_nli else None)


def _entailment(block: Block, settings: Settings, answers: Sequence[AnswerToVerify]) -> Measured:
    pairs = [(reading.joined(passages), f"{block.texts[owner]} {text}") for owner, passages, text in answers]
    owners = [answer.owner for answer in answers]
    outputs = block.try_asking(settings.nli, "entail", pairs, owners)
    failed = {owner: output for owner, output in zip(owners, outputs, strict=True) if isinstance(output, Failure)}
    nli = np.array([np.nan if isinstance(output, Failure) else output for output in outputs], float)
    return Measured({"nli": nli}, {owner: f"NLI failed: {failure.reason}" for owner, failure in failed.items()})


PUBLISHED = fv.Verifier(grounding, lambda _: "nli")


def _needs(settings: Settings) -> list[str]:
    return ["nli"] if settings.reader and settings.fv.enabled and settings.fv.use_nli else []


@step("fv", ["fv", "nli", *reading.READS], _needs)
def verify_and_retry(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    if not (settings.fv.enabled and settings.reader):
        return pool
    numbers = np.flatnonzero(pool.sizes)
    pool = fv.verify_and_retry(block, pool, settings, grounding, lambda first: first.sizes - 1)
    pool = pool.with_facts_for(numbers, confidence=1 - pool.facts["delta_r"][numbers].astype(float))
    return _with_support(block, pool, settings, numbers) if settings.fv.per_sentence else pool


def _with_support(block: Block, pool: Pool, settings: Settings, numbers: np.ndarray) -> Pool:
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
        (entry, AnswerToVerify(number, [passage], str(entry["sentence"])))
        for number, entries in support.items()
        for entry in entries
        for passage in windows[number]
        if fv.rouge_l(str(entry["sentence"]), passage.content, settings.fv.rouge_f)
    ]
    scores, errors = grounding(block, settings, [answer for _, answer in cases])
    for place in np.argsort(scores["delta_r"], kind="stable")[::-1]:
        entry, answer = cases[place]
        if not np.isnan(delta_r := float(scores["delta_r"][place])):
            entry.update(passage_id=answer.passages[0].id, delta_r=delta_r)
    return fv.with_errors(pool.with_facts_for(numbers, support=list(support.values())), errors)
