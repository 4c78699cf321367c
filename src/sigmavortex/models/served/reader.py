"""A reader behind a server's chat completions or, for a base model, its plain completions."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from sigmavortex.chat.messages import (
    Completion,
    ReadRequest,
    as_plain_text,
    estimated_tokens,
    from_user,
    split_unfinished,
    with_content,
)
from sigmavortex.chat.replies import checked, with_reasoning
from sigmavortex.credentials import with_environment
from sigmavortex.model_io import Failure, Served
from sigmavortex.models.served.connection import Refusal
from sigmavortex.models.served.protocol import completion_of
from sigmavortex.models.served.server import Server
from sigmavortex.settings.models import ReaderSpec

_TEST_QUESTION = "Answer in one word: what colour is snow?"
# Enough to show that a model reasons. OpenAI's reasoning models refuse a very small budget.
_TEST_TOKENS = 256
_TOO_LONG = "the prompt is over the server's context, so lower reader.max_input_tokens"
# A count of the prompt's tokens is doubted if it is this far under the estimate, or this near a round context size.
_DOUBTED_SHARE, _ROUND_SIZE, _NEAR, _FEWEST_DOUBTED = 0.55, 512, 8, 64


def path_of(spec: ReaderSpec) -> str:
    return "completions" if spec.api == "completions" else "chat/completions"


def request_body(spec: ReaderSpec, request: ReadRequest) -> dict[str, Any]:
    """A field at the protocol's default is not sent, except to vLLM, which takes its defaults from the model."""
    is_chat = spec.api != "completions"
    messages = request.messages
    optional = {
        "temperature": request.temperature,
        "top_p": request.top_p if request.top_p < 1 or spec.has_own_defaults else None,
        "repetition_penalty": 1 if spec.has_own_defaults else None,
        "logprobs": True if is_chat else 1,
        "stop": list(request.stop) or None,
        "seed": request.seed,
    }
    body: dict[str, Any] = {
        "model": spec.name,
        **({"messages": list(messages)} if is_chat else {"prompt": as_plain_text(messages)}),
        "max_completion_tokens" if "max_tokens" in spec.omit else "max_tokens": request.max_new_tokens,
        **{name: value for name, value in optional.items() if value is not None and name not in spec.omit},
    }
    if request.tools:
        body["tools"] = list(request.tools)
    if is_chat and messages[-1]["role"] == "assistant" and "continue_final_message" not in spec.omit:
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    return body | with_environment(request.extra_body)


def test_body(spec: ReaderSpec, filler: str = "") -> dict[str, Any]:
    """It has every field that the job's own requests will have."""
    seed = spec.seed or 0  # a method may draw samples, which have seeds
    messages = [from_user(filler + _TEST_QUESTION)]
    request = ReadRequest(messages, _TEST_TOKENS, None, spec.stop, spec.temperature, spec.top_p, seed, spec.extra_body)
    return request_body(spec, request)


class ServedReader:
    def __init__(self, spec: ReaderSpec) -> None:
        self._spec = spec
        self.server = Server(spec, path_of(spec), partial(test_body, spec), completion_of)
        # The most tokens that a prompt was counted at and known to be whole, and the count at which the server cuts.
        self._known_whole, self._cuts_at = 0, math.inf

    async def read(self, requests: Sequence[ReadRequest]) -> list[Served]:
        return [await self._read(request) for request in requests]

    async def _read(self, request: ReadRequest) -> Served:
        reply = await self.server.send(request_body(self._spec, request), completion_of)
        if isinstance(reply, Refusal):
            return Served(Failure(_explained(reply, request)), 0)
        completion, seconds = reply
        if (unfinished := split_unfinished(request.messages)[1]) is not None:
            completion = _without_echo(completion, unfinished)
        elif not (completion.text.strip() or completion.tool_calls or completion.truncated):
            if request.stop:  # the server may have stopped at the white space that opens the reply
                return await self._read(request._replace(stop=()))
            return Served(Failure("the server's reply was empty"), 0)
        if completion.tool_calls and not request.tools:
            return Served(Failure("the reply calls a tool, which only a method can run: see `search_agent`"), 0)
        if await self._was_cut(request, completion.prompt_tokens or 0):
            reason = (
                f"the server read only {completion.prompt_tokens} tokens of it. With Ollama, raise its context length"
            )
            return Served(Failure(f"{_TOO_LONG}: {reason}"), 0)
        return Served(checked(completion, request), seconds)

    async def _was_cut(self, request: ReadRequest, counted: int) -> bool:
        """Some servers cut a long prompt in silence. Then a still longer prompt is counted at no more tokens."""
        is_round = counted >= _ROUND_SIZE - _NEAR and (counted + _NEAR) % _ROUND_SIZE <= 2 * _NEAR
        is_low = counted < _DOUBTED_SHARE * estimated_tokens(request.messages)
        if self._spec.may_be_paid:  # no further request is worth its price, so both signs must show
            return is_round and is_low
        if counted == self._cuts_at:
            return True
        if not (is_round or is_low) or counted < _FEWEST_DOUBTED or counted <= self._known_whole:
            return False
        *earlier, last = request.messages
        padded = with_content(last, last["content"] + " and so on" * 20)
        longer = await self._count(request._replace(messages=[*earlier, padded]))
        if longer is None or longer > counted:
            self._known_whole = max(self._known_whole, counted if longer else 0)
            return False
        if await self._count(request._replace(messages=[from_user(_TEST_QUESTION)])) == counted:
            self._known_whole = counted  # the server's counts mean nothing
            return False
        self._cuts_at = counted
        return True

    async def _count(self, request: ReadRequest) -> int | None:
        reply = await self.server.send(request_body(self._spec, request._replace(max_new_tokens=16)), completion_of)
        return None if isinstance(reply, Refusal) else reply[0].prompt_tokens


def _explained(refusal: Refusal, request: ReadRequest) -> str:
    if refusal.is_overflow:
        return f"{_TOO_LONG}: {refusal.reason}"
    if refusal.blames_request and request.tools:
        return f"{refusal.reason.rstrip('.')}. If the server takes no tools, set reader.tools=prompt"
    if refusal.blames_request and request.messages[-1]["role"] == "assistant":
        return f"{refusal.reason.rstrip('.')}. The server may be unable to continue a message of the assistant"
    return refusal.reason


def _without_echo(completion: Completion, unfinished: str) -> Completion:
    """llama.cpp repeats the message that it continues, perhaps with other white space."""
    text, end = with_reasoning(completion), 0
    for word in unfinished.replace("<", " <").replace(">", "> ").split():
        start = text.find(word, end)
        if start < 0 or text[end:start].strip():
            return completion
        end = start + len(word)
    trailing = unfinished[len(unfinished.rstrip()) :]
    return completion._replace(text=text[end:].removeprefix(trailing), reasoning="")
