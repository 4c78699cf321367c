"""What is sent to the models, and what they give back. Everything here can be stored as msgpack."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

PASSAGE_SEPARATOR = "\n\n"
# The lengths of the two arms that a parse gives.
SYNTACTIC_SIZE, CAUSAL_SIZE = 64, 32
# A server does not share its tokenizer, so lengths are estimated. English takes about this many bytes to a token.
BYTES_PER_TOKEN = 4
THINK_START, THINK_END = "<think>", "</think>"

# Each message is a role (`system`, `user` or `assistant`) and a text.
Messages = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Failure:
    """What a model returns for an input that it could not serve. It is never cached."""

    reason: str


class Served(NamedTuple):
    """A model's output for one input."""

    output: Any
    # What the output cost when it was first made.
    seconds: float
    # False where the cache, or another caller's request, gave it.
    is_new: bool = True


class Parse(NamedTuple):
    # The syntactic and then the causal unit vector, as float32 bytes.
    arms: bytes
    entity_keys: list[int]
    causal_verbs_per_token: float


class FitRequest(NamedTuple):
    """Asks which of the ranked passages fit the reader's budget when they stand in place of `SLOT` in the messages."""

    messages: Messages
    passages: Sequence[str]
    budget: int | None
    separator: str = PASSAGE_SEPARATOR
    extra_body: Mapping[str, Any] = {}


# Marks the place of the passages in a prompt. It is a character that Unicode reserves for a program's own use.
SLOT = "\ufdd0"


class Fitted(NamedTuple):
    # The places of the passages that fit.
    kept: list[int]
    # Where the best passage is over the budget on its own: how many of its characters fit.
    characters: int | None = None


class ReadRequest(NamedTuple):
    messages: Messages
    max_new_tokens: int
    # A local reader refuses a longer prompt.
    budget: int | None = None
    stop: Sequence[str] = ()
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    extra_body: Mapping[str, Any] = {}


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
    # Reasoning that a server gave apart from the text.
    reasoning: str = ""


class Reply(NamedTuple):
    """What the reader said, with its reasoning set apart and cut at the first stop string."""

    text: str
    # Whether it ended only because the budget of new tokens did.
    truncated: bool
    # The tokens of the text, and the log-probability of each. Both are empty where a server gives none.
    tokens: list[str]
    logprobs: list[float]
    # Of the whole text and its end.
    logprob: float | None
    reasoning: str
    prompt_tokens: int | None
    # With those of the reasoning.
    answer_tokens: int | None

    @classmethod
    def of(cls, completion: Completion, stop: Sequence[str] = ()) -> "Reply":
        reasoning, text = split_reasoning(completion.text)
        cut_text = until_stop(text, stop)
        tokens, logprobs = list(completion.tokens), list(completion.logprobs)
        if THINK_END in (spelt := "".join(tokens)):
            first = _tokens_covering(tokens, spelt.rindex(THINK_END) + len(THINK_END))
            tokens, logprobs = tokens[first:], logprobs[first:]
        if cut_text != text:
            count = _tokens_covering(tokens, len(until_stop("".join(tokens), stop)))
            tokens, logprobs = tokens[:count], logprobs[:count]
        return cls(
            text=cut_text.strip(),
            truncated=completion.truncated and cut_text == text,
            tokens=tokens,
            logprobs=logprobs[: len(tokens)],
            logprob=sum(logprobs) if logprobs else None,
            reasoning=(completion.reasoning or reasoning).strip(),
            prompt_tokens=completion.prompt_tokens,
            answer_tokens=completion.new_tokens,
        )


def split_reasoning(text: str) -> tuple[str, str]:
    """The reasoning and the rest. Some chat templates open the reasoning themselves, so only its end may show."""
    if THINK_END in text:
        reasoning, _, rest = text.rpartition(THINK_END)
    elif text.lstrip().startswith(THINK_START):
        reasoning, rest = text, ""
    else:
        return "", text
    return reasoning.replace(THINK_START, "", 1), rest


def until_stop(text: str, stop: Sequence[str]) -> str:
    """White space that the text opens with does not count as a stop string."""
    start = len(text) - len(text.lstrip())
    return text[: min((place for string in stop if (place := text.find(string, start)) >= 0), default=None)]


def _tokens_covering(tokens: Sequence[str], characters: int) -> int:
    return bisect_left([0, *accumulate(map(len, tokens))], characters)


def filled(messages: Messages, context: str) -> Messages:
    """The messages with the context in place of `SLOT`."""
    return [(role, text.replace(SLOT, context)) for role, text in messages]


def unpack_vectors(packed: Sequence[bytes]) -> np.ndarray:
    """Models return each vector as float32 bytes. Gives [vectors, dimensions]."""
    return np.frombuffer(b"".join(packed), np.float32).reshape(len(packed), -1)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scales along the last axis. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def estimated_tokens(messages: Messages) -> int:
    return math.ceil(sum(len(text.encode()) for _, text in messages) / BYTES_PER_TOKEN)
