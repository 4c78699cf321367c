"""The order of the stages in each profile, and running one configuration over a block."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sigmavortex.methods import crag, self_rag
from sigmavortex.plugins import steps as plugins
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import ccb, cpg, expansion, fv, retrieval, rfg, sdc, staleness
from sigmavortex.stages.block import Block
from sigmavortex.stages.calibrated import confidence, steps
from sigmavortex.stages.paper import sigma, tve, vrc
from sigmavortex.stages.pool import Pool


class Step(NamedTuple):
    name: str
    run: Callable[[Block, Pool, Settings], Pool]
    # The settings that it reads, besides those of the steps before it. Configurations that agree in all of them share
    # its result, so a missing name here gives a sweep wrong rows.
    reads: tuple[str, ...]


class Profile(NamedTuple):
    steps: tuple[Step, ...]
    # The pool with its first answers, and with its final ones.
    answer: Callable[[Block, Pool, Settings], tuple[Pool, Pool]]


class Outcome(NamedTuple):
    pool: Pool
    asked: Counter[str]


def _retrieve(block: Block, _: Pool, settings: Settings) -> Pool:
    hits = expansion.expanded(block, retrieval.retrieve(block, settings), settings)
    return tve.score(block, Pool.of_hits(hits), settings)


_RETRIEVAL = ("retriever", "encodes", "parses", "encoder", "parser", "search", "tve", "bm25", "hybrid", "hyde")
PAPER = Profile(
    (
        Step("tve", _retrieve, (*_RETRIEVAL, "drafting_reader", "own_retrievers", "expand")),
        Step("rerank", retrieval.rerank, ("rerank", "reranker")),
        Step("vrc", vrc.run, ("vrc",)),
        Step("sigma", sigma.run, ("sigma",)),
        Step("sdc", sdc.run, ("sdc", "min_window")),
        Step("cpg", cpg.run, ("cpg",)),
        Step("rfg", rfg.run, ("rfg",)),
        Step("ccb", ccb.run, ("ccb",)),
        Step("crag", crag.run, ("crag", "reader")),
        Step("self_rag", self_rag.run, ("self_rag", "prompt")),
    ),
    fv.run,
)
CALIBRATED = Profile(
    (
        Step("tve", steps.search, ("chain_search",)),
        Step("vrc", steps.keep_nearest, ("vrc",)),
        Step("sigma", steps.gate_question, ("sigma", "calibrated")),
        Step("sdc", steps.gate_passages, ("sdc", "min_window")),
        Step("cpg", cpg.run, ("cpg",)),
        Step("rfg", rfg.run, ("rfg",)),
        Step("ccb", steps.order_by_hop, ("ccb",)),
    ),
    confidence.answer,
)


def profile_of(settings: Settings) -> Profile:
    return CALIBRATED if settings.profile == "calibrated" else PAPER


def steps_of(settings: Settings) -> Iterator[Step]:
    """The profile's steps, and those that the configuration adds."""
    for step in profile_of(settings).steps:
        if step.name == "sdc" and settings.staleness.enabled:
            yield Step("staleness", staleness.run, ("staleness",))
        yield step
        for plugin in settings.own("stage"):
            if plugin.after == step.name:
                yield Step(plugin.name, partial(plugins.run, plugin), (*_RETRIEVAL, "reader", "plugins"))


def choose_context(block: Block, settings: Settings) -> Pool:
    pool = Pool.of(np.full((len(block), 1), -1))
    key: tuple[Hashable, ...] = (settings.profile,)
    for step in steps_of(settings):
        key = (block.number_of(key), step.name, *(getattr(settings, name) for name in step.reads))
        pool = block.shared(key, partial(step.run, block, pool, settings))
    return pool


def evaluate(block: Block, settings: Settings) -> Outcome:
    """Raises `QuestionsFailed` if a model could not serve some of the questions."""
    with block.billed() as whole:
        with block.billed() as choosing:
            first = pool = choose_context(block, settings)
        with block.billed() as answering:
            if settings.reader:
                first, pool = profile_of(settings).answer(block, pool, settings)
        # Judging measures the system and is no part of its latency.
        if settings.verifies:
            pool = fv.judged(block, first, pool, settings)
    answering.shares |= choosing.shares | {"choosing": choosing}
    bill = answering.total()
    pool = pool.noted(latency_ms=1000 * bill.seconds, choosing_ms=1000 * choosing.total().seconds)
    return Outcome(cpg.window_quality(pool, settings), bill.asked + whole.asked)
