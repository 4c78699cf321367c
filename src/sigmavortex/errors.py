"""The error that users see as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Something the user gave cannot be used. The message names the cause and, where there is one, the fix."""


class ModelStopped(InputError):
    """A model can serve nothing more, whatever it is asked. It is no fault of the code that happened to call it."""


class QuestionsFailed(Exception):
    """A model could not serve these questions of a block. The others go on without them."""

    def __init__(self, reasons: dict[int, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a misspelt name, with the nearest known one."""
    names = sorted(known)
    nearest = get_close_matches(name, names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Known: {', '.join(names)}."
    return InputError(f"Unknown {kind} {name!r}. {hint}")
