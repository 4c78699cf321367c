"""Checking that a server runs the named model, and learning what it offers. A test request decides."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from sigmavortex.errors import InputError, unknown
from sigmavortex.hashing import fingerprint
from sigmavortex.model_io import split_reasoning
from sigmavortex.models import encoder_families
from sigmavortex.models.budgets import settle_budgets
from sigmavortex.models.served import encoder, reader
from sigmavortex.models.served.connection import Connection, Refusal, api_key
from sigmavortex.models.served.server import Server
from sigmavortex.settings.models import EncoderSpec, ReaderSpec, ServableSpec
from sigmavortex.waiting import gather, run_to_end

Result = TypeVar("Result")

_LISTING_TIMEOUT = 10.0
# Prompt lengths are estimates, so a quarter of a server's context is kept spare.
_SHARE_OF_CONTEXT = 0.75

check_key = api_key


def settle(spec: ServableSpec) -> dict[str, Any]:
    return run_to_end(_Probe(spec).settle())


class _Probe:
    def __init__(self, spec: ServableSpec) -> None:
        self._spec, self._connection = spec, Connection(spec)
        self._listed: dict[str, dict[str, Any]] = {}

    async def settle(self) -> dict[str, Any]:
        try:
            await self._list_models()
            spec = self._spec
            assert isinstance(spec, EncoderSpec | ReaderSpec)
            return await (self._settle_encoder(spec) if isinstance(spec, EncoderSpec) else self._settle_reader(spec))
        finally:
            await self._connection.close()

    async def _list_models(self) -> None:
        """Many servers keep no list, or list other names than they answer to, so nothing depends on it."""

        def by_name(reply: Any) -> dict[str, dict[str, Any]]:
            return {str(model["id"]): model for model in (reply if isinstance(reply, list) else reply["data"])}

        try:
            listed = await asyncio.wait_for(self._connection.attempt("models", None, by_name), _LISTING_TIMEOUT)
        except TimeoutError:
            return
        self._listed = {} if isinstance(listed, Refusal) else listed

    @property
    def _entry(self) -> dict[str, Any]:
        """Ollama and Gemini list longer names, and llama.cpp answers to any name with its one model."""
        names = [self._spec.name, f"{self._spec.name}:latest", f"models/{self._spec.name}"]
        if len(self._listed) == 1:
            names += self._listed
        return next((self._listed[name] for name in names if name in self._listed), {})

    def _description(self, *replied: object) -> dict[str, str | None]:
        """It changes when other weights take the name, as far as the server lets on."""
        meta = self._entry.get("meta") or {}
        described = fingerprint(self._entry.get("root"), meta.get("n_params"), meta.get("size"), *replied)[:16]
        return {"description": None if self._spec.revision else described}

    async def _settle_encoder(self, spec: EncoderSpec) -> dict[str, Any]:
        parse = partial(encoder.vectors_of, spec.model_copy(update={"dimension": None}), 1)
        dimension = self._required(await self._ask(encoder.PATH, encoder.test_body(spec), parse)).shape[1]
        return encoder_families.as_its_makers_do(spec, {}) | {"dimension": dimension} | self._description()

    async def _settle_reader(self, spec: ReaderSpec) -> dict[str, Any]:
        omit, reply = await self._agree_on_fields(spec)
        completion, details = reader.completion_of(reply), (reply.get("usage") or {}).get("completion_tokens_details")
        reasons = bool(
            completion.reasoning or split_reasoning(completion.text)[0] or (details or {}).get("reasoning_tokens")
        )
        reasons |= completion.truncated and not completion.text.strip()
        reasons |= "max_tokens" in omit  # OpenAI's reasoning models may not reason about a question as easy as the test
        entry = self._entry
        context = entry.get("max_model_len") or entry.get("context_length") or (entry.get("meta") or {}).get("n_ctx")
        budgets = settle_budgets(spec, context, reasons, _SHARE_OF_CONTEXT)
        return {"omit": tuple(sorted(omit)), **budgets, **self._description(reply.get("model"))}

    async def _agree_on_fields(self, spec: ReaderSpec) -> tuple[set[str], Any]:
        """The fields to leave out, and a reply. What the user has set to other than greedy is never left out."""

        def checked(reply: Any) -> Any:
            reader.completion_of(reply)
            return reply

        async def ask(omit: set[str]) -> Any:
            body = reader.test_body(spec.model_copy(update={"omit": tuple(omit)}))
            return await self._ask(reader.PATH, body, checked)

        omit: set[str] = set(spec.omit)
        if not _refuses_a_field(reply := await ask(omit)):
            return omit, self._required(reply)
        is_spare = {"repetition_penalty": True, "logprobs": True, "stop": bool(spec.stop)}
        is_spare |= {"temperature": not spec.temperature, "top_p": spec.top_p == 1}
        spare = sorted({name for name, can_go in is_spare.items() if can_go} - omit)
        omit.update(spare)
        if _refuses_a_field(reply := await ask(omit)) and not isinstance(
            other := await ask(omit | {"max_tokens"}), Refusal
        ):
            omit, reply = omit | {"max_tokens"}, other
        self._required(reply)
        trials = await gather(ask(omit - {name}) for name in spare)
        for name, trial in zip(spare, trials, strict=True):
            if not _refuses_a_field(trial):
                self._required(trial)
                omit.remove(name)
        return omit, reply

    async def _ask(self, path: str, body: dict[str, Any], parse: Callable[[Any], Result]) -> Result | Refusal:
        """A server that is busy or still loading is waited for. Any other fault is more likely a mistake in the job."""
        reply = await self._connection.attempt(path, body, parse)
        if not isinstance(reply, Refusal) or reply.status not in (429, 502, 503) or reply.blames_request:
            return reply
        server = Server(self._spec, path, body, self._connection)
        patient = await server.send(body, parse)
        return patient if isinstance(patient, Refusal) else patient[0]

    def _required(self, reply: Result | Refusal) -> Result:
        if not isinstance(reply, Refusal):
            return reply
        spec, hint = self._spec, ""
        if self._listed and spec.name not in self._listed and reply.status in (400, 404):
            hint = f" {unknown('model', spec.name, self._listed)}"
        elif reply.status in (None, 404):
            hint = " Check base_url, which usually ends in /v1, and the name."
        raise InputError(f"Cannot use the {spec.called} {spec.name!r}: {reply.reason.rstrip('.')}.{hint}")


def _refuses_a_field(reply: Any) -> bool:
    """Some hosted services refuse a field with HTTP 403."""
    return isinstance(reply, Refusal) and (reply.blames_request or reply.status == 403)
