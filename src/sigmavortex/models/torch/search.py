"""Exact search of one shard's vectors in a GPU's memory. It uses torch, because FAISS's usual build has no GPU code."""

import numpy as np
import torch

from sigmavortex.errors import InputError

_QUERIES_AT_ONCE = 256


class GpuVectors:
    def __init__(self, vectors: np.ndarray) -> None:
        # A GPU that Ray only books has no device behind it. The hits are the same.
        device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self._vectors = torch.tensor(vectors, device=device)
        except torch.OutOfMemoryError as error:
            raise InputError(
                "The index does not fit in the GPUs' memory. Add GPUs, or leave out index.gpus."
            ) from error

    def search(self, queries: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """Each query's highest inner products, and their rows. In fp32, whose rounding the caller allows for."""
        blocks = self._vectors.new_tensor(queries).split(_QUERIES_AT_ONCE)
        scores, rows = zip(*((block @ self._vectors.T).topk(depth) for block in blocks), strict=True)
        return torch.cat(scores).cpu().numpy(), torch.cat(rows).cpu().numpy()
