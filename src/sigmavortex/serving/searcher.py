"""One system's search of one corpus, for batches of texts."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from rich.console import Console

from sigmavortex.errors import InputError, unknown
from sigmavortex.executors.executor import Executor
from sigmavortex.executors.services import Services
from sigmavortex.hashing import fingerprint
from sigmavortex.index.parts import PASSAGES
from sigmavortex.indexing.building import build_indices
from sigmavortex.indexing.model_placement import prepare_plan
from sigmavortex.jobs.job import Job
from sigmavortex.jobs.plan import Plan, make_plan
from sigmavortex.model_io import Served
from sigmavortex.recipes.recipe import Recipe
from sigmavortex.recipes.stepping import choose_context, each_or_failure
from sigmavortex.running.calibration import calibrate
from sigmavortex.runtime.block import Asked, Block
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.runtime.pool import Pool, gather
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import ModelSpec
from sigmavortex.source_code import package_key

# A text's passages as the protocol has them, or why a model failed.
Found = list[dict[str, Any]] | str


def plan_search(job: Job, system: str | None, dataset: str | None) -> Plan:
    """The plan of just that system and data set, without what only answers."""
    systems, datasets = _one("system", system, job.systems), _one("data set", dataset, job.datasets)
    narrowed = {"systems": [systems.model_copy(update={"sweep": [], "ablation": []})], "datasets": [datasets]}
    plan = make_plan(job.model_copy(update=narrowed | {"variants": [], "foreign": [], "baseline": None}))
    [config], [data] = plan.configs, plan.datasets
    settings = config.settings
    if settings.outside or settings.retriever in ("none", "oracle") or settings.search_server or data.per_question:
        raise InputError(f"{config.system!r} does not search one corpus here, so there is nothing to serve.")
    return replace(plan, configs=[replace(config, settings=_search_alone(settings))])


def _one(kind: str, name: str | None, entries: Sequence[Any]) -> Any:
    by_name = {entry.name: entry for entry in entries}
    if name is None and len(by_name) != 1:
        raise InputError(f"The job has {', '.join(by_name)}. Choose one with --{kind.replace(' ', '')}.")
    if name is not None and name not in by_name:
        raise unknown(kind, name, by_name)
    return by_name[name] if name else entries[0]


def _search_alone(settings: Settings) -> Settings:
    methods = Recipe(settings).built_in_methods
    off = {
        name: group.model_copy(update={"enabled": False}) for name, group in methods.items() if group.kind == "method"
    }
    plugins = settings.enabled_plugins("stage", "retriever")
    settings = settings.model_copy(update=off | {"plugins": plugins, "grader": None, "faithfulness": False})
    reads = any("reader" in step.needs(settings) for step in Recipe(settings).choosing)
    return settings.model_copy(update={"reader": settings.reader if reads else None})


class _Uncached:
    """A trainer asks millions of texts once each, which would only fill the cache."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def ask(self, model: ModelSpec, method: str, inputs: Sequence[Any], cached: bool = True) -> list[Served]:
        return self._services.ask(model, method, inputs, cached=False)

    def recall(self, shelf: str, inputs: Sequence[Any]) -> list[Served | None]:
        return [None] * len(inputs)

    def keep(self, shelf: str, inputs: Sequence[Any], outputs: Sequence[Served]) -> None:
        pass


class Searcher:
    def __init__(self, plan: Plan, executor: Executor, console: Console) -> None:
        """Builds the index, calibrates the system and loads its models."""
        plan = prepare_plan(plan, executor, loads_ahead=True)
        [config], [dataset] = plan.configs, plan.datasets
        self._executor = executor
        self.folder = build_indices(plan, executor, executor.cache, console).folders[dataset.name]
        measured = executor.submit(calibrate, self.folder, plan.configs, plan.questions[dataset.name], False).result()
        self._calibrations, self._source_ids = measured.calibrations, dataset.corpus.held_source_ids
        self._recipe = lru_cache(64)(config.recipe.with_window_size)
        self.name, self.top_k, self.notes = config.system, config.settings.rfg.top_m, [*plan.notes, *measured.notes]
        # Clients key their caches on it.
        self.identity = fingerprint(config.settings.identity(), self.folder.corpus, package_key())[:16]
        self.search(["Is it ready?"], 1, 0).result()

    def search(self, texts: Sequence[str], depth: int, context_size: int) -> Future[list[Found]]:
        """The context of `depth` passages at most. With a `context_size`, the ranking, with that context marked."""
        return self._executor.submit(self._search, texts, depth, context_size)

    def _search(self, services: Services, texts: Sequence[str], depth: int, context_size: int) -> list[Found]:
        corpus = IndexedCorpus(services.index(self.folder), _Uncached(services), calibrations=self._calibrations)
        recipe = self._recipe(context_size or depth)

        def choose(block: Block) -> list[list[dict[str, Any]]]:
            return self._items(block, choose_context(block, recipe), depth if context_size else None)

        return each_or_failure(corpus.block_of([Asked(fingerprint(text)[:16], text) for text in texts]), choose)

    def _items(self, block: Block, pool: Pool, depth: int | None) -> list[list[dict[str, Any]]]:
        columns = pool.context if depth is None else pool.ranking[:, :depth]
        rows = gather(pool.rows, columns)
        rows = np.where(pool.filled, rows, -1) if depth is None else rows
        batch, places = block.index.take(PASSAGES, ["id", "title", "text", "source_id"], rows)
        stored = batch.to_pylist()
        scores = gather(pool.scores.get("retrieval", np.full(pool.rows.shape, np.nan)), columns)
        results = []
        for number, is_passage in enumerate(rows >= 0):
            context = pool.context[number, : pool.sizes[number]].tolist()
            cells = zip(columns[number, is_passage].tolist(), places[number, is_passage].tolist(), strict=True)
            items = []
            for (column, place), score in zip(cells, _falling(scores[number, is_passage]), strict=True):
                passage_id, title, text, source_id = stored[place].values()
                _, title, text = pool.rewritten.get((number, column), (passage_id, title, text))
                name = source_id or self._source_ids.get(passage_id) or passage_id
                document = {"id": name, "contents": f'"{title}"\n{text}', "title": title, "text": text}
                position = {} if depth is None else {"position": context.index(column) + 1 if column in context else 0}
                items.append({"document": document, "score": score, **position})
            results.append(items)
        return results


def _falling(scores: np.ndarray) -> list[float]:
    """The retriever's scores or, where later stages changed the order, reciprocal ranks. A client may sort by them."""
    is_in_order = np.isfinite(scores).all() and (np.diff(scores) <= 0).all()
    return (scores if is_in_order else 1 / np.arange(1, len(scores) + 1)).tolist()
