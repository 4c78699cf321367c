"""Readers in int8, on CTranslate2. Every prompt runs alone, so its reply does not depend on the others."""

import ctypes
import platform
from collections.abc import Sequence

import ctranslate2

from sigmavortex.models.generation import Continuation, PromptFormat
from sigmavortex.models.int8.store import converted
from sigmavortex.settings.models import ModelSpec


def _keep_freed_memory() -> None:
    """glibc unmaps each layer's attention scores, and faulting them in again takes a fifth of the reader's time."""
    if platform.libc_ver()[0] == "glibc":
        top_pad, mmap_max = -2, -4  # from malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(top_pad, 256 << 20)
        mallopt(mmap_max, 0)


class Int8Generator:
    """A call uses one core, and `threads` calls can run at once."""

    def __init__(self, spec: ModelSpec, threads: int) -> None:
        _keep_freed_memory()
        folder = converted(spec)
        self.prompt_format = PromptFormat.load(folder)
        engine = ctranslate2.Translator if self.prompt_format.is_seq2seq else ctranslate2.Generator
        self._engine = engine(str(folder), compute_type="int8", inter_threads=threads, intra_threads=1)

    def __call__(self, continuations: Sequence[Continuation]) -> None:
        for continuation in continuations:
            self._write(continuation)

    def _write(self, continuation: Continuation) -> None:
        tokens = [[self.prompt_format.tokenizer.id_to_token(token) for token in continuation.prompt_ids]]
        most = continuation.request.max_new_tokens
        greedy = {
            "beam_size": 1,
            "length_penalty": 0,
            "return_scores": True,
            "callback": lambda step: continuation.add(step.token_id, step.log_prob),
        }
        if self.prompt_format.is_seq2seq:
            self._engine.translate_batch(
                tokens, max_input_length=0, max_decoding_length=most, min_decoding_length=0, **greedy
            )
        else:
            self._engine.generate_batch(tokens, max_length=most, include_prompt_in_result=False, **greedy)


load = Int8Generator
