"""A reader behind a server's chat completions."""

import math
from collections.abc import Sequence
from typing import Any

from sigmavortex.model_io import Completion, Failure, ReadRequest, Served, estimated_tokens
from sigmavortex.models.served.connection import Refusal
from sigmavortex.models.served.server import Server
from sigmavortex.settings.models import ReaderSpec

PATH = "chat/completions"
TEST_MESSAGES = [("user", "Answer in one word: what colour is snow?")]
# Enough to show that a model reasons. OpenAI's reasoning models refuse a very small budget.
_TEST_TOKENS = 256
_TOO_LONG = "the prompt is over the server's context, so lower reader.max_input_tokens"
# A count of the prompt's tokens is doubted if it is this far under the estimate, or this near a round context size.
_DOUBTED_SHARE, _ROUND_SIZE, _NEAR, _FEWEST_DOUBTED = 0.55, 512, 8, 64


def request_body(spec: ReaderSpec, request: ReadRequest) -> dict[str, Any]:
    # Greedy decoding is spelt out, because vLLM otherwise samples as the model's generation_config.json says.
    optional = {"temperature": request.temperature, "top_p": request.top_p, "repetition_penalty": 1, "logprobs": True}
    return {
        "model": spec.name,
        "messages": [{"role": role, "content": text} for role, text in request.messages],
        "max_completion_tokens" if "max_tokens" in spec.omit else "max_tokens": request.max_new_tokens,
        **{name: value for name, value in optional.items() if name not in spec.omit},
        **({"stop": list(request.stop)} if request.stop and "stop" not in spec.omit else {}),
        **({} if request.seed is None else {"seed": request.seed}),
        **request.extra_body,
    }


def test_body(spec: ReaderSpec) -> dict[str, Any]:
    request = ReadRequest(TEST_MESSAGES, _TEST_TOKENS, None, spec.stop, spec.temperature, spec.top_p, spec.seed)
    return request_body(spec, request._replace(extra_body=spec.extra_body))


def completion_of(reply: Any) -> Completion:
    choice, usage = reply["choices"][0], reply.get("usage") or {}
    message, scored = choice["message"], (choice.get("logprobs") or {}).get("content") or []
    scored = scored if all(token.get("logprob") is not None for token in scored) else []
    return Completion(
        text=str(message.get("content") or ""),
        truncated=choice.get("finish_reason") == "length",
        prompt_tokens=usage.get("prompt_tokens"),
        new_tokens=usage.get("completion_tokens"),
        tokens=[token.get("token") or "" for token in scored],
        logprobs=[float(token["logprob"]) for token in scored],
        reasoning=str(message.get("reasoning_content") or message.get("reasoning") or ""),
    )


class ServedReader:
    def __init__(self, spec: ReaderSpec) -> None:
        self._spec = spec
        self.server = Server(spec, PATH, test_body(spec))
        # The most tokens that a prompt was counted at and known to be whole, and the count at which the server cuts.
        self._known_whole, self._cuts_at = 0, math.inf

    async def read(self, requests: Sequence[ReadRequest]) -> list[Served]:
        return [await self._read(request) for request in requests]

    async def _read(self, request: ReadRequest) -> Served:
        reply = await self.server.send(request_body(self._spec, request), completion_of)
        if isinstance(reply, Refusal):
            return Served(Failure(f"{_TOO_LONG}: {reply.reason}" if reply.is_overflow else reply.reason), 0)
        completion, seconds = reply
        if not (completion.text.strip() or completion.truncated or request.stop):
            return Served(Failure("the server's reply was empty"), 0)
        if await self._was_cut(request, completion.prompt_tokens or 0):
            reason = (
                f"the server read only {completion.prompt_tokens} tokens of it. With Ollama, raise its context length"
            )
            return Served(Failure(f"{_TOO_LONG}: {reason}"), 0)
        return Served(completion, seconds)

    async def _was_cut(self, request: ReadRequest, counted: int) -> bool:
        """Some servers cut a long prompt in silence. Then a still longer prompt is counted at no more tokens."""
        is_round = counted >= _ROUND_SIZE - _NEAR and (counted + _NEAR) % _ROUND_SIZE <= 2 * _NEAR
        is_doubted = is_round or counted < _DOUBTED_SHARE * estimated_tokens(request.messages)
        if counted == self._cuts_at:
            return True
        if not is_doubted or counted < _FEWEST_DOUBTED or counted <= self._known_whole:
            return False
        *earlier, (role, text) = request.messages
        longer = await self._count(request._replace(messages=[*earlier, (role, text + " and so on" * 20)]))
        if longer is None or longer > counted:
            self._known_whole = max(self._known_whole, counted if longer else 0)
            return False
        if await self._count(request._replace(messages=TEST_MESSAGES)) == counted:  # the server's counts mean nothing
            self._known_whole = counted
            return False
        self._cuts_at = counted
        return True

    async def _count(self, request: ReadRequest) -> int | None:
        reply = await self.server.send(request_body(self._spec, request._replace(max_new_tokens=16)), completion_of)
        return None if isinstance(reply, Refusal) else reply[0].prompt_tokens
