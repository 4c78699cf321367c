"""Any function of context and question as the reader."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from sigmavortex.chat.messages import Completion, ReadRequest, as_plain_text
from sigmavortex.errors import InputError
from sigmavortex.model_io import Served
from sigmavortex.runtime.block import Calls
from sigmavortex.settings.models import ModelSpec, ReaderSpec

Llm = Callable[[str, str], str]
# White space to `str.split`, so no tidied question holds it.
_DIVIDER = "\x1f"
# Stages then build the usual prompts, and each comes apart again into the function's two arguments.
PROMPTS = {
    "prompt.system": None,
    "prompt.with_context": f"{{context}}{_DIVIDER}{{question}}",
    "prompt.closed_book": "{question}",
}


class FunctionSpec(ReaderSpec):
    """It is nothing to resolve or fetch, and it has no token budget."""

    name: str = "function"

    @property
    def is_loaded_here(self) -> bool:
        return False


class FunctionCalls:
    """The function is never cached, since nothing tells when it changes. It is called for one prompt at a time."""

    def __init__(self, calls: Calls, function: Llm) -> None:
        self._calls, self._function = calls, function
        self.recall, self.keep = calls.recall, calls.keep

    def ask(self, model: ModelSpec, method: str, inputs: Sequence[Any], cached: bool = True) -> list[Served]:
        if not isinstance(model, FunctionSpec):
            return self._calls.ask(model, method, inputs, cached)
        return list(map(self._read, inputs))

    def _read(self, request: ReadRequest) -> Served:
        context, _, question = as_plain_text(request.messages).rpartition(_DIVIDER)
        start = time.perf_counter()
        if not isinstance(reply := self._function(context, question), str):
            raise InputError(f"The `llm` function should return a string, not {type(reply).__name__}.")
        return Served(Completion(reply), time.perf_counter() - start)
