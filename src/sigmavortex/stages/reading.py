"""Putting a window into the reader's prompt, and reading it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sigmavortex.records import PASSAGE_SEPARATOR, Passage
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import Block, Owners
from sigmavortex.stages.pool import Pool, gather


def passages_at(block: Block, pool: Pool, columns: np.ndarray) -> list[list[Passage]]:
    """Each question's passages as the reader sees them. `columns` is the pool's `window` or its `context`."""
    flat = block.passages(gather(pool.rows, columns)[pool.filled])
    if pool.rewritten:
        cells = zip(np.nonzero(pool.filled)[0].tolist(), columns[pool.filled].tolist(), strict=True)
        flat = [pool.rewritten.get(cell, passage) for cell, passage in zip(cells, flat, strict=True)]
    ends = pool.sizes.cumsum().tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def joined(passages: Sequence[Passage]) -> str:
    return PASSAGE_SEPARATOR.join(passage.content for passage in passages)


def around_context(template: str, question: str) -> tuple[str, str]:
    """The prompt before and after its passages. Braces in a question stay text."""
    head, _, tail = template.partition("{context}")
    return head.replace("{question}", question), tail.replace("{question}", question)


def read_passages(
    block: Block,
    settings: Settings,
    frames: Sequence[tuple[str, str]],
    texts: Sequence[str],
    owners: Owners,
    tokens: int,
) -> list[list]:
    """Reads one text between each head and tail, cut if it is over the budget."""
    fitted = block.ask(
        settings.reader, "fit", [(head, [text], tail) for (head, tail), text in zip(frames, texts, strict=True)], owners
    )
    prompts = [head + text[:cut] + tail for (head, tail), text, (_, cut) in zip(frames, texts, fitted, strict=True)]
    return block.ask(settings.reader, "read", [(prompt, tokens) for prompt in prompts], owners)


def to_be_read(pool: Pool, settings: Settings) -> np.ndarray:
    """The questions that are not abstained: those with a window, and those to be answered without one."""
    return np.flatnonzero((pool.sizes > 0) | (settings.retriever == "none") | pool.facts.get("from_memory", False))


def read(block: Block, pool: Pool, settings: Settings, numbers: np.ndarray) -> Pool:
    """Answers these questions from their windows, or without passages where a window is empty."""
    if settings.reader is None:
        return pool
    frames = [around_context(settings.prompt.with_context, text) for text in block.texts]
    pool = _within_budget(block, pool, settings, frames, numbers[pool.sizes[numbers] > 0])
    contexts = passages_at(block, pool, pool.context)
    prompts = [
        joined(contexts[number]).join(frames[number])
        if contexts[number]
        else settings.prompt.closed_book.replace("{question}", block.texts[number])
        for number in numbers
    ]
    replies = block.ask(settings.reader, "read", [(each, settings.reader.max_new_tokens) for each in prompts], numbers)
    names = ("answer", "answer_logprob", "prompt_tokens", "answer_tokens")
    return pool.noted_for(numbers, **{name: [reply[at] for reply in replies] for at, name in enumerate(names)})


def _within_budget(
    block: Block, pool: Pool, settings: Settings, frames: list[tuple[str, str]], numbers: np.ndarray
) -> Pool:
    windows = passages_at(block, pool, pool.window)
    requests = [(frames[at][0], [passage.content for passage in windows[at]], frames[at][1]) for at in numbers]
    fitted = block.ask(settings.reader, "fit", requests, numbers)
    kept, rewritten = pool.filled.copy(), dict(pool.rewritten)
    for number, (places, cut) in zip(numbers.tolist(), fitted, strict=True):
        kept[number] = np.isin(np.arange(kept.shape[1]), places)
        if cut is not None:
            whole = windows[number][0]
            title, text = whole.title[: max(cut - 1, 0)], whole.content[len(whole.content) - len(whole.text) : cut]
            rewritten[number, int(pool.window[number, 0])] = Passage(whole.id, title, text)
    pool = pool.noted_for(numbers, context_cut=[cut is not None for _, cut in fitted])
    return replace(pool, rewritten=rewritten).keep(kept, "budget")
