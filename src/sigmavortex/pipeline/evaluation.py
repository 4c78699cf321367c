"""Running a configuration's steps over a block. This is the only loop over steps."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import pandas as pd

from sigmavortex.batcher import Batcher
from sigmavortex.plugins.frames import window_frame
from sigmavortex.plugins.query import SystemSearch
from sigmavortex.stages import ledger
from sigmavortex.stages.block import Block, QuestionsFailed
from sigmavortex.stages.pool import Pool
from sigmavortex.stages.step import Declared, Step, StepSettings, step
from sigmavortex.waiting import run_strand, wait

if TYPE_CHECKING:
    from sigmavortex.pipeline.recipe import Recipe

# A method's searches are batched as they come, and none waits for another's.
_SEARCHES_AT_ONCE = 64


class Outcome(NamedTuple):
    pool: Pool
    # Each search and reader call in order, with the number of its question.
    traces: list[tuple[int, ledger.Trace]]


class Progress(NamedTuple):
    """A pool, and what stands for all the steps and settings that made it."""

    pool: Pool
    key: Hashable

    @classmethod
    def start(cls, block: Block, recipe: "Recipe") -> "Progress":
        return cls(Pool.of(np.full((len(block), 1), -1)), recipe.settings.profile)


def run_steps(block: Block, recipe: "Recipe", steps: Sequence[Step], progress: Progress) -> Progress:
    """Configurations that agree in all that the steps so far read share their result."""
    pool, key = progress
    for current in steps:
        values = recipe.values_of(current.reads)
        key = block.memo.number_of((key, current.name, current.variant, *values.values()))
        settings = cast(StepSettings, Declared(current.name, values))
        pool = block.memo.shared(key, partial(current.run, block, pool, settings))
    return Progress(pool, key)


def choose_context(block: Block, recipe: "Recipe") -> Pool:
    return run_steps(block, recipe, recipe.choosing, Progress.start(block, recipe)).pool


def evaluate(block: Block, recipe: "Recipe", asked: Counter[str]) -> Outcome:
    """Adds the model calls that it asks for to `asked`. Raises `QuestionsFailed` if a model could not serve some."""
    counted: list[int] | slice = slice(None)
    with ledger.billed(len(block)) as bill:
        try:
            chosen = run_steps(block, recipe, recipe.choosing, Progress.start(block, recipe))
            choosing_seconds = bill.total().seconds
            answered = run_steps(block, recipe, recipe.answering, chosen)
            cost = bill.total()
            pool = run_steps(block, recipe, recipe.measuring, answered).pool
        except QuestionsFailed as error:
            counted = list(error.reasons)  # the others are counted when they run again
            raise
        finally:
            asked.update({key: int(inputs[counted].sum()) for key, inputs in bill.total().asked.items()})
    if not recipe.settings.outside:  # the time that was spent elsewhere is not known
        pool = pool.noted(latency_ms=1000 * cost.seconds)
        if not recipe.has_method:  # a method chooses and answers in turns
            pool = pool.noted(choosing_ms=1000 * choosing_seconds)
    return Outcome(_with_reader_totals(pool, cost.traces) if recipe.settings.reader else pool, cost.traces)


def _with_reader_totals(pool: Pool, traces: list[tuple[int, ledger.Trace]]) -> Pool:
    """A total is null if the server left any of its calls uncounted."""
    totals = np.zeros((len(pool), 3))
    for number, trace in traces:
        if trace.reply:
            totals[number] += np.array([1, trace.reply.prompt_tokens, trace.reply.answer_tokens], float)
    return pool.noted(reader_calls=totals[:, 0], total_prompt_tokens=totals[:, 1], total_answer_tokens=totals[:, 2])


@step("trace_search", reads=["retriever"])
def trace_search(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """The system's own retrieval is traced as one search, which finds the window."""
    if settings.retriever != "none":
        for number, rows in enumerate(pool.window_rows(pool.context)):
            block.trace(number, ledger.Trace("search", block.texts[number], rows))
    return pool


def system_search(recipe: "Recipe", block: Block, chosen: Pool) -> SystemSearch:
    """What `Query.search` calls. `chosen` is the pool that the system chose for the questions themselves."""

    @cache
    def batcher(k: int | None) -> Batcher[tuple[int, str], tuple[pd.DataFrame, ledger.Bill] | str]:
        sized = recipe if k is None else recipe.with_window_size(k)
        return Batcher(lambda searches: run_strand(partial(_search_all, sized, block, searches)), _SEARCHES_AT_ONCE)

    def search(number: int, text: str, k: int | None) -> pd.DataFrame:
        k = None if k == recipe.settings.rfg.top_m else k
        if text == block.texts[number] and k is None:
            return window_frame(block, chosen, number)
        [result] = wait(batcher(k).submit([(number, text)]))
        if isinstance(result, str):
            raise QuestionsFailed({number: result})
        ledger.current_bill(len(block)).absorb(result[1], [number])
        return result[0]

    return search


def _search_all(
    recipe: "Recipe", block: Block, searches: list[tuple[int, str]]
) -> list[tuple[pd.DataFrame, ledger.Bill] | str]:
    """For each (question's number, text): its window and its bill, or why a model failed."""

    def choose(texts: Block) -> list[tuple[pd.DataFrame, ledger.Bill]]:
        with ledger.billed(len(texts)) as bill:
            pool = choose_context(texts, recipe)
            windows = [window_frame(texts, pool, number) for number in range(len(texts))]
        return list(zip(windows, bill.total().by_question(), strict=True))

    numbers, texts = zip(*searches, strict=True)
    results: dict[int, tuple[pd.DataFrame, ledger.Bill] | str] = {}
    for places, outcomes in block.subset(numbers, texts).without_failures(choose):
        results.update(zip(places, outcomes, strict=True))
    return [results[place] for place in range(len(searches))]
