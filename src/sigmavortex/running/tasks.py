"""The tasks that write a run's tables."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.executors.executor import Services
from sigmavortex.executors.tally import Tally
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import PASSAGES
from sigmavortex.jobs.configs import Config
from sigmavortex.pipeline.evaluation import Outcome, evaluate
from sigmavortex.records import Question
from sigmavortex.results import schemas
from sigmavortex.running.rows import Origin, RowWriter
from sigmavortex.stages.block import Block, QuestionsFailed
from sigmavortex.storage import Location

_PASSAGES_PER_PART = 100_000


class BlockTask(NamedTuple):
    out: Location
    part: str
    origin: Origin
    folder: IndexFolder
    per_question: bool
    calibrations: dict[Hashable, Any]
    questions: list[Question]
    configs: list[Config]
    candidates: bool
    # The ids of the configurations that get rows in `exceedance`.
    curves: frozenset[str]


class Done(NamedTuple):
    rows: int
    failed: int
    tally: Tally


def run_block(services: Services, task: BlockTask) -> Done:
    block = Block(task.questions, services.index(task.folder), services.calls, task.calibrations, task.per_question)
    writer, tally, failed = RowWriter(block, task.origin), Tally(computed=block.computed), 0
    tables: dict[str, list[pa.Table]] = defaultdict(list)
    for config in task.configs:
        for served, outcome in served_and_failed(block, config):
            own = writer if served is block else RowWriter(served, task.origin)
            if isinstance(outcome, list):
                tables["queries"].append(own.failed(config, outcome))
                failed += len(outcome)
                continue
            tally.asked.update(outcome.asked)
            tables["queries"].append(own.queries(config, outcome.pool))
            if task.candidates:
                tables["candidates"].append(own.candidates(config, outcome.pool))
            if config.id in task.curves:
                tables["exceedance"].append(own.exceedance(config))
    # `queries` comes last: its part is what marks the block as done.
    for name in sorted(tables):
        (task.out / name / task.part).write_table(pa.concat_tables(tables[name]).combine_chunks())
    return Done(len(block) * len(task.configs), failed, tally)


def served_and_failed(block: Block, config: Config) -> Iterator[tuple[Block, Outcome | list[str]]]:
    """Questions that a model could not serve, with the reasons, and then the others with their outcome."""
    while len(block):
        try:
            yield block, evaluate(block, config.settings)
            return
        except QuestionsFailed as error:
            yield block.subset(list(error.reasons)), list(error.reasons.values())
            block = block.subset([number for number in range(len(block)) if number not in error.reasons])


def write_passages(services: Services, out: Location, folders: list[IndexFolder]) -> None:
    """One row for each passage that the run's other tables name, whichever corpora hold it."""
    named: set[str] = set()
    for part in (out / "queries").children():
        table = part.read_table(["ranked_ids", "context_ids", "overflow_ids", "gold_ids"])
        named.update(key for column in table.columns for key in pc.list_flatten(column).unique().to_pylist())
    for part in (out / "candidates").children():
        named.update(part.read_table(["passage_id"])[0].unique().to_pylist())
    (out / "passages").remove()
    for number, folder in enumerate(folders):
        index = services.index(folder)
        located = index.locate(named)
        named.difference_update(located)
        rows = np.sort(np.fromiter(located.values(), int))
        for start in range(0, max(len(rows), 1), _PASSAGES_PER_PART):
            batch, _ = index.take(PASSAGES, ["id", "title", "text"], rows[start : start + _PASSAGES_PER_PART])
            table = pa.table(batch.columns, schema=schemas.PASSAGES)
            (out / "passages" / f"{number:02}-{start:09}.parquet").write_table(table)
