"""Reading each question's window, and taking the answer from the reply."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sigmavortex.chat.messages import PASSAGE_SEPARATOR, filled
from sigmavortex.chat.replies import Reply
from sigmavortex.records import Passage
from sigmavortex.runtime.block import Block, read_request
from sigmavortex.runtime.pool import Pool, gather
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.stages import citations, prompts

# What `read` reads.
READS = ("reader", "prompt", "citations")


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


@step("read", ["retriever", *READS], needs=lambda settings: ["reader"] if settings.reader else [])
def first_answer(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """A question with an empty window is abstained, unless the system never retrieves."""
    return read(block, pool, settings, np.flatnonzero((pool.sizes > 0) | (settings.retriever == "none")))


def read(block: Block, pool: Pool, settings: StepSettings, numbers: np.ndarray) -> Pool:
    """Answers these questions from their windows, or without passages where a window is empty."""
    if (reader := settings.reader) is None:
        return pool
    prompt = citations.asking_to_cite(settings.prompt, settings.citations)
    frames = {at: prompts.question_messages(prompt, block.texts[at], pool.sizes[at] > 0) for at in numbers.tolist()}
    windows, with_window = passages_at(block, pool, pool.window), numbers[pool.sizes[numbers] > 0].tolist()
    ranked = [windows[number] for number in with_window]
    fitting = prompts.within_budget(block, reader, prompt, [frames[at] for at in with_window], ranked, with_window)
    pool = with_budget_applied(block, pool, dict(zip(with_window, fitting, strict=True)))
    contexts, rows = passages_at(block, pool, pool.context), pool.window_rows(pool.context)
    messages = [filled(frame, prompts.context_text(prompt, contexts[number])) for number, frame in frames.items()]
    replies = block.generate(
        reader, [read_request(reader, each) for each in messages], numbers, [rows[number] for number in frames]
    )
    return with_answers(block, pool, settings, numbers, [reply.text for reply in replies], replies)


def with_budget_applied(block: Block, pool: Pool, fitting: dict[int, dict[int, Passage]]) -> Pool:
    """`fitting` has, for some questions, the passages that fit the reader's budget by their places in the window."""
    windows, kept, is_cut = passages_at(block, pool, pool.window), pool.filled.copy(), []
    rewritten = dict(pool.rewritten)
    for number, passages in fitting.items():
        kept[number] = np.isin(np.arange(kept.shape[1]), list(passages))
        cut = {place: passage for place, passage in passages.items() if passage != windows[number][place]}
        rewritten |= {(number, int(pool.window[number, place])): passage for place, passage in cut.items()}
        is_cut.append(bool(cut))
    if (pool.filled & ~kept).any():
        ranks = pool.spread(np.where(kept, np.nan, np.arange(kept.shape[1])))
        pool = pool.with_marks(overflow_rank=np.fmax(ranks, pool.marks.get("overflow_rank", np.nan)))
    pool = pool.with_facts_for(np.array(list(fitting), int), context_cut=is_cut)
    return replace(pool, rewritten=rewritten).keep(kept, "budget")


def with_answers(
    block: Block,
    pool: Pool,
    settings: StepSettings,
    numbers: np.ndarray,
    texts: Sequence[str],
    replies: Sequence[Reply | None],
) -> Pool:
    """Records what was said to these questions, the answer in it, and the reader's reply that it came from."""
    pool = pool.with_facts_for(
        numbers,
        reply=texts,
        reasoning=[(reply and reply.reasoning) or None for reply in replies],
        truncated=[reply and reply.truncated for reply in replies],
        answer_logprob=[reply and reply.logprob for reply in replies],
        prompt_tokens=[reply and reply.prompt_tokens for reply in replies],
        answer_tokens=[reply and reply.answer_tokens for reply in replies],
    )
    if settings.citations.enabled:  # the answer is scored without its marks
        contexts = passages_at(block, pool, pool.context)
        ids = ([passage.id for passage in contexts[number]] for number in numbers)
        texts, cited = zip(*map(citations.split, texts, ids), strict=True) if len(numbers) else ((), ())
        valid = [np.mean([bool(mark["passage_id"]) for mark in marks]) if marks else None for marks in cited]
        pool = pool.with_facts_for(numbers, citations=cited, citations_valid=valid)
    return pool.with_facts_for(numbers, answer=list(map(settings.prompt.answer_in, texts)))


def answered(pool: Pool) -> np.ndarray:
    """Whether each question has an answer."""
    return np.array([answer is not None for answer in pool.facts.get("answer", [None] * len(pool))])
