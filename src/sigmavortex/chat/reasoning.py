"""Setting a model's reasoning apart from the rest of its reply."""

import re
from collections.abc import Sequence

THINK_START, THINK_END = "<think>", "</think>"

_NAMES = "think|thinking|thought|reasoning|seed:think"
# The marks of DeepSeek and Qwen, Mistral, Kimi, OpenThinker, gpt-oss and Gemma.
_START = re.compile(
    rf"<(?:{_NAMES})>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis<\|message\|>|<\|channel>thought",
    re.IGNORECASE,
)
_END = re.compile(
    rf"</(?:{_NAMES})>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>|<channel\|>",
    re.IGNORECASE,
)
# What some of them put around the rest.
_FRAMING = re.compile(r"<\|(?:begin|end)_of_solution\|>|<\|end\|>|<\|start\|>assistant|<\|return\|>")


def reasoning_ends_at(text: str) -> int:
    """The place after the last closing mark, or 0. Some chat templates open the reasoning, so only its end shows."""
    return max((mark.end() for mark in _END.finditer(text)), default=0)


def split_reasoning(text: str) -> tuple[str, str]:
    """The reasoning without its marks, and the rest. Reasoning that was never closed leaves no rest."""
    end = reasoning_ends_at(text)
    reasoning, rest = text[:end], text[end:]
    if _START.match(rest.lstrip()):
        reasoning, rest = text, ""
    elif not end:
        return "", text
    elif not rest.strip() and (start := _START.search(text)) and text[: start.start()].strip():
        reasoning, rest = text[start.start() :], text[: start.start()]  # the reasoning came after the answer
    return _FRAMING.sub("", _END.sub("", _START.sub("", reasoning))), _FRAMING.sub("", rest)


def until_stop(text: str, stop: Sequence[str]) -> str:
    """White space that the text opens with does not count as a stop string."""
    start = len(text) - len(text.lstrip())
    return text[: min((place for string in stop if (place := text.find(string, start)) >= 0), default=None)]
