"""The tasks that write a run's tables."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.concurrency.waiting import concurrently
from sigmavortex.errors import QuestionsFailed
from sigmavortex.executors.services import Services
from sigmavortex.executors.tally import Tally
from sigmavortex.index.folder import IndexFolder
from sigmavortex.jobs.configs import Config
from sigmavortex.recipes.evaluation import Outcome, evaluate
from sigmavortex.recipes.outside import Outputs
from sigmavortex.recipes.stepping import choose_context
from sigmavortex.records import Question
from sigmavortex.results.stored import parts, schemas
from sigmavortex.running import health
from sigmavortex.running.passages import keep_brought
from sigmavortex.running.rows import Origin, RowWriter
from sigmavortex.runtime import ledger
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.calibrations import Calibrations
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.runtime.pool import Pool
from sigmavortex.storage import Location

# `queries` is written last: its part is what marks the block as done.
BLOCK_TABLES = ("candidates", "exceedance", "traces", "queries")
_CONFIGS_AT_ONCE = 16


class BlockTask(NamedTuple):
    out: Location
    number: int
    origin: Origin
    folder: IndexFolder
    per_question: bool
    calibrations: Calibrations
    questions: list[Question]
    configs: list[Config]
    # For each table but `queries`, the ids of the configurations that get rows in it.
    optional: dict[str, frozenset[str]]
    # What the systems that were run elsewhere have for its questions, by their digests.
    outputs: dict[str, Outputs]
    # For a block that has been written: the configuration and question ids of the only rows to evaluate.
    retried: frozenset[tuple[str, str]] = frozenset()

    @property
    def part(self) -> str:
        return parts.block_name(self.number)

    def questions_of(self, config: Config) -> list[Question]:
        return [each for each in self.questions if not self.retried or (config.id, each.id) in self.retried]

    @property
    def tables(self) -> list[str]:
        ids = {config.id for config in self.configs}
        return [name for name in BLOCK_TABLES if name == "queries" or ids & self.optional[name]]

    @property
    def rows(self) -> int:
        return len(self.retried) or len(self.questions) * len(self.configs)


class Done(NamedTuple):
    block: int
    rows: int
    counts: health.Counts
    tally: Tally


def run_block(services: Services, task: BlockTask) -> Done:
    """Its configurations run together, so that one's model calls never wait for another's."""
    given = {digest: outputs.by_question for digest, outputs in task.outputs.items()}
    corpus = IndexedCorpus(services.index(task.folder), services, task.per_question, task.calibrations, given)
    tally = Tally()

    blocks: dict[tuple[bool, tuple[str, ...]], tuple[Block, RowWriter]] = {}

    def block_and_writer(config: Config) -> tuple[Block, RowWriter]:
        gold_only, questions = config.settings.retriever == "oracle", task.questions_of(config)
        if (key := (gold_only, tuple(question.id for question in questions))) not in blocks:
            block = corpus.block(questions, gold_only)
            block.computed = tally.computed
            blocks[key] = block, RowWriter(block, questions, task.origin, task.outputs)
        return blocks[key]

    def tables_of(config: Config, block: Block, whole: RowWriter) -> list[tuple[str, pa.Table]]:
        questions = task.questions_of(config)
        tables: list[tuple[str, pa.Table]] = []
        for numbers, outcome in block.without_failures(partial(evaluate, recipe=config.recipe, asked=tally.asked)):
            part, writer = block, whole
            if len(numbers) < len(block):
                part = block.subset(numbers)
                writer = RowWriter(part, [questions[number] for number in numbers], task.origin, task.outputs)
            if isinstance(outcome, Outcome):
                tables += _tables(task, corpus, config, writer, outcome, tally.asked)
            else:
                chosen = _context_if_chosen(part, config, tally.asked)
                tables.append(("queries", writer.failed(config, outcome, chosen)))
        return tables

    # The blocks are made before the strands start, so that no two make the same one.
    work = [partial(tables_of, each, *block_and_writer(each)) for each in task.configs if task.questions_of(each)]
    made = concurrently(work, _CONFIGS_AT_ONCE)
    keep_brought(task.out, task.origin.dataset, corpus.index)
    for name in task.tables:
        pieces = [table for tables in made for table_name, table in tables if table_name == name]
        table = _write_part(task, name, pieces)
    return Done(task.number, task.rows, health.count_rows(table), tally)


def _write_part(task: BlockTask, name: str, pieces: list[pa.Table]) -> pa.Table:
    """The rows go by configuration and then by question, whichever of them failed or were kept from earlier."""
    config_ids, query_ids = [config.id for config in task.configs], [question.id for question in task.questions]

    def places(rows: pa.Table) -> np.ndarray:
        config, question = (
            pc.index_in(rows[column], pa.array(ids)).to_numpy()
            for column, ids in (("config_id", config_ids), ("query_id", query_ids))
        )
        return config * len(query_ids) + question

    part, pieces = task.out / name / task.part, [schemas.of_table(name).empty_table(), *pieces]
    if task.retried:
        earlier = part.read_table()
        retried = pa.table(list(zip(*task.retried, strict=True)), ["config_id", "query_id"])
        pieces.insert(1, earlier.filter(~np.isin(places(earlier), places(retried))))
    table = pa.concat_tables(pieces, promote_options="default")
    table = table.take(np.argsort(places(table), kind="stable"))
    part.write_table(table)
    return table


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
