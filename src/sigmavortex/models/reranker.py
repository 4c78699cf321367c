"""The reranker: a cross-encoder that scores a passage for a question."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sigmavortex.errors import InputError
from sigmavortex.model_io import Failure
from sigmavortex.models import engines
from sigmavortex.models.sources import files
from sigmavortex.settings.models import ModelSpec


def settle(spec: ModelSpec, on_gpu: bool) -> dict[str, Any]:
    is_prompted = engines.scores_by_prompt(spec)
    settled = engines.settled(spec, on_gpu, on_cpu="fp32" if is_prompted else "int8")
    # Any chat model is a causal one too. A reranker's own files say which prompt and which tokens give its score.
    is_reranker = is_prompted and "LogitScore" in str(files.read_json(spec, "modules.json"))
    if is_reranker and spec.precision == "int8":
        raise InputError(f"The {spec.label} is a language model, and has no int8 form. Leave out its precision.")
    if not (is_reranker or (architecture := files.architecture(spec)).endswith("ForSequenceClassification")):
        raise InputError(f"{spec.name!r} is not a cross-encoder: it is a {architecture}.")
    return settled


prepare = engines.prepare


class Reranker:
    def __init__(self, spec: ModelSpec, threads: int) -> None:
        self._engine, self._is_prompted = engines.load_engine(spec, threads), engines.scores_by_prompt(spec)

    def rerank(self, pairs: Sequence[Sequence[str]]) -> list[float | Failure]:
        """The relevance logit of each (question, passage)."""
        engine, texts = self._engine, [(question, passage) for question, passage in pairs]
        scores = engine(texts) if self._is_prompted else engine(engine.tokenizer.encode_batch_fast(texts))[:, -1]
        logits = scores.tolist()
        return [logit if np.isfinite(logit) else Failure("the reranker's score is not finite") for logit in logits]


load = Reranker
