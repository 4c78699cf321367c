"""The reader as a yes-or-no judge, for the prompted baselines."""

import math
from collections.abc import Sequence

import numpy as np

from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import Block
from sigmavortex.stages.pool import Pool
from sigmavortex.stages.reading import around_context, passages_at, read_passages
from sigmavortex.text import words

RELEVANT = "{context}\n\nDoes this passage help to answer the question? Reply yes or no.\nQuestion: {question}\nReply:"


def chance_of_yes(reply: Sequence) -> float:
    """The reply's own probability if it is yes, the rest if it is no, and ½ for anything else."""
    text, logprob = reply[:2]
    probability = 1.0 if logprob is None else math.exp(logprob)
    return {"yes": probability, "no": 1 - probability}.get("".join(words(text)[:1]), 0.5)


def grade(
    block: Block, settings: Settings, frames: Sequence[tuple[str, str]], texts: Sequence[str], owners: Sequence[int]
) -> np.ndarray:
    return np.array([chance_of_yes(reply) for reply in read_passages(block, settings, frames, texts, owners, tokens=1)])


def relevance(block: Block, settings: Settings, texts: Sequence[str], owners: Sequence[int]) -> np.ndarray:
    return grade(block, settings, [around_context(RELEVANT, block.texts[owner]) for owner in owners], texts, owners)


def window_texts(block: Block, pool: Pool) -> tuple[list[str], list[int]]:
    """Every passage of every window, in the order of `filled`, and its question."""
    texts = [passage.content for window in passages_at(block, pool, pool.window) for passage in window]
    return texts, np.nonzero(pool.filled)[0].tolist()
