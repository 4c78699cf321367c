"""A reader behind a server's chat completions."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from openai import OpenAI

from sigmavortex.models.prompt_fitting import fit_passages
from sigmavortex.models.served.server import BYTES_PER_TOKEN, Refusal, Request, Server
from sigmavortex.records import Failure
from sigmavortex.settings.models import ReaderSpec

# Greedy decoding is spelt out, because vLLM otherwise samples as the model's generation_config.json says.
_FIELDS = {"temperature": 0, "top_p": 1, "repetition_penalty": 1, "logprobs": True}


class Completion(NamedTuple):
    text: str
    logprob: float | None
    prompt_tokens: int | None
    new_tokens: int | None
    finish_reason: str | None
    model: str | None


def completion(spec: ReaderSpec, prompt: str, max_new_tokens: int) -> Request[Completion]:
    def request(client: OpenAI) -> Completion:
        reply = client.chat.completions.create(
            model=spec.name,
            messages=[{"role": "user", "content": prompt}],
            max_tokens=max_new_tokens,
            extra_body={name: value for name, value in _FIELDS.items() if name not in spec.omit},
        )
        choice, usage = reply.choices[0], reply.usage
        logprobs = [token.logprob for token in (choice.logprobs and choice.logprobs.content) or []]
        return Completion(
            (choice.message.content or "").strip(),
            float(sum(logprobs)) if logprobs and None not in logprobs else None,
            usage.prompt_tokens if usage else None,
            usage.completion_tokens if usage else None,
            choice.finish_reason,
            reply.model,
        )

    return request


def probe(spec: ReaderSpec) -> Request[Completion]:
    return completion(spec, "Answer in one word: what colour is snow?", spec.max_new_tokens)


class ServedReader:
    def __init__(self, spec: ReaderSpec, threads: int) -> None:
        self._spec = spec
        self._server = Server(spec, probe(spec))

    def fit(self, requests: Sequence[Sequence[Any]]) -> list[tuple[list[int], int | None] | Failure]:
        """See `fit_passages`."""
        return [fit_passages(*request, count=_tokens, budget=self._spec.max_input_tokens) for request in requests]

    def read(
        self, requests: Sequence[Sequence[Any]]
    ) -> list[tuple[str, float | None, int | None, int | None] | Failure]:
        """As `Reader.read`, with None for what the server does not report."""
        return self._server.map(lambda request: self._read(*request), requests)

    def _read(self, prompt: str, max_new_tokens: int) -> tuple[str, float | None, int | None, int | None] | Failure:
        reply = self._server.send(completion(self._spec, prompt, max_new_tokens))
        if isinstance(reply, Refusal):
            advice = "the prompt is over the server's context, so lower reader.max_input_tokens"
            return Failure(f"{advice}: {reply.reason}") if reply.overflow else reply.failure
        if not reply.text:
            if reply.finish_reason == "length":
                return Failure("the reply was still empty after reader.max_new_tokens; a reasoning model needs more")
            return Failure(f"the server's reply was empty (finish reason {reply.finish_reason})")
        return reply.text, reply.logprob, reply.prompt_tokens, reply.new_tokens


def _tokens(text: str) -> int:
    return math.ceil(len(text.encode()) / BYTES_PER_TOKEN)
