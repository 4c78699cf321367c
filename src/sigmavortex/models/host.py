"""A model behind one call, loaded on first use. An actor wraps it, and so does the in-process library."""

import os
import threading
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from sigmavortex.settings.models import ModelSpec

_CLASSES = {
    "encoder": ("encoder", "Encoder"),
    "parser": ("parser", "Parser"),
    "reader": ("reader", "Reader"),
    "nli": ("cross_encoders", "Nli"),
    "reranker": ("cross_encoders", "Reranker"),
}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class ModelHost:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._model: Any = None
        self._turn = threading.Lock()

    def run(self, method: str, inputs: Sequence[Any]) -> tuple[list[Any], float]:
        """An output for each input, and the seconds that they cost, loading aside."""
        with self._turn:
            if self._model is None:
                module, name = _CLASSES[self._spec.kind]
                model_class = getattr(import_module(f"sigmavortex.models.{module}"), name)
                self._model = model_class(self._spec, self._spec.threads or usable_cores())
            # Processor time does not grow when other models share the cores.
            clock = time.perf_counter if self._spec.gpus else time.process_time
            start = clock()
            return getattr(self._model, method)(inputs), clock() - start
