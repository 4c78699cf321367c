"""Puts stand-ins in the place of the local models, in every process that has this folder on its PYTHONPATH.

They give random vectors, and take the time that an H100 takes with MiniLM. They are for timing everything else.
"""

import sys
import threading
import time
import zlib
from collections.abc import Sequence
from typing import Any

PASSAGES_A_SECOND = 83_000
GPU_LANES = 3


class StandIn:
    def __init__(self, width: int) -> None:
        import numpy as np

        from sigmavortex.model_io import CAUSAL_SIZE, SYNTACTIC_SIZE, unit_length

        # A text's vector is the sum of two of these, chosen by its hash, which costs less than drawing one.
        random = np.random.default_rng(0)
        self._halves = unit_length(random.standard_normal((2, 4096, width), np.float32)) / np.float32(2**0.5)
        sizes = SYNTACTIC_SIZE, CAUSAL_SIZE
        self._arms = np.hstack([unit_length(random.random((4096, size), np.float32)) for size in sizes])
        self._gpu = threading.Lock()

    def passage_vectors(self, texts: Sequence[str]) -> Any:
        import numpy as np

        hashes = np.array([zlib.crc32(text.encode()) for text in texts])
        with self._gpu:
            time.sleep(len(texts) / PASSAGES_A_SECOND)
        return self._halves[0, hashes % 4096] + self._halves[1, hashes // 4096 % 4096]

    def encode_passages(self, texts: Sequence[str]) -> list[bytes]:
        return [vector.tobytes() for vector in self.passage_vectors(texts)]

    encode_queries = encode_passages

    def are_too_long(self, texts: Sequence[str]) -> list[bool]:
        return [False] * len(texts)

    def rerank(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        return [0.0] * len(pairs)

    def fit(self, requests: Sequence[Any]) -> list[Any]:
        from sigmavortex.chat.messages import Fitted

        return [Fitted(list(range(len(request.passages)))) for request in requests]

    def read(self, requests: Sequence[Any]) -> list[Any]:
        from sigmavortex.chat.messages import Completion

        return [Completion("Paris", False, 700, 2)] * len(requests)

    def parse(self, texts: Sequence[str]) -> list[Any]:
        from sigmavortex.model_io import Parse

        hashes = [zlib.crc32(text.encode()) for text in texts]
        return [Parse(self._arms[key % 4096].tobytes(), [key % 100_000], 0.0) for key in hashes]


def install() -> None:
    from sigmavortex.models import encoder, host, resolving

    resolving.prepare = lambda spec: None
    resolving.load = lambda spec, threads: StandIn(encoder.dimension(spec) if spec.kind == "encoder" else 1)
    host.ModelHost.lanes = lambda self: GPU_LANES


class OnImport:
    """Waits for the package to be imported, so that Ray's own processes start no slower."""

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "sigmavortex.executors.replicas":
            sys.meta_path.remove(self)
            install()


sys.meta_path.insert(0, OnImport())
