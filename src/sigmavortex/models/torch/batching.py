"""Batches under a token budget, which shrinks while a GPU is short of memory."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

import torch

from sigmavortex.errors import InputError
from sigmavortex.models.torch.loading import is_memory_shortage
from sigmavortex.settings.models import ModelSpec

Output = TypeVar("Output")
# `padded` to the longest, `packed` end to end, or of one length, as on a CPU padding costs more than batching saves.
Layout = Literal["padded", "packed", "equal"]
_GPU_TOKENS, _CPU_TOKENS = 65_536, 2_048
# A shortage may pass, as when another model's batch ends. After this many good batches, a cut budget is doubled.
_BATCHES_BEFORE_GROWING = 16
# How long a single input waits for memory, each time that it finds none.
_PAUSES = (0.1, 1, 5, 20)


def next_batch(lengths: Sequence[int], budget: int, layout: Layout) -> int:
    """How many of the first inputs, which come longest first, make a batch. It is at least one."""
    tokens = 0
    for count, length in enumerate(lengths):
        tokens += length if layout == "packed" else lengths[0]
        if count and (tokens > budget or (layout == "equal" and length != lengths[0])):
            return count
    return len(lengths)


class Batches:
    def __init__(self, spec: ModelSpec, layout: Layout) -> None:
        self._spec, self._layout = spec, layout
        self.budget = self._whole_budget = spec.batch_tokens or (_GPU_TOKENS if spec.gpus else _CPU_TOKENS)
        self._good_batches = 0

    def run(self, run: Callable[[list[int]], Output], lengths: Sequence[int]) -> Iterator[tuple[list[int], Output]]:
        """Each batch of the inputs' places, with what `run` gives for it."""
        waiting, pauses = sorted(range(len(lengths)), key=lambda place: -lengths[place]), list(_PAUSES)
        while waiting:
            batch = waiting[: next_batch([lengths[place] for place in waiting], self.budget, self._layout)]
            try:
                with torch.inference_mode():
                    output = run(batch)
            except RuntimeError as error:
                if not is_memory_shortage(error):
                    raise
            else:
                self._good_batches += 1
                if self._good_batches % _BATCHES_BEFORE_GROWING == 0:
                    self.budget = min(2 * self.budget, self._whole_budget)
                yield batch, output
                del waiting[: len(batch)]
                pauses = list(_PAUSES)
                continue
            torch.cuda.empty_cache()  # not in the handler, where the error still holds the batch's tensors
            if len(batch) > 1:
                self.budget, self._good_batches = max(sum(lengths[place] for place in batch) // 2, 1), 0
            elif pauses:
                time.sleep(pauses.pop(0))
            else:
                raise InputError(
                    f"The GPU has no room for the {self._spec.label} to run on {lengths[batch[0]]:,} tokens. Free some "
                    f"of its memory and run the same command to resume, or set {self._spec.called}.gpus=0."
                )
