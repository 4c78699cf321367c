"""The retrievers that fill the pool, and the reranker."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sigmavortex.index.lexical.fields import terms
from sigmavortex.index.parts import Part, SearchSpace, postings_part, vectors_part
from sigmavortex.index.ranking import Hits
from sigmavortex.model_io import SYNTACTIC_SIZE, Hit, Parse, unit_length, unpack_vectors
from sigmavortex.runtime import ledger
from sigmavortex.runtime.block import Block, Owners
from sigmavortex.runtime.pool import Pool, gather
from sigmavortex.runtime.step import Need, StepSettings, step
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import EncoderSpec, ParserSpec
from sigmavortex.settings.stages import Bm25

# What `dense` reads.
DENSE_READS = ("encodes", "parses", "encoder", "parser", "search", "tve")


def question_vectors(block: Block, encoder: EncoderSpec) -> np.ndarray:
    """[questions, dimensions], as the encoder gives them."""
    return block.memo.shared(("question vectors", encoder), lambda: block.encode(encoder, block.texts))


def question_directions(block: Block, encoder: EncoderSpec) -> np.ndarray:
    """The same at unit length, for cosines."""
    vectors = question_vectors(block, encoder)
    return vectors if encoder.gives_unit_vectors else unit_length(vectors)


def question_parses(block: Block, parser: ParserSpec) -> list[Parse]:
    return block.memo.shared(("question parses", parser), lambda: block.parse(parser, block.texts))


def question_arms(block: Block, parser: ParserSpec) -> np.ndarray:
    """[questions, the syntactic and then the causal dimensions]."""
    return unpack_vectors([parse.arms for parse in question_parses(block, parser)])


def search_space(settings: Settings, with_arms: bool) -> SearchSpace:
    """TVE's weights go on the query, so one part with all three arms serves every weighting."""
    vectors = Part("arms", settings.encoder, settings.parser) if with_arms else vectors_part(settings.encoder)
    return SearchSpace(vectors, settings.search)


def vector_needs(settings: Settings, with_arms: bool = False) -> list[Need]:
    return ["encoder", vectors_part(settings.encoder), search_space(settings, with_arms).needed_part]


def search_queries(
    block: Block, settings: StepSettings, semantic: np.ndarray, owners: Owners = None
) -> tuple[SearchSpace, np.ndarray]:
    """Where the system searches, and with what. With TVE on, a query's inner product with a passage is its tve."""
    if not (settings.parses and settings.tve.enabled):
        return search_space(settings, with_arms=False), semantic
    arms, tve = question_arms(block, settings.parser), settings.tve
    syntactic, causal = np.hsplit(arms if owners is None else arms[owners], [SYNTACTIC_SIZE])
    semantic = semantic if settings.encoder.gives_unit_vectors else unit_length(semantic)
    queries = np.hstack([tve.alpha * semantic, tve.beta * syntactic, tve.gamma * causal])
    return search_space(settings, with_arms=True), queries


def dense(block: Block, settings: StepSettings, semantic: np.ndarray, k: int, owners: Owners = None) -> Hits:
    """The system's vector search, for the encoder's [queries, dimensions] vectors."""
    return block.search(*search_queries(block, settings, semantic, owners), k, owners)


def by_bm25(block: Block, texts: Sequence[str], k: int, bm25: Bm25, owners: Owners = None) -> Hits:
    return block.match("terms", [Counter(terms(text)) for text in texts], k, bm25, owners)


def fuse(rankings: Sequence[Hits], k: float) -> Hits:
    """Reciprocal rank fusion: Σ 1 / (k + rank), with ranks from 1."""
    all_rows = np.hstack([hits.rows for hits in rankings])
    gains = np.concatenate([1 / (k + 1 + np.arange(hits.rows.shape[1])) for hits in rankings])
    fused = Hits.empty(*rankings[0].rows.shape)
    for number, rows in enumerate(all_rows):
        distinct, places = np.unique(rows[rows >= 0], return_inverse=True)
        fused.put(number, distinct, np.bincount(places, gains[rows >= 0]))
    return fused


def _retrieval_needs(settings: Settings) -> Iterator[Need]:
    if settings.retriever in ("bm25", "hybrid"):
        yield postings_part("terms")
    if settings.retriever not in ("bm25", "none"):
        yield from vector_needs(settings, with_arms=settings.tve.enabled)
    if settings.retriever in ("none", "hyde"):
        yield "reader"


@step("retrieve", ["retriever", "bm25", "hybrid", *DENSE_READS], _retrieval_needs)
def retrieve(block: Block, _: Pool, settings: StepSettings) -> Pool:
    """The oracle is a dense search too: it is given a block whose questions see only their gold passages."""
    size, rankings = settings.tve.pool, []
    if settings.retriever == "none":
        return Pool.of_hits(Hits.empty(len(block), 1))
    if settings.retriever != "bm25":
        rankings.append(dense(block, settings, question_vectors(block, settings.encoder), size))
    if settings.retriever in ("bm25", "hybrid"):
        rankings.append(by_bm25(block, block.texts, size, settings.bm25))
    return Pool.of_hits(fuse(rankings, settings.hybrid.k) if len(rankings) > 1 else rankings[0])


def as_hits(found: Sequence[Mapping[int, Hit]]) -> Hits:
    """From what `Block.search_with` gives. A server that gives no scores has the reciprocal rank."""
    hits = Hits.empty(len(found), max(1, *map(len, found)))
    for number, by_row in enumerate(found):
        hits.rows[number, : len(by_row)] = list(by_row)
        scores = [1 / rank if hit.score is None else hit.score for rank, hit in enumerate(by_row.values(), 1)]
        hits.scores[number, : len(by_row)] = scores
    return hits


@step(
    "retrieve",
    ["searcher", "search_server", "own_retriever", "tve.pool", "served_context"],
    lambda settings: [settings.searcher or ""],
)
def retrieve_elsewhere(block: Block, _: Pool, settings: StepSettings) -> Pool:
    """By a user's retriever class, or by a server. `sigmavortex serve` also says which passages its system keeps."""
    retriever = getattr(settings, str(settings.searcher))
    found = block.search_with(retriever, block.texts, settings.tve.pool, settings.served_context)
    pool = Pool.of_hits(as_hits(found))
    if not settings.served_context:
        return pool
    slots = np.full(pool.rows.shape, np.nan)
    for number, by_row in enumerate(found):
        slots[number, : len(by_row)] = [hit.position or np.nan for hit in by_row.values()]
    return pool.keep(~np.isnan(gather(slots, pool.window)), "rfg").with_marks(slot=slots)


@step("rerank", ["rerank", "reranker"], needs=lambda settings: ["reranker"] if settings.rerank.enabled else [])
def rerank(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """Orders the first `depth` by the cross-encoder. The rest follow as they were."""
    if not settings.rerank.enabled:
        return pool
    scored = pool.filled & (np.arange(pool.window.shape[1]) < settings.rerank.depth)
    owners = np.nonzero(scored)[0]
    passages = block.passages(gather(pool.rows, pool.window)[scored])
    pairs = [(block.texts[owner], passage.content) for owner, passage in zip(owners, passages, strict=True)]
    logits = np.full(scored.shape, -np.inf)
    logits[scored] = block.ask(settings.reranker, "rerank", pairs, owners)
    return pool.ranked(pool.by(logits))


@step("trace_search", reads=["retriever"])
def trace_search(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """The system's own retrieval is traced as one search, which finds the window."""
    if settings.retriever != "none":
        for number, rows in enumerate(pool.window_rows(pool.context)):
            block.trace(number, ledger.Trace("search", block.texts[number], rows))
    return pool
