"""CRAG, prompted: grade the passages, search again where they fall short, and refine what is left into strips."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from sigmavortex.methods.grading import relevance, window_texts
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import retrieval
from sigmavortex.stages.block import Block
from sigmavortex.stages.paper import tve
from sigmavortex.stages.pool import ALIVE, PADDING, Pool
from sigmavortex.stages.reading import passages_at
from sigmavortex.text import sentences

_REWRITE = "Rewrite the question as a few keywords for a search engine.\n\nQuestion: {question}\nKeywords:"
_REWRITE_TOKENS = 24


def run(block: Block, pool: Pool, settings: Settings) -> Pool:
    """Correct (a grade over `upper`): keep. Incorrect (all under `lower`): replace. Ambiguous: keep and add."""
    own = settings.crag
    if not own.enabled or not pool.sizes.any():
        return pool
    grades = np.zeros(pool.filled.shape)
    grades[pool.filled] = relevance(block, settings, *window_texts(block, pool))
    best = grades.max(axis=1)
    short = np.flatnonzero((best <= own.upper) & (pool.sizes > 0))
    if len(short):
        pool = _searched_again(block, pool.keep((best >= own.lower)[:, None], "grade"), settings, short)
    return _refined(block, pool, settings)


def _searched_again(block: Block, pool: Pool, settings: Settings, numbers: np.ndarray) -> Pool:
    """The corpus stands in for the web."""
    requests = [(_REWRITE.format(question=block.texts[number]), _REWRITE_TOKENS) for number in numbers]
    replies = block.ask(settings.reader, "read", requests, numbers)
    rewritten = [reply[0] or block.texts[number] for reply, number in zip(replies, numbers, strict=True)]
    semantic = tve.question_vectors(block, settings).copy()
    semantic[numbers] = block.encode(settings, rewritten, numbers)
    found = retrieval.dense(block, settings, semantic).rows[:, : settings.rfg.top_m]
    found = np.where(np.isin(np.arange(len(pool)), numbers)[:, None], found, -1)
    pool = _widened(pool, np.where((found[:, :, None] == pool.rows[:, None, :]).any(axis=2), -1, found))
    for rows in found.T:
        wanted = (pool.rows == rows[:, None]) & (pool.fates != ALIVE) & (rows >= 0)[:, None]
        pool = pool.revived(*np.nonzero(wanted))
    return pool


def _widened(pool: Pool, rows: np.ndarray) -> Pool:
    """With further candidates, unscored and not yet in the window."""
    columns = np.broadcast_to(np.arange(rows.shape[1]) + pool.rows.shape[1], rows.shape)
    fates = np.hstack([pool.fates, np.full(rows.shape, PADDING, np.int8)])
    scores = {name: np.hstack([values, np.full(rows.shape, np.nan)]) for name, values in pool.scores.items()}
    return replace(
        pool, rows=np.hstack([pool.rows, rows]), order=np.hstack([pool.order, columns]), fates=fates, scores=scores
    )


def _refined(block: Block, pool: Pool, settings: Settings) -> Pool:
    """Keeps each question's best strips, in their passages' order."""
    size, windows = settings.crag.strip_sentences, passages_at(block, pool, pool.window)
    strips = [
        (number, place, passage._replace(text=" ".join(parts[start : start + size])))
        for number, window in enumerate(windows)
        for place, passage in enumerate(window)
        for parts in [sentences(passage.text)]
        for start in range(0, len(parts), size)
    ]
    owners = np.array([number for number, _, _ in strips], int)
    grades = relevance(block, settings, [strip.content for _, _, strip in strips], owners.tolist())
    by_grade = np.lexsort((-grades, owners))
    best = by_grade[np.arange(len(strips)) - np.searchsorted(owners, owners) < settings.crag.strips]
    chosen = defaultdict(list)
    for at in sorted(best):
        chosen[strips[at][:2]].append(strips[at][2])
    kept, rewritten = np.zeros(pool.filled.shape, bool), {}
    for (number, place), own in chosen.items():
        kept[number, place] = True
        rewritten[number, int(pool.window[number, place])] = own[0]._replace(text=" ".join(each.text for each in own))
    return replace(pool, rewritten=rewritten).keep(kept, "grade")
