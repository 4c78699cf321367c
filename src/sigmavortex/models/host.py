"""A local model behind one call, loaded on first use. A Ray actor wraps it, and so does the in-process executor."""

import threading
import time
from collections.abc import Sequence
from typing import Any

import msgpack

from sigmavortex.concurrency.metering import PROCESSOR, Meter
from sigmavortex.machine import usable_cores
from sigmavortex.model_io import Served
from sigmavortex.models import resolving
from sigmavortex.settings.models import ModelSpec, ParserSpec

# One batch is tokenised and another copied back while a third runs.
_GPU_LANES = 3


class ModelHost:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._threads = spec, spec.threads or usable_cores()
        self._model: Any = None
        self._loading = threading.Lock()
        self._meter = Meter(time.perf_counter) if spec.gpus else PROCESSOR

    def lanes(self) -> int:
        """How many calls it works on at once."""
        if self._spec.precision == "int8":  # whole inputs side by side beat threads inside one
            return self._threads
        return _GPU_LANES if self._spec.gpus else 1

    def load(self) -> Any:
        with self._loading:
            if self._model is None:
                with PROCESSOR.measuring():
                    self._model = resolving.load(self._spec, self._threads)
            return self._model

    def run(self, method: str, inputs: Sequence[Any]) -> list[Served]:
        """An output for each input, with its share of the call's seconds, which goes by the input's size.

        On a CPU they are processor time, and on a GPU waiting time. Loading is left out.
        """
        if not inputs:
            return []
        model = self.load()
        uses_all_threads = self.lanes() == 1 and not isinstance(self._spec, ParserSpec)
        with self._meter.measuring(self._threads if uses_all_threads else 1) as usage:
            outputs = getattr(model, method)(inputs)
        sizes = [len(msgpack.packb(given)) for given in inputs]
        rate = usage.seconds / sum(sizes)
        return [Served(output, rate * size) for output, size in zip(outputs, sizes, strict=True)]
