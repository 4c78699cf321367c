"""Any function of context and question as the reader."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from sigmavortex.errors import InputError
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import ModelSpec
from sigmavortex.stages.block import Answers, Calls

Llm = Callable[[str, str], str]
# White space to `str.split`, so no tidied question holds it.
_DIVIDER = "\x1f"
# Stages then build the usual prompts, and each comes apart again into the function's two arguments.
PROMPTS = {"prompt.with_context": f"{{context}}{_DIVIDER}{{question}}", "prompt.closed_book": "{question}"}


class FunctionSettings(Settings):
    def models(self) -> dict[str, ModelSpec]:
        """The reader is nothing to resolve or fetch."""
        return {role: spec for role, spec in super().models().items() if role != "reader"}


class FunctionCalls:
    """The function is never cached, since nothing tells when it changes. It has no token budget."""

    def __init__(self, calls: Calls, function: Llm) -> None:
        self._calls, self._function = calls, function
        self.recall, self.keep = calls.recall, calls.keep

    def ask(self, model: ModelSpec, method: str, inputs: Sequence[Any], cached: bool = True) -> Answers:
        if model.kind != "reader":
            return self._calls.ask(model, method, inputs, cached)
        if method == "fit":
            return Answers([(list(range(len(texts))), None) for _, texts, _ in inputs], [0.0] * len(inputs), 0)
        answers = Answers([], [], len(inputs))
        for prompt, _ in inputs:
            context, _, question = prompt.rpartition(_DIVIDER)
            start = time.perf_counter()
            if not isinstance(reply := self._function(context, question), str):
                raise InputError(f"The `llm` function should return a string, not {type(reply).__name__}.")
            answers.outputs.append((reply.strip(), None, None, None))
            answers.seconds.append(time.perf_counter() - start)
        return answers
