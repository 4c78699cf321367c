"""Scanning vectors in a GPU's memory, in half precision. It uses torch, because FAISS's usual build has no GPU code."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch

from sigmavortex.errors import InputError
from sigmavortex.models.gpus import usable_gpus
from sigmavortex.models.torch.loading import is_memory_shortage

# These bound the scores that are held at once to 1 GB.
_QUERIES_AT_ONCE, _ROWS_AT_ONCE = 1024, 500_000
# Of the free memory. Models that have not started yet need the rest, unless the user has said that search goes here.
_DEFAULT_SHARE, _DEMANDED_SHARE = 0.6, 0.95

# The corpus row of the first vector, and the [passages, dimensions] vectors.
Span = tuple[int, np.ndarray]


def on_gpu(spans: Sequence[Span], is_demanded: bool) -> "HalfScan | None":
    """None where the vectors do not fit, or where Ray has booked a GPU that torch cannot use. The hits are the same."""
    if not (devices := [gpu.device for gpu in usable_gpus() if gpu.device.startswith("cuda")]):
        return None
    try:
        free, _ = torch.cuda.mem_get_info(devices[-1])
        if 2 * sum(vectors.size for _, vectors in spans) < free * (_DEMANDED_SHARE if is_demanded else _DEFAULT_SHARE):
            return HalfScan(spans, devices[-1])
    except RuntimeError as error:
        if not is_memory_shortage(error):
            raise
    torch.cuda.empty_cache()
    if is_demanded:
        raise InputError("The index does not fit in the GPUs' memory. Add GPUs, or leave out index.gpus.")
    return None


class HalfScan:
    rounding = 1e-3

    def __init__(self, spans: Sequence[Span], device: str) -> None:
        # The rounding above holds only if sums are kept in fp32.
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        sizes = [len(vectors) for _, vectors in spans]
        self._vectors = torch.empty((sum(sizes), spans[0][1].shape[1]), dtype=torch.float16, device=device)
        self._rows = np.concatenate([np.arange(start, start + len(vectors)) for start, vectors in spans])
        with warnings.catch_warnings(action="ignore"):  # that mapped files cannot be written to
            for target, (_, vectors) in zip(self._vectors.split(sizes), spans, strict=True):
                target.copy_(torch.from_numpy(vectors).to(device))

    def nearest(self, queries: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """Raises `MemoryError` if the GPU has no room for the scores just now."""
        try:
            return self._nearest(queries, depth)
        except RuntimeError as error:
            raise (MemoryError() if is_memory_shortage(error) else error) from None

    def _nearest(self, queries: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        chunks = self._vectors.new_tensor(queries).split(_QUERIES_AT_ONCE)
        scores, places = (
            torch.cat(tensors) for tensors in zip(*(self._top(chunk, depth) for chunk in chunks), strict=True)
        )
        return scores.float().cpu().numpy(), self._rows[places.cpu().numpy()]

    def _top(self, queries: torch.Tensor, depth: int) -> tuple[torch.Tensor, torch.Tensor]:
        scores, places = [], []
        for start in range(0, len(self._vectors), _ROWS_AT_ONCE):
            tile = self._vectors[start : start + _ROWS_AT_ONCE]
            best = (queries @ tile.T).topk(min(depth, len(tile)), sorted=False)
            scores.append(best.values)
            places.append(best.indices + start)
        best = torch.cat(scores, 1).topk(depth, sorted=False)
        return best.values, torch.cat(places, 1).gather(1, best.indices)
