"""Bringing the indices of a plan's corpora up to what its configurations need.

Everything overlaps: a shard is worked on as soon as it is written, and each part has tasks in flight of its own.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field, replace
from shutil import disk_usage
from typing import Any

from rich.console import Console
from rich.filesize import decimal

from sigmavortex.concurrency.waiting import LoopThread, gather
from sigmavortex.datasets.loading import Dataset
from sigmavortex.executors.executor import TASKS_PER_WORKER, Executor
from sigmavortex.executors.progress import Bars, bars
from sigmavortex.executors.replicas import requests_at_once
from sigmavortex.executors.tally import Tally
from sigmavortex.hashing import fingerprint
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.part_tables import Piece, pieces_of
from sigmavortex.index.parts import PASSAGES, Part, is_whole
from sigmavortex.indexing import refusals, tasks
from sigmavortex.indexing.estimate import estimate
from sigmavortex.indexing.passages import index_location, stored_passages
from sigmavortex.jobs.job import IndexOptions
from sigmavortex.jobs.plan import Plan
from sigmavortex.models import own_retriever
from sigmavortex.settings.models import OwnRetrieverSpec
from sigmavortex.storage import Location
from sigmavortex.terminal import plain

# Up to here each text's vector and parse is cached too, so that corpora which overlap, or an edited one, pay only for
# what is new. Past it that would double the disk, and only a server's vectors, which may be paid for, are cached.
MOST_TEXTS_CACHED = 500_000
_CACHED_PIECE, _UNCACHED_PIECE = 1024, 4096
_FEWEST_ANNOUNCED = 50_000
_MOST_NAMED = 10
_TITLES = {"vectors": "Encoding", "parse": "Parsing", "field": "Listing {field}", "approximate": "Training FAISS"}

_log = logging.getLogger(__name__)


@dataclass
class Built:
    # By data set.
    folders: dict[str, IndexFolder] = field(default_factory=dict)
    # The same for the passages that were ranked elsewhere.
    outside_folders: dict[str, IndexFolder] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    notes: list[str] = field(default_factory=list)


def build_indices(plan: Plan, executor: Executor, cache: Location, console: Console) -> Built:
    """For a plan whose models are resolved, and that is bound to its named index if it has one."""
    built, by_location = Built(), {}
    with bars(console, executor) as shown, closing(_Builder(executor, plan.parts, shown, built.tally)) as builder:
        for dataset in plan.datasets:
            location = index_location(dataset, plan.job.index, cache)
            if location not in by_location:
                by_location[location] = _start(plan, dataset, location, builder, executor)
                _announce(by_location[location], plan.parts, dataset.name, console)
            built.folders[dataset.name] = by_location[location]
        builder.wait()
    _build_own_retrievers(plan, executor, console, built)
    if plan.outside:
        _build_outside(plan, executor, cache, console, built)
    for name, folder in built.folders.items():
        built.folders[name], notes = _with_refusals_noted(folder, plan.parts)
        built.notes += [f"{name}: {note}" for note in notes]
    # Only now, as a cluster may have grown meanwhile.
    folders = built.folders.values()
    executor.use_shards(max(len(folder.shards) for folder in folders), max(folder.size for folder in folders))
    return built


def _build_own_retrievers(plan: Plan, executor: Executor, console: Console, built: Built) -> None:
    for model in (model for model in plan.models if isinstance(model, OwnRetrieverSpec)):
        for name, folder in built.folders.items():
            if not own_retriever.is_built(model, folder.corpus):
                console.print(f"{name}: building the {model.label}.", markup=False, highlight=False)
                files = [folder.file(PASSAGES.name, shard).url for shard in folder.shards]
                executor.call_queues("ask", model, "build", [(folder.corpus, files)], False).result()


def _build_outside(plan: Plan, executor: Executor, cache: Location, console: Console, built: Built) -> None:
    options, parts = IndexOptions(), plan.outside_parts
    with bars(console, executor) as shown, closing(_Builder(executor, parts, shown, built.tally)) as builder:
        for name, outside in plan.outside.items():
            folder = stored_passages(outside.dataset, options, index_location(outside.dataset, options, cache))
            if folder not in built.outside_folders.values():
                for shard in folder.shards:
                    builder.start(folder, shard, f"{name}, ranked elsewhere")
            built.outside_folders[name] = folder
        builder.wait()


def _start(plan: Plan, dataset: Dataset, location: Location, builder: "_Builder", executor: Executor) -> IndexFolder:
    stand_ins, started = plan.stand_ins.get(dataset.name, {}), 0

    def start_new_shards(folder: IndexFolder) -> None:
        nonlocal started
        if not started:
            executor.check_shared(folder.file(PASSAGES.name, 0))
        for shard in folder.shards[started:]:
            builder.start(folder.with_stand_ins(stand_ins, plan.parts), shard, dataset.name)
        started = len(folder.shards)

    def on_shard(so_far: IndexFolder) -> None:
        if so_far.size > MOST_TEXTS_CACHED:  # until then it is not known whether the texts are to be cached
            start_new_shards(so_far)

    folder = stored_passages(dataset, plan.job.index, location, on_shard)
    for part in _served_vectors(plan.parts):
        if any(refusals.stored(bound := folder.with_stand_ins(stand_ins, plan.parts), part)) and not started:
            executor.submit(refusals.try_again, bound, part).result()
    start_new_shards(folder)
    return folder.with_stand_ins(stand_ins, plan.parts)


class _Builder:
    def __init__(self, executor: Executor, parts: Sequence[Part], shown: Bars, tally: Tally) -> None:
        self._executor, self._parts, self._shown, self._tally = executor, parts, shown, tally
        self._thread = LoopThread()
        self._shards: list[Future[None]] = []
        self._room = {part: asyncio.Semaphore(self._pieces_at_once(part)) for part in parts}
        # Joining and deriving hold a whole shard in memory, so a worker does one at a time.
        self._room_for_shards = asyncio.Semaphore(executor.workers())
        self._bars: dict[tuple[str, Part], tuple[Callable[..., None], int]] = {}

    def _pieces_at_once(self, part: Part) -> int:
        if part.encoder and part.encoder.served:
            return TASKS_PER_WORKER + requests_at_once(part.encoder) // 8
        if part.field:
            return self._executor.workers() + 1
        resources = self._executor.resources()
        return TASKS_PER_WORKER * resources.cores + 4 * resources.gpus

    def start(self, folder: IndexFolder, shard: int, name: str) -> None:
        self._raise_any_failure()
        self._shards.append(self._thread.submit(self._build_shard(folder, shard, name)))

    def wait(self) -> None:
        async def wait_for_all() -> None:
            await asyncio.gather(*map(asyncio.wrap_future, self._shards))

        self._thread.submit(wait_for_all()).result()

    def close(self) -> None:
        self._thread.close()

    def _raise_any_failure(self) -> None:
        for shard in self._shards:
            if shard.done():
                shard.result()

    async def _build_shard(self, folder: IndexFolder, shard: int, name: str) -> None:
        building: dict[str, asyncio.Future[None]] = {}
        for part in self._parts:
            sources = [building[source.name] for source in part.sources]
            building[part.name] = asyncio.ensure_future(self._build_part(folder, shard, part, sources, name))
        await gather(building.values())

    async def _build_part(
        self, folder: IndexFolder, shard: int, part: Part, sources: list[asyncio.Future[None]], name: str
    ) -> None:
        whole = folder.file(part.name, shard)
        if await asyncio.to_thread(is_whole, whole):
            return
        _log.info("The index lacks %s, which is now made.", whole)
        advance = self._bar(name, part, folder.count([shard]))
        if sources:
            await asyncio.gather(*sources)
            await self._run(self._room_for_shards, tasks.derive_part, folder, shard, part)
            advance(folder.count([shard]))
            return
        cached = folder.size <= MOST_TEXTS_CACHED or bool(part.encoder and part.encoder.served)
        pieces = pieces_of(folder, shard, part, _CACHED_PIECE if cached else _UNCACHED_PIECE)

        async def make(piece: Piece) -> None:
            if not is_whole(piece.target):
                self._tally.add(await self._run(self._room[part], tasks.make_piece, piece, part, cached))
            advance(piece.length)

        await gather(map(make, pieces))
        if len(pieces) > 1:
            await self._run(self._room_for_shards, tasks.join_pieces, pieces, whole)

    async def _run(self, room: asyncio.Semaphore, task: Callable[..., Any], *arguments: Any) -> Any:
        async with room:
            return await asyncio.wrap_future(self._executor.submit(task, *arguments))

    def _bar(self, name: str, part: Part, passages: int) -> Callable[[int], None]:
        """Adds a shard's passages to the part's bar, and gives the function that advances it."""
        if part.kind not in _TITLES:
            return lambda _: None
        title = f"{_TITLES[part.kind].format(field=part.field)}: {name}"
        advance, total = self._bars.get((name, part)) or (self._shown.add(title, None), 0)
        self._bars[name, part] = advance, total + passages
        advance(0, total + passages)
        return advance


def _announce(folder: IndexFolder, parts: Sequence[Part], name: str, console: Console) -> None:
    """The size of a large index that is being built, while there is still time to stop."""
    if folder.size < _FEWEST_ANNOUNCED or not any(folder.lacks(part) for part in parts):
        return
    needs = estimate(parts, folder.size, folder.text_bytes, folder.count([0]))
    free = f" The disk has {decimal(disk_usage(folder.location.url).free)} free." if folder.location.is_local else ""
    console.print(plain(f"{name}: {needs}.{free}"), markup=False, highlight=False)


def _served_vectors(parts: Sequence[Part]) -> list[Part]:
    return [part for part in parts if part.kind == "vectors" and part.encoder and part.encoder.served]


def _with_refusals_noted(folder: IndexFolder, parts: Sequence[Part]) -> tuple[IndexFolder, list[str]]:
    """Searches of an index that lacks some passages' vectors are cached apart."""
    refused = [
        entry for part in _served_vectors(parts) for _, listed in refusals.stored(folder, part) for entry in listed
    ]
    if not refused:
        return folder, []
    names = ", ".join(refusals.name_of(passage) for passage, _ in refused[:_MOST_NAMED])
    note = (
        f"The encoder refused {len(refused):,} passage(s), which vector search cannot find: {names}. "
        f"The first reason is that {refused[0].reason}. The next run tries them again."
    )
    return replace(folder, corpus=fingerprint(folder.corpus, [passage.id for passage, _ in refused])), [note]
