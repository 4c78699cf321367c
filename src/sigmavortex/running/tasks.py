"""The tasks that write a run's tables."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from sigmavortex.executors.services import Services
from sigmavortex.executors.tally import Tally
from sigmavortex.index.folder import IndexFolder
from sigmavortex.jobs.configs import Config
from sigmavortex.pipeline.evaluation import Outcome, choose_context, evaluate
from sigmavortex.records import Question
from sigmavortex.results import schemas
from sigmavortex.running import health
from sigmavortex.running.rows import Origin, RowWriter
from sigmavortex.stages import ledger
from sigmavortex.stages.block import Block, QuestionsFailed
from sigmavortex.stages.calibrations import Calibrations
from sigmavortex.stages.corpus import IndexedCorpus
from sigmavortex.stages.pool import Pool
from sigmavortex.storage import Location
from sigmavortex.waiting import concurrently

# `queries` is written last: its part is what marks the block as done.
BLOCK_TABLES = ("candidates", "exceedance", "traces", "queries")
_CONFIGS_AT_ONCE = 16


class BlockTask(NamedTuple):
    out: Location
    part: str
    origin: Origin
    folder: IndexFolder
    per_question: bool
    calibrations: Calibrations
    questions: list[Question]
    configs: list[Config]
    # For each table but `queries`, the ids of the configurations that get rows in it.
    optional: dict[str, frozenset[str]]

    @property
    def tables(self) -> list[str]:
        ids = {config.id for config in self.configs}
        return [name for name in BLOCK_TABLES if name == "queries" or ids & self.optional[name]]

    @property
    def rows(self) -> int:
        return len(self.questions) * len(self.configs)


class Done(NamedTuple):
    rows: int
    counts: health.Counts
    tally: Tally


def run_block(services: Services, task: BlockTask) -> Done:
    """Its configurations run together, so that one's model calls never wait for another's."""
    corpus = IndexedCorpus(services.index(task.folder), services, task.per_question, task.calibrations)
    tally = Tally()

    @cache
    def block_and_writer(gold_only: bool) -> tuple[Block, RowWriter]:
        block = corpus.block(task.questions, gold_only)
        block.computed = tally.computed
        return block, RowWriter(block, task.questions, task.origin)

    def tables_of(config: Config) -> list[tuple[str, pa.Table]]:
        block, whole = block_and_writer(config.settings.retriever == "oracle")
        tables: list[tuple[str, pa.Table]] = []
        for numbers, outcome in block.without_failures(partial(evaluate, recipe=config.recipe, asked=tally.asked)):
            part, writer = block, whole
            if len(numbers) < len(block):
                part = block.subset(numbers)
                writer = RowWriter(part, [task.questions[number] for number in numbers], task.origin)
            if isinstance(outcome, Outcome):
                tables += _tables(task, corpus, config, writer, outcome, tally.asked)
            else:
                chosen = _context_if_chosen(part, config, tally.asked)
                tables.append(("queries", writer.failed(config, outcome, chosen)))
        return tables

    for config in task.configs:  # made before the strands start, so that no two make the same one
        block_and_writer(config.settings.retriever == "oracle")
    made = concurrently((partial(tables_of, config) for config in task.configs), _CONFIGS_AT_ONCE)
    for name in task.tables:
        pieces = [table for tables in made for table_name, table in tables if table_name == name]
        table = pa.concat_tables(pieces or [schemas.of_table(name).empty_table()], promote_options="default")
        (task.out / name / task.part).write_table(table.combine_chunks())
    return Done(task.rows, health.count_rows(table), tally)


def _context_if_chosen(block: Block, config: Config, asked: Counter[str]) -> Pool | None:
    """For questions that failed at one step: their pool, if that step came after the context was chosen."""
    if config.recipe.has_method:
        return None
    with ledger.billed(len(block)) as bill:
        try:
            return choose_context(block, config.recipe)
        except QuestionsFailed:
            # A call that failed is not cached, so it was made again.
            asked.update({key: int(inputs.sum()) for key, inputs in bill.total().asked.items()})
            return None


def _tables(
    task: BlockTask, corpus: IndexedCorpus, config: Config, writer: RowWriter, outcome: Outcome, asked: Counter[str]
) -> Iterator[tuple[str, pa.Table]]:
    with ledger.billed(len(outcome.pool)) as bill:
        queries = writer.queries(config, outcome.pool)
    asked.update({key: int(inputs.sum()) for key, inputs in bill.total().asked.items()})
    yield "queries", queries
    if config.id in task.optional["candidates"]:
        yield "candidates", writer.candidates(config, outcome.pool)
    if config.id in task.optional["traces"]:
        yield "traces", writer.traces(config, outcome.traces)
    if config.id in task.optional["exceedance"]:
        yield "exceedance", writer.exceedance(config, corpus)


def align_candidates(services: Services, out: Location) -> None:
    """Gives every part all plug-ins' scores, since pandas takes a folder's columns from its first part."""
    by_part = {}
    for part in (out / "candidates").children():
        with part.fs.open(part.url, "rb") as file:
            by_part[part] = pq.read_schema(file)
    whole = pa.unify_schemas([schemas.CANDIDATES, *by_part.values()])
    for part, schema in by_part.items():
        if len(schema) < len(whole):
            part.write_table(pa.concat_tables([whole.empty_table(), part.read_table()], promote_options="default"))
