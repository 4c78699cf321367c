"""The reranker: a cross-encoder that scores a passage for a question."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sigmavortex.errors import InputError
from sigmavortex.model_io import Failure
from sigmavortex.models import engines, files
from sigmavortex.settings.models import ModelSpec

prepare = engines.prepare


def settle(spec: ModelSpec, on_gpu: bool) -> dict[str, Any]:
    settled = engines.settled(spec, on_gpu)
    if not (architecture := files.architecture(spec)).endswith("ForSequenceClassification"):
        raise InputError(f"{spec.name!r} is not a cross-encoder: it is a {architecture}.")
    return settled


class Reranker:
    def __init__(self, spec: ModelSpec, threads: int) -> None:
        self._network: engines.Network = engines.load_engine(spec, threads)

    def rerank(self, pairs: Sequence[Sequence[str]]) -> list[float | Failure]:
        """The relevance logit of each (question, passage)."""
        encodings = self._network.tokenizer.encode_batch_fast([(question, passage) for question, passage in pairs])
        logits = self._network(encodings)[:, -1].tolist()
        return [logit if np.isfinite(logit) else Failure("the reranker's score is not finite") for logit in logits]


load = Reranker
