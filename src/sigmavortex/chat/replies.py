"""The one place where a reader's output is taken apart: into reasoning, text, tool calls and why it ended."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from sigmavortex.chat.answers import verdict_in
from sigmavortex.chat.messages import Completion, Message, ReadRequest, ToolSchemas
from sigmavortex.chat.reasoning import THINK_END, THINK_START, reasoning_ends_at, split_reasoning, until_stop
from sigmavortex.chat.tool_calls import arguments_of, split_tool_calls
from sigmavortex.hashing import fingerprint
from sigmavortex.model_io import Failure


class ToolCall(NamedTuple):
    id: str
    name: str
    # A mapping, or the text that the model wrote where that is not valid JSON.
    arguments: Any


class Reply(NamedTuple):
    # What the reader said, without its reasoning and its tool calls, and cut at the first stop string.
    text: str
    reasoning: str
    # All that it wrote, reasoning included.
    raw: str
    # `stop` where it ended by itself or at a stop string, and `length` where the budget of new tokens ran out.
    stop_reason: Literal["stop", "length", "tool_calls"]
    # The reply as the next message of the dialogue.
    message: Message
    # The tokens of the text, and the log-probability of each. Both are empty where a server gives none.
    tokens: list[str]
    logprobs: list[float]
    # Of the whole text and its end.
    logprob: float | None
    prompt_tokens: int | None
    # With those of the reasoning.
    answer_tokens: int | None

    @property
    def truncated(self) -> bool:
        return self.stop_reason == "length"

    @property
    def tool_calls(self) -> list[ToolCall]:
        calls = self.message.get("tool_calls", ())
        return [ToolCall(call["id"], call["function"]["name"], arguments_of(call)) for call in calls]

    @property
    def verdict(self) -> bool | None:
        """Whether it says yes, or None where that is not clear."""
        return verdict_in(self.text, self.truncated)

    @classmethod
    def of(cls, completion: Completion, stop: Sequence[str] = (), tools: ToolSchemas = ()) -> "Reply":
        reasoning, whole_text = split_reasoning(completion.text)
        text = until_stop(whole_text, stop)
        has_stopped, calls = text != whole_text, list(completion.tool_calls)
        tokens, logprobs = _tokens_of_text(completion, stop if has_stopped else ())
        if tools and not calls:
            text, written = split_tool_calls(text, [tool["function"]["name"] for tool in tools])
            calls = [_call(function, number, completion) for number, function in enumerate(written)]
        message: Message = {"role": "assistant", "content": text.strip()}
        if calls:
            message["tool_calls"] = calls
            if completion.returns_reasoning:
                message["reasoning_content"] = completion.reasoning
        return cls(
            text=text.strip(),
            reasoning=(completion.reasoning or reasoning).strip(),
            raw=with_reasoning(completion),
            stop_reason="length" if completion.truncated and not has_stopped else "tool_calls" if calls else "stop",
            message=message,
            tokens=tokens,
            logprobs=logprobs[: len(tokens)],
            logprob=sum(logprobs) if logprobs else None,
            prompt_tokens=completion.prompt_tokens,
            answer_tokens=completion.new_tokens,
        )


def with_reasoning(completion: Completion) -> str:
    """The text as the model wrote it, before a server set its reasoning apart."""
    return f"{THINK_START}{completion.reasoning}{THINK_END}" * bool(completion.reasoning) + completion.text


def checked(completion: Completion, request: ReadRequest) -> Completion | Failure:
    """A failure where the request wants a verdict and the reply gives none."""
    if not request.wants_verdict or (reply := Reply.of(completion, request.stop)).verdict is not None:
        return completion
    if reply.truncated:
        return Failure(f"its reply was cut off before a verdict, so raise its max_new_tokens: {reply.text[:60]!r}")
    return Failure(f"it said neither yes nor no, but {reply.text[:60]!r}")


def _call(function: dict[str, str], number: int, completion: Completion) -> dict[str, Any]:
    """Its id has nine letters and digits, as Mistral's template demands, and is the same on a rerun."""
    return {"id": fingerprint(function, number, completion.prompt_tokens)[:9], "type": "function", "function": function}


def _tokens_of_text(completion: Completion, stop: Sequence[str]) -> tuple[list[str], list[float]]:
    """The tokens and their log-probabilities after the reasoning, and before a stop string."""
    first = _tokens_covering(completion.tokens, reasoning_ends_at("".join(completion.tokens)))
    tokens, logprobs = list(completion.tokens[first:]), list(completion.logprobs[first:])
    if not stop:
        return tokens, logprobs
    count = _tokens_covering(tokens, len(until_stop("".join(tokens), stop)))
    return tokens[:count], logprobs[:count]


def _tokens_covering(tokens: Sequence[str], characters: int) -> int:
    return bisect_left([0, *accumulate(map(len, tokens))], characters)
