"""A model behind one call, loaded on first use. An actor wraps it, and so does the in-process library."""

import os
import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext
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
_SERVED_CLASSES = {"encoder": ("served.encoder", "ServedEncoder"), "reader": ("served.reader", "ServedReader")}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):  # spares the import of torch
        return False
    import torch

    return bool(torch.cuda.is_available())


class ModelHost:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._model: Any = None
        self._turn = threading.Lock()

    def run(self, method: str, inputs: Sequence[Any]) -> tuple[list[Any], float]:
        """An output for each input, and the seconds that they cost, loading aside.

        On a CPU that is processor time, which does not grow when other models share the cores; on a GPU or a server it
        is waiting time. Calls from several threads take turns, except that those to a server overlap.
        """
        if not inputs:
            return [], 0.0
        model = self._loaded()
        clock = time.perf_counter if self._spec.gpus or self._spec.served else time.process_time
        with nullcontext() if self._spec.served else self._turn:
            start = clock()
            return getattr(model, method)(inputs), clock() - start

    def _loaded(self) -> Any:
        with self._turn:
            if self._model is None:
                module, name = (_SERVED_CLASSES if self._spec.served else _CLASSES)[self._spec.kind]
                model_class = getattr(import_module(f"sigmavortex.models.{module}"), name)
                self._model = model_class(self._spec, self._spec.threads or usable_cores())
            return self._model
