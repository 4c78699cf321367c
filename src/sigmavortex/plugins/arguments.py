"""Checking what a user's function passes to a `Query`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from sigmavortex.chat.messages import SLOT, Message, Messages, with_content
from sigmavortex.errors import InputError

_MESSAGE = TypeAdapter(Message)


def count(value: int) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"`k` and `max_new_tokens` are whole numbers from 1, not {value!r}.")
    return int(value)


def checked_messages(messages: Sequence[Mapping[str, Any]]) -> Messages:
    """A copy, since a dialogue's list goes on growing. A message that calls tools may have no content."""
    try:
        checked = [
            _MESSAGE.validate_python({**each, "content": each.get("content") or ""} if each.get("tool_calls") else each)
            for each in messages
        ]
    except (ValidationError, TypeError, AttributeError):
        checked = []
    if not checked:
        raise InputError('A prompt is a text, or a list of messages such as {"role": "user", "content": "..."}.')
    return checked


def with_slot(messages: Messages, separator: str) -> Messages:
    """With `SLOT` in place of `{context}`, or else before the text of the last message that is not the reader's."""
    texts = [message["content"] for message in messages]
    if any(SLOT in text for text in texts):
        return messages
    if (place := next((at for at, text in enumerate(texts) if "{context}" in text), None)) is None:
        place = -2 if len(messages) > 1 and messages[-1]["role"] == "assistant" else -1
        texts[place] = SLOT + separator + texts[place]
    else:
        texts[place] = texts[place].replace("{context}", SLOT, 1)
    return list(map(with_content, messages, texts))
