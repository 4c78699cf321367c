"""The reader: any seq2seq or chat model."""

import math
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from sigmavortex.chat.messages import (
    SLOT,
    Completion,
    FitRequest,
    Fitted,
    Messages,
    ReadRequest,
    as_plain_text,
    filled,
    from_user,
)
from sigmavortex.chat.reasoning import THINK_START
from sigmavortex.chat.replies import checked
from sigmavortex.errors import InputError
from sigmavortex.model_io import Failure
from sigmavortex.models import engines
from sigmavortex.models.budgets import settle_budgets
from sigmavortex.models.generation import Continuation
from sigmavortex.models.prompt_fitting import fit_passages
from sigmavortex.models.sources import files
from sigmavortex.settings.models import ReaderSpec

# The readers whose int8 form is smoothed. Plain int8 can cost others several points of EM.
_SMOOTHED = ("t5", "mt5")
# T5 has no last position, but it gets slow and reads badly far past the length that it was trained on.
_BUDGET_WITHOUT_LIMIT = 1024

prepare = engines.prepare


def settle(spec: ReaderSpec, on_gpu: bool) -> dict[str, Any]:
    config = files.read_json(spec)
    is_smoothed = config.get("model_type") in _SMOOTHED and not spec.temperature
    settled = engines.settled(spec, on_gpu, on_cpu="int8" if is_smoothed else "fp32")
    if not (architecture := files.architecture(spec)).endswith(("ConditionalGeneration", "CausalLM", "LMHeadModel")):
        raise InputError(f"{spec.name!r} cannot be the {spec.called}: a {architecture} does not generate text.")
    text_config = config.get("text_config") or config
    positions = text_config.get("max_position_embeddings")
    if config.get("is_encoder_decoder"):
        budget = min(spec.max_input_tokens or positions or _BUDGET_WITHOUT_LIMIT, positions or math.inf)
        return settled | {"max_input_tokens": budget, "reasoning_tokens": spec.reasoning_tokens or 0}
    return settled | settle_budgets(spec, positions or text_config.get("n_positions"), _reasons(spec))


def _reasons(spec: ReaderSpec) -> bool:
    path = files.small_file(spec, "chat_template.jinja")
    template = path.read_text("utf-8") if path else files.read_json(spec, "tokenizer_config.json").get("chat_template")
    switches: Any = spec.extra_body.get("chat_template_kwargs") or {}
    return THINK_START in str(template) and switches.get("enable_thinking", True)


class Reader:
    def __init__(self, spec: ReaderSpec, threads: int) -> None:
        self._generator: engines.Generator = engines.load_engine(spec, threads)
        self._format = self._generator.prompt_format
        self._loading = threading.Lock()
        self._sampler = cache(
            lambda: self._generator if (exact := for_sampling(spec)) is spec else engines.load_engine(exact, threads)
        )

    def fit(self, requests: Sequence[FitRequest]) -> list[Fitted | Failure]:
        """Most prompts fit whole, so those are counted together first."""
        wholes = [
            self._text(request, filled(request.messages or [from_user(SLOT)], request.separator.join(request.passages)))
            for request in requests
        ]
        return [
            Fitted(list(range(len(request.passages))))
            if len(ids) <= (request.budget or math.inf)
            else self._fit(request)
            for request, ids in zip(requests, self._format.token_ids(wholes), strict=True)
        ]

    def _fit(self, request: FitRequest) -> Fitted | Failure:
        return fit_passages(request, lambda messages: len(self._format.token_ids([self._text(request, messages)])[0]))

    def _text(self, request: FitRequest, messages: Messages) -> str:
        return self._format.text(messages, request.extra_body) if request.messages else as_plain_text(messages)

    def read(self, requests: Sequence[ReadRequest]) -> list[Completion | Failure]:
        prompts = [self._format.text(request.messages, request.extra_body, request.tools) for request in requests]
        cases = zip(requests, prompts, self._format.token_ids(prompts), strict=True)
        continuations = [Continuation(*case, self._format) for case in cases]
        failures = list(map(_over_budget, continuations))
        fitting = [reply for reply, failure in zip(continuations, failures, strict=True) if not failure]
        self._generator([reply for reply in fitting if not reply.request.temperature])
        if sampled := [reply for reply in fitting if reply.request.temperature]:
            with self._loading:
                sampler = self._sampler()
            sampler(sampled)
        return [failure or _checked(reply) for reply, failure in zip(continuations, failures, strict=True)]


def for_sampling(spec: ReaderSpec) -> ReaderSpec:
    """The int8 engine cannot repeat a sample, so a call with a temperature of its own runs in fp32."""
    return spec.model_copy(update={"precision": "fp32"}) if spec.precision == "int8" else spec


load = Reader


def _over_budget(continuation: Continuation) -> Failure | None:
    length, budget = len(continuation.prompt_ids), continuation.request.budget
    if budget and length > budget:
        return Failure(f"the prompt takes {length} tokens, over reader.max_input_tokens ({budget})")
    return None if length else Failure("the prompt is empty")


def _checked(continuation: Continuation) -> Completion | Failure:
    if math.isnan(sum((completion := continuation.completion()).logprobs)):
        return Failure("the reader's output is not a number, as happens when fp16 overflows: try precision bf16")
    return checked(completion, continuation.request)
