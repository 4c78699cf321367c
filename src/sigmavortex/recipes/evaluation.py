"""Running a configuration's steps over a block. It gives each question's pool and its costs."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from sigmavortex.errors import QuestionsFailed
from sigmavortex.recipes.recipe import Recipe
from sigmavortex.recipes.stepping import Progress, run_steps
from sigmavortex.runtime import ledger
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.settings.models import ReaderSpec


class Outcome(NamedTuple):
    pool: Pool
    # Each search and reader call in order, with the number of its question.
    traces: list[tuple[int, ledger.Trace]]


def evaluate(block: Block, recipe: Recipe, asked: Counter[str]) -> Outcome:
    """Adds the model calls that it asks for to `asked`. Raises `QuestionsFailed` if a model could not serve some."""
    counted: list[int] | slice = slice(None)
    with ledger.billed(len(block)) as bill:
        try:
            # A method runs the choosing steps itself, when it searches.
            steps = () if recipe.has_method else recipe.choosing
            chosen = run_steps(block, recipe, steps, Progress.start(block, recipe))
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
        pool = pool.with_facts(latency_ms=1000 * cost.seconds)
        if not recipe.has_method:  # a method chooses and answers in turns
            pool = pool.with_facts(choosing_ms=1000 * choosing_seconds)
        pool = pool.with_facts(
            searches=np.bincount([at for at, trace in cost.traces if trace.kind == "search"], minlength=len(pool))
        )
    return Outcome(
        _with_reader_totals(pool, cost.traces, reader) if (reader := recipe.settings.reader) else pool, cost.traces
    )


def _with_reader_totals(pool: Pool, traces: list[tuple[int, ledger.Trace]], reader: ReaderSpec) -> Pool:
    """A total is null if the server left any of its calls uncounted, and the cost also if a model has no prices."""
    totals = np.zeros((len(pool), 4))
    for number, trace in traces:
        if (reply := trace.reply) and (model := trace.reader):
            tokens = np.array([reply.prompt_tokens, reply.answer_tokens], float)
            totals[number] += 1, *tokens, model.cost_usd(*tokens)
    names = "reader_calls", "total_prompt_tokens", "total_answer_tokens", "cost_usd"
    totals[:, 3] += reader.cost_usd(0, 0)
    return pool.with_facts(**dict(zip(names, totals.T, strict=True)))
