"""What a reader is sent, and what it gives back. Everything here can be stored as msgpack."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

PASSAGE_SEPARATOR = "\n\n"
# Marks the place of the passages in a prompt. It is a character that Unicode reserves for a program's own use.
SLOT = "\ufdd0"
# A server does not share its tokenizer, so lengths are estimated. English takes about this many bytes to a token.
BYTES_PER_TOKEN = 4


class Message(TypedDict):
    """A message as OpenAI's protocol has it. Users write this form, and servers and chat templates read it."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    # The calls that an assistant's message makes. Each has an `id`, and a `function` with `name` and `arguments`.
    tool_calls: NotRequired[list[dict[str, Any]]]
    # The call that a tool's message answers.
    tool_call_id: NotRequired[str]
    # Some servers want the reasoning that led to a tool call sent back with it.
    reasoning_content: NotRequired[str]


Messages = Sequence[Message]
# Each describes a function in OpenAI's form: {"type": "function", "function": {"name": ..., "parameters": ...}}.
ToolSchemas = Sequence[Mapping[str, Any]]


class FitRequest(NamedTuple):
    """Asks which of the ranked passages fit the reader's budget when they stand in place of `SLOT` in the messages."""

    # With no messages, the passages are counted by themselves.
    messages: Messages
    passages: Sequence[str]
    budget: int | None
    separator: str = PASSAGE_SEPARATOR
    extra_body: Mapping[str, Any] = {}


class Fitted(NamedTuple):
    # The places of the passages that fit.
    kept: list[int]
    # Where the best passage is over the budget on its own: how many of its characters fit.
    characters: int | None = None


class ReadRequest(NamedTuple):
    # If the last message is the assistant's, the reader goes on with it.
    messages: Messages
    max_new_tokens: int
    # A local reader refuses a longer prompt.
    budget: int | None = None
    stop: Sequence[str] = ()
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    extra_body: Mapping[str, Any] = {}
    tools: ToolSchemas = ()
    # A reply that gives no verdict is then a failure, and so is not cached.
    wants_verdict: bool = False


class Completion(NamedTuple):
    """A reader's output as it came. What a server does not report is None, or empty."""

    text: str
    # Whether it ended only because the budget of new tokens did.
    truncated: bool = False
    prompt_tokens: int | None = None
    new_tokens: int | None = None
    tokens: Sequence[str] = ()
    # One for each token, and perhaps one more for the token that ended the reply.
    logprobs: Sequence[float] = ()
    # Reasoning and tool calls that a server gave apart from the text.
    reasoning: str = ""
    tool_calls: Sequence[dict[str, Any]] = ()
    # Whether the server is of the kind that wants that reasoning back.
    returns_reasoning: bool = False


def from_user(text: str) -> Message:
    return {"role": "user", "content": text}


def with_content(message: Message, text: str) -> Message:
    return {**message, "content": text}


def filled(messages: Messages, context: str) -> Messages:
    """The messages with the context in place of `SLOT`."""
    return [with_content(message, message["content"].replace(SLOT, context)) for message in messages]


def split_unfinished(messages: Messages) -> tuple[Messages, str | None]:
    """The finished messages, and the text of a last message of the assistant, which the reader is to continue."""
    return (messages[:-1], messages[-1]["content"]) if messages[-1]["role"] == "assistant" else (messages, None)


def as_plain_text(messages: Messages) -> str:
    """The prompt of a base model, which has no chat template: the messages one after another."""
    finished, unfinished = split_unfinished(messages)
    return "\n\n".join(message["content"] for message in finished) + (unfinished or "")


def as_transcript(messages: Messages) -> str:
    """For people to read. Where there are several messages, each follows its role."""
    if len(messages) == 1:
        return messages[0]["content"]
    parts = []
    for message in messages:
        calls = [json.dumps(call["function"], ensure_ascii=False) for call in message.get("tool_calls", ())]
        parts.append("\n".join([f"[{message['role']}]", message["content"], *calls]))
    return "\n\n".join(parts)


def estimated_tokens(messages: Messages) -> int:
    return math.ceil(sum(len(message["content"].encode()) for message in messages) / BYTES_PER_TOKEN)
