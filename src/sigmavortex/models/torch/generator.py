"""Readers in the transformers library."""

import threading
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from sigmavortex.models.generation import Continuation
from sigmavortex.models.sources import files
from sigmavortex.models.torch.batching import Batches, Layout
from sigmavortex.models.torch.decoding import Decoding
from sigmavortex.models.torch.loading import DTYPES, device_for, placed, pretrained, prompt_format, to_device
from sigmavortex.settings.models import ModelSpec

# A reply mostly ends long before a large budget does. If it goes on and memory runs short, its batch is halved.
_MOST_NEW_TOKENS_EXPECTED = 1024


def _loader(folder: Path) -> Any:
    """Some chat models, such as Mistral 3, are listed only among those that can also take images."""
    config = transformers.AutoConfig.from_pretrained(folder)
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    is_causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    return transformers.AutoModelForCausalLM if is_causal else transformers.AutoModelForImageTextToText


class TorchGenerator:
    def __init__(self, spec: ModelSpec, threads: int, layout: Layout | None = None) -> None:
        """The layout is the best for the device, unless one is given."""
        folder, self._device = files.fetch(spec), device_for(spec)
        self.prompt_format = prompt_format(folder)
        self._model = placed(pretrained(_loader(folder), folder, DTYPES[spec.precision]), spec, threads)
        self._layout: Layout = layout or ("padded" if spec.gpus else "equal")
        self._batches, self._turn = Batches(spec, self._layout), threading.Lock()

    def __call__(self, continuations: Sequence[Continuation]) -> None:
        # On a GPU the tokens to come take as much room as the prompt's. On a CPU, prompts of one length go together.
        most_new = _MOST_NEW_TOKENS_EXPECTED if self._layout == "padded" else 0
        lengths = [len(reply.prompt_ids) + min(reply.request.max_new_tokens, most_new) for reply in continuations]
        list(self._batches.run(lambda batch: self._write([continuations[place] for place in batch]), lengths))

    def _write(self, continuations: Sequence[Continuation]) -> None:
        lengths = np.array([len(continuation.prompt_ids) for continuation in continuations])
        places = np.arange(width := lengths.max())
        # A causal model goes on from the end of its prompt, so its padding comes first.
        is_token = (places if self.prompt_format.is_seq2seq else width - 1 - places) < lengths[:, None]
        ids = np.zeros(is_token.shape, np.int64)
        ids[is_token] = list(chain.from_iterable(continuation.prompt_ids for continuation in continuations))
        most_tokens = max(continuation.request.max_new_tokens for continuation in continuations)
        decoding = Decoding(continuations, self.prompt_format.end_tokens[0], self._device)
        inputs = to_device(ids, self._device), to_device(is_token, self._device), most_tokens, decoding
        with self._turn:
            self._generate(*inputs)

    def _generate(self, ids: Any, is_token: Any, most_tokens: int, decoding: Decoding) -> None:
        def choose(_: Any, logits: Any) -> Any:
            """Leaves transformers only the token that was chosen here."""
            return torch.full_like(logits, -torch.inf).scatter_(1, decoding.choose(logits)[:, None], 0)

        self._model.generate(
            input_ids=ids,
            attention_mask=is_token.long(),
            max_new_tokens=most_tokens,
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            eos_token_id=self.prompt_format.end_tokens,
            pad_token_id=self.prompt_format.end_tokens[0],
            logits_processor=transformers.LogitsProcessorList([choose]),
        )


load = TorchGenerator
