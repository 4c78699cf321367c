"""A run's blocks on the disk: which are still to be evaluated, and which can be merged."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future

import pyarrow.compute as pc

from sigmavortex.executors.executor import Executor
from sigmavortex.executors.services import Services
from sigmavortex.results.stored import parts
from sigmavortex.running.health import Counts, count_rows
from sigmavortex.running.tasks import BLOCK_TABLES, BlockTask
from sigmavortex.storage import Location

# A table has about this many merged parts, unless they would hold too few blocks or too many rows of `queries`.
_USUAL_PARTS = 16
_FEWEST_BLOCKS = 64
_MOST_ROWS = 250_000


class Blocks:
    """The blocks are merged in groups that depend on the job alone, each as soon as its last block is done."""

    def __init__(self, out: Location, tasks: list[BlockTask], executor: Executor) -> None:
        self._out, self._executor = out, executor
        self._written = {part for table in BLOCK_TABLES for part in (out / table).children()}
        # The tasks that are left, and the counts of the rows of the others.
        self.waiting: list[BlockTask] = []
        self.counts: list[Counts] = []
        groups = list(_groups(tasks))
        for group in groups:
            self._look_at(group, tasks[group.start : group.stop])
        self._group_of = {block: group for group in groups for block in group}
        self._left: dict[range, set[int]] = defaultdict(set)
        for task in self.waiting:
            self._left[self._group_of[task.number]].add(task.number)
        self._merges: deque[Future[None]] = deque()
        for group in groups:
            if not self._left[group]:
                self._start_merge(group)

    def note_done(self, block: int) -> None:
        group = self._group_of[block]
        self._left[group].remove(block)
        if not self._left[group]:
            self._start_merge(group)

    def finish(self) -> None:
        for merge in self._merges:
            merge.result()
        self._executor.submit(_align_tables, self._out).result()

    def _start_merge(self, group: range) -> None:
        """Few run at once, so that they leave the workers to the questions and a full disk is soon noticed."""
        while len(self._merges) > self._executor.workers() // 4:
            self._merges.popleft().result()
        self._merges.append(self._executor.submit(_merge_tables, self._out, group))

    def _look_at(self, group: range, tasks: list[BlockTask]) -> None:
        """A group with anything left to do is split into its blocks again."""
        tables = {table for task in tasks for table in task.tables}
        merged = {table: self._out / table / parts.merged_name(group) for table in tables}
        sound = [part for part in merged.values() if self._is_sound(part)]
        if len(sound) == len(merged):
            queries = parts.row_groups(merged["queries"], ["error"])
            if not any(rows["error"].null_count < len(rows) for rows in queries):
                self.counts += map(count_rows, parts.row_groups(merged["queries"]))
                return
        for part in sound:
            self._written.update(parts.split(part))
        for task in tasks:
            self._look_at_block(task)

    def _look_at_block(self, task: BlockTask) -> None:
        own = [self._out / table / task.part for table in task.tables]
        if not all(map(self._is_sound, own)):
            self.waiting.append(task)
            for part in self._written.intersection(own):
                part.remove()
            return
        queries = own[-1].read_table()
        if failed := queries.filter(pc.field("error").is_valid()).select(["config_id", "query_id"]).to_pylist():
            self.waiting.append(task._replace(retried=frozenset((row["config_id"], row["query_id"]) for row in failed)))
        else:
            self.counts.append(count_rows(queries))

    def _is_sound(self, part: Location) -> bool:
        """A damaged part is removed."""
        if part not in self._written:
            return False
        if not parts.is_sound(part):
            part.remove()
            return False
        return True


def _groups(tasks: list[BlockTask]) -> Iterator[range]:
    size = max(_FEWEST_BLOCKS, math.ceil(len(tasks) / _USUAL_PARTS))
    size = max(1, min(size, _MOST_ROWS // max(task.rows for task in tasks)))
    return (range(start, min(start + size, len(tasks))) for start in range(0, len(tasks), size))


def _merge_tables(services: Services, out: Location, group: range) -> None:
    for table in BLOCK_TABLES:
        parts.merge(out / table, group)


def _align_tables(services: Services, out: Location) -> None:
    for table in BLOCK_TABLES:
        parts.align(out / table)
