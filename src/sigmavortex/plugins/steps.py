"""A user's retriever, stage or method as a step. The function is called for all of a block's questions at once."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.index.parts import postings_part
from sigmavortex.index.ranking import Hits
from sigmavortex.plugins import frames
from sigmavortex.plugins.loading import opened
from sigmavortex.plugins.query import READS, Answer, Query, Reading, SystemSearch
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.plugins import Plugin
from sigmavortex.stages import reading
from sigmavortex.stages.block import Block, QuestionsFailed
from sigmavortex.stages.pool import Pool, gather
from sigmavortex.stages.retrieval import question_directions
from sigmavortex.stages.step import Need, Needs, Step, StepSettings
from sigmavortex.waiting import concurrently

Result = TypeVar("Result")
# Gives the system's own retrieval for a block, and for the pool that it chose for the questions themselves.
SearchOf = Callable[[Block, Pool], SystemSearch]


def user_needs(settings: Settings) -> list[Need]:
    """A user's function may search by BM25, and call the job's reader and grader."""
    return [postings_part("terms"), *(role for role in ("reader", "grader") if getattr(settings, role))]


def as_step(plugin: Plugin, search_of: SearchOf, needs: Needs = user_needs, fate: str | None = None) -> Step:
    """What the plug-in drops is put down to `fate`, or else to its name."""
    runs = {
        "retriever": partial(_retrieve, plugin),
        "stage": partial(_run_stage, plugin, fate or plugin.name),
        "method": partial(_run_method, plugin, fate or plugin.name, search_of),
    }
    return Step(plugin.name, runs[plugin.kind], (*READS, "grader"), needs, fingerprint(plugin.identity()))


def for_each_question(numbers: Iterable[int], work: Callable[[int], Result]) -> dict[int, Result]:
    """All run at once. One that a model cannot serve does not stop the others, whose replies then reach the cache."""
    results: dict[int, Any] = dict.fromkeys(numbers)
    reasons: dict[int, str] = {}

    def run(number: int) -> None:
        try:
            results[number] = work(number)
        except QuestionsFailed as error:
            reasons[number] = error.reasons.get(number) or min(error.reasons.values())

    concurrently(partial(run, number) for number in results)
    if reasons:
        raise QuestionsFailed(reasons)
    return results


def _visible(query: Query, returned: Any) -> pd.DataFrame:
    frame = frames.checked(returned)
    rows = query.visible(frame.index)
    return frame if len(rows) == len(frame) else frame.loc[rows]


def _retrieve(plugin: Plugin, block: Block, _: Pool, settings: StepSettings) -> Pool:
    """In the function's order, less repeats and what a question may not see."""
    hits = Hits.empty(len(block), settings.tve.pool)
    with opened(plugin) as function:

        def retrieve(number: int) -> None:
            query = Query(block, number, settings)
            frame = _visible(query, function(query))[: settings.tve.pool]
            hits.rows[number, : len(frame)] = frame.index
            hits.scores[number, : len(frame)] = frame.get("score", np.nan)

        for_each_question(range(len(block)), retrieve)
    return Pool.of_hits(hits)


def _run_stage(plugin: Plugin, fate: str, block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """The rows that the function returns become the window, in its order. An empty window is not passed to it."""
    block.passages(pool.rows[pool.alive])  # one fetch for the whole block
    with opened(plugin) as function:

        def run(number: int) -> pd.DataFrame:
            query = Query(block, number, settings)
            return _visible(query, function(query, frames.window_frame(block, pool, number)))

        returned = for_each_question(np.flatnonzero(pool.sizes).tolist(), run)
        changed, places = frames.with_windows(block, pool, returned, fate)
    was_alive = np.pad(pool.alive, ((0, 0), (0, places.shape[1] - pool.alive.shape[1])))
    # FV's retries never bring back what is refused.
    changed = changed.marked(refused=np.fmax(changed.marks.get("refused", 0), was_alive & np.isnan(places)))
    changed = _with_cosines(block, changed, settings)
    if "slot" in changed.marks:  # CCB has parted the reading order from the ranking
        return changed.marked(slot=places)
    return changed.ranked(changed.by(-gather(places, changed.window)))


def _with_cosines(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """Passages that were added get the one score that needs no other stage."""
    if "cos_sem" not in pool.scores or not (unscored := pool.alive & np.isnan(pool.scores["cos_sem"])).any():
        return pool
    cosines, questions = pool.scores["cos_sem"].copy(), question_directions(block, settings.encoder)
    vectors = block.index.unit_vectors(settings.encoder, pool.rows[unscored])
    cosines[unscored] = np.einsum("pd,pd->p", vectors, questions[np.nonzero(unscored)[0]])
    return pool.scored(cos_sem=cosines)


def _run_method(
    plugin: Plugin, fate: str, search_of: SearchOf, block: Block, pool: Pool, settings: StepSettings
) -> Pool:
    """The method's context takes the place of the window that the system chose, and its text that of the reading."""
    search = search_of(block, pool)
    with opened(plugin) as function:

        def run(number: int) -> tuple[Answer, Reading | None]:
            query = Query(block, number, settings, search)
            answer = _checked_answer(query, function(query))
            return answer, _reading_behind(answer, query.readings)

        results = for_each_question(range(len(block)), run)
        contexts = {number: answer.context for number, (answer, _) in results.items()}
        pool, places = frames.with_windows(block, replace(pool, marks={}), contexts, fate)
    pool = pool.ranked(pool.by(-gather(places, pool.window)))
    # Of its context, what the reader was offered for the answer and could not take is overflow.
    windows, rows = reading.passages_at(block, pool, pool.window), pool.window_rows(pool.window)
    fitting = {
        number: {
            place: passage if read.offered.get(row) != passage else read.fitted[row]
            for place, (row, passage) in enumerate(zip(rows[number], windows[number], strict=True))
            if row in read.fitted or row not in read.offered
        }
        for number, (_, read) in results.items()
        if read and rows[number]
    }
    said = {number: (answer.text, read) for number, (answer, read) in results.items() if answer.text is not None}
    texts, replies = [text for text, _ in said.values()], [read and read.reply for _, read in said.values()]
    pool = reading.with_budget_applied(block, pool, fitting)
    return reading.with_answers(block, pool, settings, np.array(list(said), int), texts, replies)


def _checked_answer(query: Query, answer: Any) -> Answer:
    if not isinstance(answer, Answer):
        raise InputError(f"A method should return Answer(text, context), not {type(answer).__name__}.")
    if not isinstance(answer.text, str | None):
        raise InputError(f"An answer's text is a string or None, not {type(answer.text).__name__}.")
    return answer._replace(context=query.passages([]) if answer.context is None else _visible(query, answer.context))


def _reading_behind(answer: Answer, readings: list[Reading]) -> Reading | None:
    if answer.reply:
        return next((read for read in readings if read.reply is answer.reply), Reading(answer.reply, {}, {}))
    exact = (read for read in reversed(readings) if read.reply.text == answer.text)
    holding = (read for read in reversed(readings) if answer.text and answer.text in read.reply.text)
    return next(exact, None) or next(holding, None)
