"""Serves model calls from the cache, and sends each distinct miss to a model once."""

import queue
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import msgpack

from sigmavortex.cache.shelf import MODEL_RECORD, Entry, Shelf, key_of, shelves_folder
from sigmavortex.records import Failure
from sigmavortex.settings.models import ModelSpec
from sigmavortex.stages.block import Answers
from sigmavortex.storage import Location

# Runs a model's method on inputs, and gives the outputs and the seconds that they cost.
Replica = Callable[[str, Sequence[Any]], tuple[list[Any], float]]
# Inputs per call to a model: what a crash can lose, and how far apart the steps of a progress bar are.
_CHUNKS = {"read": 64, "entail": 128, "parse": 128}
_CHUNK, _GPU_FACTOR = 512, 8


def _folder_name(model: ModelSpec) -> str:
    return f"{model.kind}-{model.key[:24]}"


class Broker:
    """Safe to call from many threads. `start` gives a model's replicas when it is first needed."""

    def __init__(self, cache: Location, start: Callable[[ModelSpec], list[Replica]]) -> None:
        self._cache, self._start = cache, start
        self._shelves: dict[str, Shelf] = {}
        self._models: dict[str, tuple[queue.SimpleQueue[Replica], ThreadPoolExecutor]] = {}
        self._in_flight: dict[tuple[str, bytes], Future[dict[bytes, Entry | Failure]]] = {}
        self._served: Counter[str] = Counter()
        self._lock = threading.RLock()

    def ask(self, model: ModelSpec, method: str, inputs: Sequence[Any], cached: bool = True) -> Answers:
        name = f"{_folder_name(model)}/{method}"
        shelf, keys = self._shelf(name), [key_of(each) for each in inputs]
        found: dict[bytes, Entry | Failure] = dict(shelf.get(keys)) if cached else {}
        with self._lock:
            missed = {key: each for key, each in zip(keys, inputs, strict=True) if key not in found}
            # Another thread may have finished some since the look above.
            found |= shelf.get(list(missed)) if cached else {}
            new = [key for key in missed if key not in found and (name, key) not in self._in_flight]
            size = _CHUNKS.get(method, _CHUNK) * (_GPU_FACTOR if model.gpus else 1)
            for start in range(0, len(new), size):
                chunk = {key: missed[key] for key in new[start : start + size]}
                future = self._model(model)[1].submit(self._compute, model, method, chunk, name, cached)
                self._in_flight.update(((name, key), future) for key in chunk)
            awaited = {self._in_flight[name, key] for key in missed if key not in found}
            self._served[method] += len(inputs) - len(new)
        for future in awaited:
            found |= future.result()
        entries = [found[key] for key in keys]
        outputs = [each if isinstance(each, Failure) else msgpack.unpackb(each[0]) for each in entries]
        return Answers(outputs, [0.0 if isinstance(each, Failure) else each[1] for each in entries], len(new))

    def recall(self, shelf: str, inputs: Sequence[Any]) -> list[tuple[Any, float] | None]:
        keys = [key_of(each) for each in inputs]
        found = self._shelf(shelf).get(keys)
        return [(msgpack.unpackb(found[key][0]), found[key][1]) if key in found else None for key in keys]

    def keep(self, shelf: str, inputs: Sequence[Any], entries: Sequence[tuple[Any, float]]) -> None:
        packed = ((msgpack.packb(output), seconds) for output, seconds in entries)
        self._shelf(shelf).put(dict(zip(map(key_of, inputs), packed, strict=True)))

    def served(self) -> Counter[str]:
        """Inputs answered so far, by method."""
        with self._lock:
            return self._served.copy()

    def close(self) -> None:
        for _, threads in self._models.values():
            threads.shutdown(wait=False, cancel_futures=True)

    def _shelf(self, name: str) -> Shelf:
        with self._lock:
            if name not in self._shelves:
                self._shelves[name] = Shelf(shelves_folder(self._cache) / name)
            return self._shelves[name]

    def _model(self, model: ModelSpec) -> tuple[queue.SimpleQueue[Replica], ThreadPoolExecutor]:
        with self._lock:
            if model.key not in self._models:
                (shelves_folder(self._cache) / _folder_name(model) / MODEL_RECORD).write_json(model.identity())
                idle: queue.SimpleQueue[Replica] = queue.SimpleQueue()
                for replica in self._start(model):
                    idle.put(replica)
                self._models[model.key] = idle, ThreadPoolExecutor(idle.qsize())
            return self._models[model.key]

    def _compute(
        self, model: ModelSpec, method: str, chunk: dict[bytes, Any], name: str, cached: bool
    ) -> dict[bytes, Entry | Failure]:
        idle = self._model(model)[0]
        replica = idle.get()
        try:
            outputs, seconds = replica(method, list(chunk.values()))
            # A batch's time is shared out by the size of its inputs.
            sizes = [len(msgpack.packb(each)) for each in chunk.values()]
            rate = seconds / sum(sizes)
            entries: dict[bytes, Entry | Failure] = {
                key: output if isinstance(output, Failure) else (msgpack.packb(output), rate * size)
                for key, output, size in zip(chunk, outputs, sizes, strict=True)
            }
            if cached:
                self._shelf(name).put({key: each for key, each in entries.items() if not isinstance(each, Failure)})
            return entries
        finally:
            idle.put(replica)
            with self._lock:
                self._served[method] += len(chunk)
                for key in chunk:
                    del self._in_flight[name, key]
