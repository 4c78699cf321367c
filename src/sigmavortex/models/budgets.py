"""Sharing a reader's context between the prompt, the reasoning and the answer."""

from sigmavortex.errors import InputError
from sigmavortex.settings.models import ReaderSpec

_REASONING_TOKENS = 4096
_SMALLEST_PROMPT = 32


def settle_budgets(spec: ReaderSpec, context: int | None, reasons: bool, share: float = 1) -> dict[str, int | None]:
    """`context` is the model's limit, if it is known. The prompt gets `share` of what the reply leaves of it."""
    reasoning_tokens = spec.reasoning_tokens
    if reasoning_tokens is None:
        reasoning_tokens = min(_REASONING_TOKENS, context // 2 if context else _REASONING_TOKENS) if reasons else 0
    if not context:
        return {"max_input_tokens": spec.max_input_tokens, "reasoning_tokens": reasoning_tokens}
    room = int((context - spec.max_new_tokens - reasoning_tokens) * share)
    if room < _SMALLEST_PROMPT:
        raise InputError(
            f"{spec.called}.max_new_tokens and reasoning_tokens leave no room for a prompt in the {context} tokens "
            f"of {spec.name!r}."
        )
    return {"max_input_tokens": min(spec.max_input_tokens or room, room), "reasoning_tokens": reasoning_tokens}
