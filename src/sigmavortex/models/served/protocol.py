"""What a server may send in reply to a prompt. A reply that is not whole never becomes a `Completion`."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt

from sigmavortex.chat.messages import Completion
from sigmavortex.models.served.connection import UnusableReply

_CUT_OFF = ("length", "max_tokens", "model_length")
_WHOLE = (
    "stop",
    "tool_calls",
    "function_call",
    "eos",
    "eos_token",
    "end_turn",
    "stop_sequence",
    "tool_use",
    "complete",
)


def _is_unicode(text: str) -> str:
    text.encode()  # JSON can spell half of a surrogate pair, which no file can hold
    return text


Text = Annotated[str, AfterValidator(_is_unicode)]


class _Part(BaseModel):
    type: str = "text"
    text: Text = ""
    refusal: Text = ""
    thinking: "Text | list[_Part]" = ""


class _Function(BaseModel):
    name: Text
    arguments: Text | dict[str, Any] | None = None


class _ToolCall(BaseModel):
    # Gemini signs its calls in a further field, and wants that back.
    model_config = ConfigDict(extra="allow")

    id: Text | None = None
    function: _Function


class _Message(BaseModel):
    content: Text | list[_Part] | None = None
    refusal: Text | None = None
    reasoning_content: Text | None = None
    reasoning: Text | None = None
    tool_calls: list[_ToolCall] | None = None


class _Token(BaseModel):
    token: Any = None
    logprob: float | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None
    # The form of plain completions.
    tokens: list[Any] | None = None
    token_logprobs: list[float | None] | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    text: Text | None = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Details(BaseModel):
    reasoning_tokens: NonNegativeInt | None = None


Count = Annotated[int, Field(ge=0, lt=2**31)] | None


class _Usage(BaseModel):
    prompt_tokens: Count = None
    completion_tokens: Count = None
    total_tokens: Count = None
    completion_tokens_details: _Details | None = None

    @property
    def unlisted_tokens(self) -> int:
        """Gemini's thinking shows only as a total that is over the sum of the others."""
        if self.prompt_tokens is None or self.completion_tokens is None:
            return 0
        return max((self.total_tokens or 0) - self.prompt_tokens - self.completion_tokens, 0)


class ServerReply(BaseModel):
    model: Text | None = None
    choices: Annotated[list[_Choice], Field(min_length=1)]
    usage: _Usage | None = None

    @property
    def has_hidden_reasoning(self) -> bool:
        usage = self.usage or _Usage()
        return bool(usage.unlisted_tokens or (usage.completion_tokens_details or _Details()).reasoning_tokens)

    def completion(self) -> Completion:
        choice, usage = self.choices[0], self.usage or _Usage()
        ending = (choice.finish_reason or "stop").lower()
        if ending not in (*_WHOLE, *_CUT_OFF):
            raise UnusableReply(f"ended its reply early, with the reason {ending!r}", ending not in ("abort", "error"))
        if choice.message is None and choice.text is None:
            raise UnusableReply("sent a reply that is not of the OpenAI protocol")
        message = choice.message or _Message(content=choice.text)
        parts = message.content if isinstance(message.content, list) else [_Part(text=message.content or "")]
        reasoning, text = _reasoning_and_text(parts)
        tokens, logprobs = _scored_tokens(choice.logprobs or _Logprobs())
        return Completion(
            text=text or message.refusal or "",
            truncated=ending in _CUT_OFF,
            prompt_tokens=usage.prompt_tokens,
            new_tokens=None if usage.completion_tokens is None else usage.completion_tokens + usage.unlisted_tokens,
            tokens=tokens,
            logprobs=logprobs,
            reasoning=message.reasoning_content or message.reasoning or reasoning,
            tool_calls=[_as_sent_back(call, number) for number, call in enumerate(message.tool_calls or ())],
            returns_reasoning=bool(message.reasoning_content),
        )


def completion_of(reply: Any) -> Completion:
    return ServerReply.model_validate(reply).completion()


def _reasoning_and_text(parts: list[_Part]) -> tuple[str, str]:
    reasoning, text = "", ""
    for part in parts:
        if part.type in ("text", "output_text", "refusal"):
            text += part.text + part.refusal
        elif part.type in ("thinking", "reasoning", "redacted_thinking"):
            inner = part.thinking
            reasoning += part.text + (inner if isinstance(inner, str) else "".join(each.text for each in inner))
        else:
            raise UnusableReply(f"sent content of the type {part.type!r}, which is not text", is_final=True)
    return reasoning, text


def _scored_tokens(given: _Logprobs) -> tuple[list[str], list[float]]:
    """Both are empty unless every token has its log-probability. A token may be a part of a character."""
    tokens = [scored.token for scored in given.content] if given.content else given.tokens or []
    logprobs = [scored.logprob for scored in given.content] if given.content else given.token_logprobs or []
    known = [logprob for logprob in logprobs if logprob is not None]
    if len(known) != len(tokens):
        return [], []
    return [str(token or "").encode(errors="replace").decode() for token in tokens], known


def _as_sent_back(call: _ToolCall, number: int) -> dict[str, Any]:
    given = call.function.arguments
    function = {"name": call.function.name, "arguments": given if isinstance(given, str) else json.dumps(given or {})}
    signature = {name: value for name, value in (call.model_extra or {}).items() if name == "extra_content"}
    return {"id": call.id or f"call{number:05}", "type": "function", "function": function, **signature}
