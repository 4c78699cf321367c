"""Rerankers that are language models, such as Qwen3-Reranker, as sentence-transformers runs them."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sentence_transformers import CrossEncoder

from sigmavortex.chat.messages import BYTES_PER_TOKEN
from sigmavortex.models.sources import files
from sigmavortex.models.torch.batching import Batches
from sigmavortex.models.torch.loading import DTYPES, placed
from sigmavortex.settings.models import ModelSpec


class PromptedReranker:
    def __init__(self, spec: ModelSpec, threads: int) -> None:
        model = CrossEncoder(str(files.fetch(spec)), device="cpu", model_kwargs={"dtype": DTYPES[spec.precision]})
        self._model = placed(model, spec, threads)
        self._batches, self._turn = Batches(spec, "padded"), threading.Lock()

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """The log odds of "yes" to each."""

        def run(batch: list[int]) -> Any:
            with self._turn:
                chosen = [pairs[place] for place in batch]
                return self._model.predict(chosen, batch_size=len(batch), activation_fn=torch.nn.Identity())

        scores = np.zeros(len(pairs))
        for batch, values in self._batches.run(run, [len("".join(pair)) // BYTES_PER_TOKEN + 1 for pair in pairs]):
            scores[batch] = values
        return scores


load = PromptedReranker
