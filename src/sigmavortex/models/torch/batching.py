"""Batches under a token budget, which shrinks when a GPU runs out of memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

import torch

from sigmavortex.errors import InputError
from sigmavortex.settings.models import ModelSpec

Output = TypeVar("Output")
# `padded` to the longest, `packed` end to end, or of one length, as on a CPU padding costs more than batching saves.
Layout = Literal["padded", "packed", "equal"]
_GPU_TOKENS, _CPU_TOKENS = 65_536, 2_048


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
        self.budget = spec.batch_tokens or (_GPU_TOKENS if spec.gpus else _CPU_TOKENS)

    def run(self, run: Callable[[list[int]], Output], lengths: Sequence[int]) -> Iterator[tuple[list[int], Output]]:
        """Each batch of the inputs' places, with what `run` gives for it."""
        waiting = sorted(range(len(lengths)), key=lambda place: -lengths[place])
        while waiting:
            batch = waiting[: next_batch([lengths[place] for place in waiting], self.budget, self._layout)]
            try:
                with torch.inference_mode():
                    output = run(batch)
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise InputError(
                        f"The GPU has no room for the {self._spec.label} to run on {lengths[batch[0]]:,} tokens. "
                        "Give it more of a GPU, or shorter inputs."
                    ) from error
                self.budget = sum(lengths[place] for place in batch) // 2
                continue
            yield batch, output
            del waiting[: len(batch)]
