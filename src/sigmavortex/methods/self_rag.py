"""Self-RAG, prompted: decide whether to retrieve, answer from each passage alone, and keep the best-critiqued."""

import math

import numpy as np

from sigmavortex.methods.grading import chance_of_yes, grade, relevance, window_texts
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import Block
from sigmavortex.stages.pool import Pool
from sigmavortex.stages.reading import around_context, read_passages

# Asked whether it needs a reference, a small reader says no to most questions that it then gets wrong.
_DECIDE = (
    "Question: {question}\n\nDoes this question ask for facts about specific people, places, works or events? "
    "Reply yes or no."
)
_SUPPORTED = (
    "\n\nDoes the passage support this answer? Reply yes or no.\nQuestion: {question}\nAnswer: {answer}\nReply:"
)
_USEFUL = "Is this a useful answer to the question? Reply yes or no.\n\nQuestion: {question}\nAnswer: {answer}\nReply:"


def run(block: Block, pool: Pool, settings: Settings) -> Pool:
    """Leaves the winning passage as the window, or none where the reader is to answer from memory."""
    own, reader = settings.self_rag, settings.reader
    if not own.enabled or reader is None:
        return pool
    decisions = block.ask(reader, "read", [(_DECIDE.format(question=text), 1) for text in block.texts])
    retrieves = np.array([chance_of_yes(reply) for reply in decisions]) > own.retrieve_above
    pool = pool.noted(from_memory=~retrieves & (pool.sizes > 0)).keep(retrieves[:, None], "grade")

    texts, owners = window_texts(block, pool)
    frames = [around_context(settings.prompt.with_context, block.texts[owner]) for owner in owners]
    replies = read_passages(block, settings, frames, texts, owners, reader.max_new_tokens)
    cases = [{"question": block.texts[owner], "answer": reply[0]} for owner, reply in zip(owners, replies, strict=True)]
    supported = grade(block, settings, [("", _SUPPORTED.format(**case)) for case in cases], texts, owners)
    useful = block.ask(reader, "read", [(_USEFUL.format(**case), 1) for case in cases], owners)
    critique = np.zeros(pool.filled.shape)
    critique[pool.filled] = (
        np.array([math.exp((logprob or 0) / ((tokens or 0) + 1)) for _, logprob, _, tokens in replies])
        + own.relevance * relevance(block, settings, texts, owners)
        + own.support * supported
        + own.utility * np.array([chance_of_yes(reply) for reply in useful])
    )
    return pool.ranked(pool.by(critique)).top(1, "grade")
