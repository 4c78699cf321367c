"""Checking that a server runs the named model, and learning what it offers. A test request decides."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from sigmavortex.chat.reasoning import split_reasoning
from sigmavortex.errors import InputError, unknown
from sigmavortex.hashing import fingerprint
from sigmavortex.models import encoder_families
from sigmavortex.models.budgets import settle_budgets
from sigmavortex.models.served import encoder, reader, retriever
from sigmavortex.models.served.connection import Connection, Refusal
from sigmavortex.models.served.protocol import ServerReply
from sigmavortex.models.served.server import Server
from sigmavortex.settings.models import EncoderSpec, ReaderSpec, SearchServerSpec, ServableSpec

Result = TypeVar("Result")

_LISTING_TIMEOUT = 10.0
# Prompt lengths are estimates, so a quarter of a server's context is kept spare.
_SHARE_OF_CONTEXT = 0.75
_CHECK_BASE_URL = " Check that it is running, its base_url, which usually ends in /v1, and the name."


class ServerOff(InputError):
    """Nothing answers at the server's address."""


async def probe(spec: ServableSpec) -> dict[str, Any]:
    """The fields that the job left open."""
    connection = Connection(spec)
    try:
        return await _Probe(spec, connection).settle()
    finally:
        await connection.close()


class _Probe:
    def __init__(self, spec: ServableSpec, connection: Connection) -> None:
        self._spec, self._connection = spec, connection
        self._listed: dict[str, dict[str, Any]] = {}

    async def settle(self) -> dict[str, Any]:
        if isinstance(spec := self._spec, SearchServerSpec):
            reply = self._required(await self._ask("", retriever.test_body(), retriever.parse_test))
            return {"replies_as": reply.system} | self._description(reply.identity)
        self._listed = await self._optional("models", _by_name) or {}
        assert isinstance(spec, EncoderSpec | ReaderSpec)
        return await (self._settle_encoder(spec) if isinstance(spec, EncoderSpec) else self._settle_reader(spec))

    async def _optional(self, path: str, parse: Callable[[Any], Result]) -> Result | None:
        """Many servers keep no list of models, or list other names than they answer to, so nothing depends on it."""
        try:
            reply = await asyncio.wait_for(self._connection.attempt(path, None, parse), _LISTING_TIMEOUT)
        except TimeoutError:
            return None
        return None if isinstance(reply, Refusal) else reply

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
        def parse(reply: Any) -> tuple[list[float], Any]:
            [vector] = encoder.vectors_of(spec.model_copy(update={"dimension": None}), 1, reply)
            return vector.tolist(), reply.get("model")

        vector, name = self._required(await self._ask(encoder.PATH, encoder.test_body(spec), parse))
        learnt = {"dimension": len(vector), "test_vector": tuple(vector), "replies_as": name}
        description = self._description(name, [round(value, 2) + 0 for value in vector])
        return encoder_families.as_its_makers_do(spec, {}) | learnt | description

    async def _settle_reader(self, spec: ReaderSpec) -> dict[str, Any]:
        entry = self._entry
        learnt: dict[str, Any] = {"has_own_defaults": entry.get("owned_by") == "vllm" or "max_model_len" in entry}
        if spec.tools == "auto" and entry.get("owned_by") == "llamacpp":
            # It drops the tools in silence where the model's template has no place for them.
            takes_tools = await self._optional("../props", lambda reply: reply["chat_template_caps"]["supports_tools"])
            learnt["tools"] = "prompt" if takes_tools is False else "auto"
        first = await self._test(spec := spec.model_copy(update=learnt))
        if spec.api == "auto" and isinstance(first, Refusal) and "chat template" in first.reason.lower():
            learnt["api"] = "completions"  # vLLM says so of a base model
            first = await self._test(spec := spec.model_copy(update=learnt))
        omit, reply = await self._agree_on_fields(spec, first)
        completion = reply.completion()
        reasons = bool(completion.reasoning or split_reasoning(completion.text)[0] or reply.has_hidden_reasoning)
        reasons |= completion.truncated and not completion.text.strip()
        reasons |= "max_tokens" in omit  # OpenAI's reasoning models may not reason about a question as easy as the test
        context = entry.get("max_model_len") or entry.get("context_length") or (entry.get("meta") or {}).get("n_ctx")
        learnt |= {"omit": tuple(sorted(omit)), "replies_as": reply.model}
        return learnt | settle_budgets(spec, context, reasons, _SHARE_OF_CONTEXT) | self._description(reply.model)

    async def _test(self, spec: ReaderSpec, omit: set[str] | None = None) -> ServerReply | Refusal:
        spec = spec if omit is None else spec.model_copy(update={"omit": tuple(omit)})
        return await self._ask(reader.path_of(spec), reader.test_body(spec), _whole_reply)

    async def _agree_on_fields(self, spec: ReaderSpec, first: ServerReply | Refusal) -> tuple[set[str], ServerReply]:
        """The fields to leave out, and a reply. A field that the user has set is never left out.

        The others are put back one after another, so the last request that passed is the one that the run will send.
        """
        omit: set[str] = set(spec.omit)
        if not _refuses_a_field(first):
            return omit, self._required(first)
        can_go = {"temperature": not spec.temperature, "stop": True, "logprobs": True, "seed": spec.seed is None}
        can_go |= {"top_p": spec.top_p == 1, "repetition_penalty": True}
        spare = [name for name, goes in can_go.items() if goes and name in reader.test_body(spec)]
        omit.update(spare)
        if _refuses_a_field(reply := await self._test(spec, omit)) and not isinstance(
            other := await self._test(spec, omit | {"max_tokens"}), Refusal
        ):
            omit, reply = omit | {"max_tokens"}, other
        passed = self._required(reply)
        for name in spare:
            if not _refuses_a_field(trial := await self._test(spec, omit - {name})):
                omit, passed = omit - {name}, self._required(trial)
        return omit, passed

    async def _ask(self, path: str, body: dict[str, Any], parse: Callable[[Any], Result]) -> Result | Refusal:
        """A server that is busy or still loading is waited for. Any other fault is more likely a mistake in the job."""
        reply = await self._connection.attempt(path, body, parse)
        if not isinstance(reply, Refusal) or reply.status not in (429, 502, 503) or reply.blames_request:
            return reply
        patient = await Server(self._spec, path, lambda _: body, parse, self._connection).send(body, parse)
        return patient if isinstance(patient, Refusal) else patient[0]

    def _required(self, reply: Result | Refusal) -> Result:
        if not isinstance(reply, Refusal):
            return reply
        spec, hint = self._spec, ""
        if self._listed and spec.name not in self._listed and reply.status in (400, 404):
            hint = f" {unknown('model', spec.name, self._listed)}"
        elif reply.status in (None, 404, 405):
            is_retriever = isinstance(spec, SearchServerSpec)
            hint = " Check url, which usually ends in /retrieve." if is_retriever else _CHECK_BASE_URL
        error = ServerOff if reply.is_unreachable else InputError
        raise error(f"Cannot use the {spec.called} {spec.name!r}: {reply.reason.rstrip('.')}.{hint}")


def _by_name(reply: Any) -> dict[str, dict[str, Any]]:
    return {str(model["id"]): model for model in (reply if isinstance(reply, list) else reply["data"])}


def _whole_reply(reply: Any) -> ServerReply:
    (parsed := ServerReply.model_validate(reply)).completion()
    return parsed


def _refuses_a_field(reply: Any) -> bool:
    """Some hosted services refuse a field with HTTP 403."""
    return isinstance(reply, Refusal) and (reply.blames_request or reply.status == 403)
