"""The retrievers that fill the pool, and the reranker."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from sigmavortex.index.fields import terms
from sigmavortex.index.ranking import Hits, View
from sigmavortex.plugins import steps as plugins
from sigmavortex.records import unpack_vectors
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import Block
from sigmavortex.stages.paper import tve
from sigmavortex.stages.pool import Pool, gather

_HYDE = "Write a paragraph from an encyclopedia that answers the question.\n\nQuestion: {question}\nParagraph:"


def retrieve(block: Block, settings: Settings) -> Hits:
    if settings.own_retrievers:
        return plugins.retrieve(settings.own_retrievers[0], block, settings)
    return RETRIEVERS[settings.retriever](block, settings)


def dense(block: Block, settings: Settings, semantic: np.ndarray | None = None, views: Sequence[View] = ()) -> Hits:
    semantic = tve.question_vectors(block, settings) if semantic is None else semantic
    return block.search(settings, tve.search_queries(block, settings, semantic), settings.tve.pool, views=views)


def bm25(block: Block, settings: Settings) -> Hits:
    return block.match("terms", [Counter(terms(text)) for text in block.texts], settings.tve.pool, settings.bm25)


def hybrid(block: Block, settings: Settings) -> Hits:
    return fuse([dense(block, settings), bm25(block, settings)], settings.hybrid.k)


def fuse(rankings: Sequence[Hits], k: float) -> Hits:
    """Reciprocal rank fusion: Σ 1 / (k + rank), ranks from 1."""
    rows = np.hstack([hits.rows for hits in rankings])
    gains = np.concatenate([1 / (k + 1 + np.arange(hits.rows.shape[1])) for hits in rankings])
    fused = Hits.empty(*rankings[0].rows.shape)
    for number, own in enumerate(rows):
        distinct, places = np.unique(own[own >= 0], return_inverse=True)
        fused.put(number, distinct, np.bincount(places, gains[own >= 0]))
    return fused


def hyde(block: Block, settings: Settings) -> Hits:
    """Searches with the mean of the question's vector and that of a passage which the reader makes up."""
    requests = [(_HYDE.format(question=text), settings.hyde.max_new_tokens) for text in block.texts]
    drafts = [
        reply[0] or text for reply, text in zip(block.ask(settings.reader, "read", requests), block.texts, strict=True)
    ]
    both = tve.question_vectors(block, settings) + unpack_vectors(
        block.ask(settings.encoder, "encode_passages", drafts)
    )
    return dense(block, settings, both / np.maximum(np.linalg.norm(both, axis=1, keepdims=True), 1e-12))


def oracle(block: Block, settings: Settings) -> Hits:
    """The gold passages, by cosine."""
    views = [
        View(view.hidden, block.rows_of(each.gold_ids)) for each, view in zip(block.questions, block.views, strict=True)
    ]
    return dense(block, settings, views=views)


def nothing(block: Block, settings: Settings) -> Hits:
    return Hits.empty(len(block), 1)


RETRIEVERS = {"dense": dense, "bm25": bm25, "hybrid": hybrid, "hyde": hyde, "oracle": oracle, "none": nothing}


def rerank(block: Block, pool: Pool, settings: Settings) -> Pool:
    """Orders the first `depth` by the cross-encoder. The rest follow as they were."""
    if not settings.rerank.enabled:
        return pool
    judged = pool.filled & (np.arange(pool.window.shape[1]) < settings.rerank.depth)
    owners = np.nonzero(judged)[0]
    passages = block.passages(gather(pool.rows, pool.window)[judged])
    pairs = [(block.texts[owner], passage.content) for owner, passage in zip(owners, passages, strict=True)]
    logits = np.full(judged.shape, -np.inf)
    logits[judged] = block.ask(settings.reranker, "rerank", pairs, owners)
    return pool.ranked(pool.by(logits))
