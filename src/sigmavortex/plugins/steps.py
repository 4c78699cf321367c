"""A user's retriever, stage or method as a step. The function is called for all of a block's questions at once."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from sigmavortex.concurrency.waiting import concurrently
from sigmavortex.errors import InputError, QuestionsFailed
from sigmavortex.hashing import fingerprint
from sigmavortex.index.parts import postings_part
from sigmavortex.index.ranking import Hits
from sigmavortex.plugins import frames
from sigmavortex.plugins.query import READS, Answer, Query, Reading, answer_trace
from sigmavortex.plugins.threads import UserThread
from sigmavortex.runtime import ledger
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool, gather
from sigmavortex.runtime.step import Need, Needs, Step, StepSettings
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.plugins import Plugin
from sigmavortex.stages import reading
from sigmavortex.stages.retrieval import question_directions
from sigmavortex.user_code.loading import opened

Result = TypeVar("Result")
# The name under which a pool holds each question's `Answer.metrics`.
OWN_METRICS = "own_metrics"
# The threads of one kind that may run at once, unless the reader can take more. Each may hold a connection.
_THREADS, _THREADS_FOR_A_GPU = 512, 2048


class SystemSearch(Protocol):
    """The system's own stages, as a method's `query.search` runs them for the questions of a block."""

    def search(self, number: int, text: str, k: int | None) -> pd.DataFrame: ...

    def pool(self, numbers: list[int]) -> Pool:
        """What the system chose for these questions themselves. It is empty for the others."""


SearchOf = Callable[[Block], SystemSearch]


def user_needs(settings: Settings) -> list[Need]:
    """A user's function may search by BM25, and call the job's reader and grader."""
    postings = [] if settings.searcher == "search_server" else [postings_part("terms")]
    return [*postings, *(role for role in ("reader", "grader") if getattr(settings, role))]


def as_step(plugin: Plugin, search_of: SearchOf, needs: Needs = user_needs, fate: str | None = None) -> Step:
    """What the plug-in drops is put down to `fate`, or else to its name."""
    runs = {
        "retriever": partial(_retrieve, plugin),
        "stage": partial(_run_stage, plugin, fate or plugin.name),
        "method": partial(_run_method, plugin, fate or plugin.name, search_of),
    }
    return Step(plugin.name, runs[plugin.kind], READS, needs, fingerprint(plugin.identity()))


def for_each_question(
    plugin: Plugin,
    block: Block,
    settings: StepSettings,
    numbers: Iterable[int],
    work: Callable[[int, Block, UserThread], Result],
    step_key: Hashable,
) -> tuple[dict[int, Result], dict[int, str]]:
    """The results, and why a model failed where one did. `work` also gets the question's own block and its thread."""
    reader = settings.reader
    most = (
        _THREADS_FOR_A_GPU
        if reader and reader.gpus
        else 2 * reader.concurrency * (reader.replicas or 1)
        if reader
        else 0
    )

    def run(number: int) -> tuple[Result | QuestionsFailed, ledger.Bill]:
        thread = UserThread(plugin.kind, max(most, _THREADS))
        try:
            with ledger.billed(1, thread.bill):
                result: Result | QuestionsFailed = work(number, block.subset([number]), thread)
        except QuestionsFailed as error:
            result = error
        except Exception as error:
            error.add_note(f"(question {block.ids[number]})")
            raise
        return result, thread.bill.total()

    numbers, results, reasons = list(numbers), dict[int, Result](), dict[int, str]()
    outcomes = concurrently(partial(block.memo.once, step_key, number, partial(run, number)) for number in numbers)
    for number, (result, bill) in zip(numbers, outcomes, strict=True):
        ledger.current_bill(len(block)).absorb(bill, [number])
        if isinstance(result, QuestionsFailed):
            reasons[number] = min(result.reasons.values())
        else:
            results[number] = result
    return results, reasons


def _for_all(
    plugin: Plugin,
    block: Block,
    settings: StepSettings,
    numbers: Iterable[int],
    work: Callable[[int, Block, UserThread], Result],
) -> dict[int, Result]:
    results, reasons = for_each_question(plugin, block, settings, numbers, work, settings.step_key)
    if reasons:
        raise QuestionsFailed(reasons)
    return results


def _retrieve(plugin: Plugin, block: Block, _: Pool, settings: StepSettings) -> Pool:
    """In the function's order, less repeats and what a question may not see."""
    hits = Hits.empty(len(block), settings.tve.pool)
    with opened(plugin) as function:

        def retrieve(_: int, own: Block, thread: UserThread) -> frames.Returned:
            return frames.identified(own, thread.run(partial(function, Query(own, settings, plugin, thread))))

        for number, found in _for_all(plugin, block, settings, range(len(block)), retrieve).items():
            count = min(len(found.rows), settings.tve.pool)
            hits.rows[number, :count] = found.rows[:count]
            hits.scores[number, :count] = found.scores["score"][:count] if "score" in found.scores else np.nan
    return Pool.of_hits(hits)


def _run_stage(plugin: Plugin, fate: str, block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """The rows that the function returns become the window, in its order. An empty window is not passed to it."""
    windows = frames.window_frames(block, pool)
    with opened(plugin) as function:

        def run(number: int, own: Block, thread: UserThread) -> frames.Returned:
            query = Query(own, settings, plugin, thread)
            return frames.identified(own, thread.run(partial(function, query, windows[number])))

        returned = _for_all(plugin, block, settings, np.flatnonzero(pool.sizes).tolist(), run)
        changed, places = frames.with_windows(block, pool, returned, fate)
    was_alive = np.pad(pool.alive, ((0, 0), (0, places.shape[1] - pool.alive.shape[1])))
    # FV's retries never bring back what is refused.
    changed = changed.with_marks(refused=np.fmax(changed.marks.get("refused", 0), was_alive & np.isnan(places)))
    changed = _with_cosines(block, changed, settings)
    if "slot" in changed.marks:  # CCB has parted the reading order from the ranking
        return changed.with_marks(slot=places)
    return changed.ranked(changed.by(-gather(places, changed.window)))


def _with_cosines(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """Passages that were added get the one score that needs no other stage."""
    if "cos_sem" not in pool.scores or not (unscored := pool.alive & np.isnan(pool.scores["cos_sem"])).any():
        return pool
    cosines, questions = pool.scores["cos_sem"].copy(), question_directions(block, settings.encoder)
    vectors = block.index.unit_vectors(settings.encoder, pool.rows[unscored])
    cosines[unscored] = np.einsum("pd,pd->p", vectors, questions[np.nonzero(unscored)[0]])
    return pool.with_scores(cos_sem=cosines)


def _run_method(plugin: Plugin, fate: str, search_of: SearchOf, block: Block, _: Pool, settings: StepSettings) -> Pool:
    """The method's context takes the place of the window that the system chose, and its text that of the reading."""
    system = search_of(block)
    with opened(plugin) as function:

        def run(number: int, own: Block, thread: UserThread) -> tuple[Answer, Reading | None, frames.Returned, bool]:
            searched: list[str] = []

            def search(text: str, k: int | None) -> pd.DataFrame:
                searched.append(text)
                return system.search(number, text, k)

            query = Query(own, settings, plugin, thread, search)
            answer = _checked_answer(thread.run(partial(function, query)))
            if answer.messages:
                own.trace(0, answer_trace(answer))
            context = frames.Returned() if answer.context is None else frames.identified(own, answer.context)
            behind = _reading_behind(answer, query.readings)
            return answer._replace(context=None), behind, context, query.text in searched

        outcomes = _for_all(plugin, block, settings, range(len(block)), run)
        results = {number: (answer, read) for number, (answer, read, *_) in outcomes.items()}
        contexts = {number: context for number, (_, _, context, _) in outcomes.items()}
        pool = system.pool([number for number, (*_, has_searched) in outcomes.items() if has_searched])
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
    said = {number: (answer.text, read) for number, (answer, read) in results.items() if _is_answer(answer, read)}
    texts, replies = [str(text) for text, _ in said.values()], [read and read.reply for _, read in said.values()]
    pool = reading.with_budget_applied(block, pool, fitting)
    pool = pool.with_facts_for(
        np.array(list(results)), **{OWN_METRICS: [answer.metrics for answer, _ in results.values()]}
    )
    return reading.with_answers(block, pool, settings, np.array(list(said), int), texts, replies)


def _is_answer(answer: Answer, read: Reading | None) -> bool:
    """What the reader says as it calls a tool, such as "Let me search", is none."""
    return answer.text is not None and not (read and read.reply.tool_calls and read.reply.text == answer.text)


def _checked_answer(answer: Any) -> Answer:
    if not isinstance(answer, Answer):
        raise InputError(f"A method should return Answer(text, context), not {type(answer).__name__}.")
    if not isinstance(answer.text, str | None):
        raise InputError(f"An answer's text is a string or None, not {type(answer.text).__name__}.")
    if not isinstance(answer.metrics, Mapping) or not all(str(name).isidentifier() for name in answer.metrics):
        raise InputError('An answer\'s metrics map plain names to numbers, as in {"turns": 2}.')
    if not isinstance(answer.context, pd.DataFrame | None):
        raise InputError(f"An answer's context is a data frame or None, not {type(answer.context).__name__}.")
    return answer._replace(metrics={name: as_number(value) for name, value in answer.metrics.items()})


def as_number(value: Any) -> float | None:
    if value is not None and not isinstance(value, Real | np.bool_):
        raise InputError(f"A metric returns a number or None, not {type(value).__name__}.")
    return None if value is None else float(value)


def _reading_behind(answer: Answer, readings: list[Reading]) -> Reading | None:
    if answer.reply:
        return next((read for read in readings if read.reply is answer.reply), Reading(answer.reply, {}, {}))
    exact = (read for read in reversed(readings) if read.reply.text == answer.text)
    holding = (read for read in reversed(readings) if answer.text and answer.text in read.reply.text)
    return next(exact, None) or next(holding, None)
