"""The reader: any seq2seq or chat model."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from tokenizers import Encoding

from sigmavortex.models.engines import generator
from sigmavortex.models.prompt_fitting import fit_passages
from sigmavortex.records import Failure
from sigmavortex.settings.models import ReaderSpec


class Reader:
    def __init__(self, spec: ReaderSpec, threads: int) -> None:
        self._budget = spec.max_input_tokens
        self._generator = generator(spec, threads)

    def fit(self, requests: Sequence[Sequence[Any]]) -> list[tuple[list[int], int | None] | Failure]:
        """See `fit_passages`."""
        return [
            fit_passages(*request, count=lambda text: len(self._tokens(text)), budget=self._budget)
            for request in requests
        ]

    def read(self, requests: Sequence[Sequence[Any]]) -> list[tuple[str, float, int, int] | Failure]:
        """For each (prompt, most new tokens): the reply, its log-probability, and the tokens in and out."""
        prompts = [self._tokens(prompt) for prompt, _ in requests]
        replies: list[Any] = [
            Failure(f"the prompt takes {len(prompt)} tokens, over reader.max_input_tokens ({self._budget})")
            for prompt in prompts
        ]
        fitting = [index for index, prompt in enumerate(prompts) if len(prompt) <= self._budget]
        for max_new_tokens, group in groupby(fitting, key=lambda index: requests[index][1]):
            indices = list(group)
            outputs = self._generator([prompts[index] for index in indices], max_new_tokens)
            for index, (ids, logprob) in zip(indices, outputs, strict=True):
                replies[index] = self._generator.tokenizer.decode(ids).strip(), logprob, len(prompts[index]), len(ids)
        return replies

    def _tokens(self, prompt: str) -> Encoding:
        template = self._generator.chat_template
        text = template.replace("{prompt}", prompt) if template else prompt
        return self._generator.tokenizer.encode(text, add_special_tokens=not template)
