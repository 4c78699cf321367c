"""Checking that a server runs the named model, and learning what it offers."""

from typing import Any

from openai import OpenAI

from sigmavortex.errors import InputError, unknown
from sigmavortex.hashing import fingerprint
from sigmavortex.models.served import encoder as served_encoder
from sigmavortex.models.served import reader as served_reader
from sigmavortex.models.served.server import Refusal, Request, Result, Server
from sigmavortex.settings.models import EncoderSpec, ReaderSpec, ServableSpec

_LISTING_TIMEOUT = 10.0
# A server may refuse these fields and still give greedy answers.
_OPTIONAL_FIELDS = ("repetition_penalty", "logprobs")


def encoder_settings(spec: EncoderSpec) -> dict[str, Any]:
    server = Server(spec, served_encoder.probe(spec))
    listed = _listed_model(spec, server)
    (vector,) = _required(spec, _ask(server, spec, served_encoder.probe(spec)))
    return {"revision": spec.revision or _revision(listed, len(vector))}


def reader_settings(spec: ReaderSpec) -> dict[str, Any]:
    server = Server(spec, served_reader.probe(spec))
    listed = _listed_model(spec, server)

    def probe(omit: set[str]) -> served_reader.Completion | Refusal:
        return _ask(server, spec, served_reader.probe(spec.model_copy(update={"omit": tuple(omit)})))

    omit = {*spec.omit, *_OPTIONAL_FIELDS}
    reply = _required(spec, probe(omit))
    if not reply.text and reply.finish_reason == "length":
        raise InputError(f"{spec.name!r} gave no text in {spec.max_new_tokens} tokens. Raise reader.max_new_tokens.")
    for field in _OPTIONAL_FIELDS:
        if field not in spec.omit:
            trial = probe(omit - {field})
            # Some hosted services refuse a field with 403; the key was accepted a moment ago.
            if not (isinstance(trial, Refusal) and (trial.blames_request or trial.status == 403)):
                _required(spec, trial)
                omit.remove(field)
    settled: dict[str, Any] = {"omit": tuple(sorted(omit)), "revision": spec.revision or _revision(listed, reply.model)}
    if context := listed.get("max_model_len") or (listed.get("meta") or {}).get("n_ctx"):
        # Prompt lengths are estimates, so a quarter of the room is kept spare.
        room = (context - spec.max_new_tokens) * 3 // 4
        if room < 32:
            raise InputError(f"reader.max_new_tokens leaves no room for a prompt in the server's {context} tokens.")
        settled["max_input_tokens"] = min(spec.max_input_tokens, room)
    return settled


def _listed_model(spec: ServableSpec, server: Server) -> dict[str, Any]:
    """The model's entry in the server's list, if it keeps one. llama.cpp would answer to any name."""

    def listing(client: OpenAI) -> dict[str, dict[str, Any]]:
        return {model.id: model.to_dict(warnings=False) for model in client.models.list().data}

    models = _ask(server, spec, listing, timeout=min(spec.timeout, _LISTING_TIMEOUT))
    if not models or (isinstance(models, Refusal) and models.status in (403, 404, 405, 501)):
        return {}
    models = _required(spec, models)
    # Ollama and Gemini list longer names than they answer to.
    for name in (spec.name, f"{spec.name}:latest", f"models/{spec.name}"):
        if name in models:
            return models[name]
    raise InputError(f"{spec.base_url}: {unknown('model', spec.name, models)}")


def _revision(listed: dict[str, Any], *replied: object) -> str:
    """Changes when other weights take the name, as far as the server lets on."""
    meta = listed.get("meta") or {}
    return fingerprint(listed.get("root"), meta.get("n_params"), meta.get("size"), *replied)[:16]


def _ask(server: Server, spec: ServableSpec, request: Request[Result], **options: Any) -> Result | Refusal:
    return server.attempt(request, max_retries=min(spec.retries, 1), **options)


def _required(spec: ServableSpec, reply: Result | Refusal) -> Result:
    if isinstance(reply, Refusal):
        hint = "" if reply.status not in (None, 404) else " Check base_url, which usually ends in /v1, and the name."
        raise InputError(f"Cannot use the {spec.kind} {spec.name!r}: {reply.reason.rstrip('.')}.{hint}")
    return reply
