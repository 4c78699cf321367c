"""Requests to an OpenAI-compatible server. The client retries with back-off and honours Retry-After."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import openai

from sigmavortex.errors import InputError
from sigmavortex.records import Failure
from sigmavortex.settings.models import ServableSpec

Result = TypeVar("Result")
Request = Callable[[openai.OpenAI], Result]

# A server does not share its tokenizer, so lengths are estimated. English takes about this many bytes to a token.
BYTES_PER_TOKEN = 4
# How long a server that is down is left alone, in seconds.
PAUSE = 30.0
_CONNECT_TIMEOUT = 5.0
_OVERFLOW = re.compile(r"context.(length|size|window)|too (long|large)|max(imum)?.model.len", re.IGNORECASE)
# The client does not validate replies, so one that is not of the protocol fails where it is taken apart.
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Refusal:
    """Why a request failed. The reason never holds the key."""

    reason: str
    status: int | None = None
    overflow: bool = False

    @property
    def blames_request(self) -> bool:
        return self.overflow or self.status in (400, 422)

    @property
    def failure(self) -> Failure:
        return Failure(self.reason)


class Server:
    """`probe` is a small request that a healthy server answers: it tells an outage from one bad input."""

    def __init__(self, spec: ServableSpec, probe: Request[object]) -> None:
        self._spec = spec
        self._probe = probe
        self._key = _key(spec)
        self._client = _client(spec, self._key)
        self._threads = ThreadPoolExecutor(spec.concurrency)
        self._checking = threading.Lock()
        self._outage: Refusal | None = None
        self._checked_at = float("-inf")

    def map(self, function: Callable[[Any], Result], inputs: Iterable[Any]) -> list[Result]:
        """All callers share `concurrency` threads."""
        return list(self._threads.map(function, inputs))

    def send(self, request: Request[Result]) -> Result | Refusal:
        """The reply, after retries. While the server is down, requests fail at once."""
        if self._outage and (outage := self._outage_since(time.monotonic() - PAUSE)):
            return outage
        started = time.monotonic()
        reply = self.attempt(request)
        if isinstance(reply, Refusal) and not reply.blames_request:
            self._outage_since(started)
        return reply

    def attempt(self, request: Request[Result], **options: Any) -> Result | Refusal:
        """The reply, whatever is known of the server's health. `options` override the client's."""
        try:
            return request(self._client.with_options(**options) if options else self._client)
        except openai.APITimeoutError:
            return self._refusal("did not answer in time")
        except openai.APIConnectionError as error:
            return self._refusal(f"cannot be reached ({error.__cause__ or error})")
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            # Their text is left out, because servers quote parts of the key in it.
            variable = self._spec.api_key_env
            cause = f"refused the key in {variable}" if variable else f"wants a key: set {self._spec.kind}.api_key_env"
            return self._refusal(f"{cause} (HTTP {error.status_code})", error.status_code)
        except openai.APIStatusError as error:
            message = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            overflow = error.status_code != 429 and bool(_OVERFLOW.search(str(error.body)))
            return self._refusal(f"answered HTTP {error.status_code}: {message}", error.status_code, overflow)
        except (openai.APIError, *_MALFORMED):
            return self._refusal("sent a reply that is not of the OpenAI protocol")

    def _outage_since(self, moment: float) -> Refusal | None:
        """What a probe says, made now unless one has ended since `moment`."""
        with self._checking:
            if self._checked_at < moment:
                reply = self.attempt(self._probe, max_retries=0)
                self._outage = reply if isinstance(reply, Refusal) else None
                self._checked_at = time.monotonic()
            return self._outage

    def _refusal(self, cause: str, status: int | None = None, overflow: bool = False) -> Refusal:
        cause = " ".join((cause.replace(self._key, "[key]") if self._key else cause).split())
        return Refusal(f"the server at {self._spec.base_url} {cause[:300]}", status, overflow)


def _key(spec: ServableSpec) -> str:
    if not spec.api_key_env:
        return ""
    key = os.environ.get(spec.api_key_env, "").strip()
    # Neither the value nor the name is quoted: a key may have been pasted in place of the name.
    if not re.fullmatch(r"[!-~]+", key):
        raise InputError(
            f"The environment variable that {spec.kind}.api_key_env names is unset or does not hold a key."
        )
    return key


def _client(spec: ServableSpec, key: str) -> openai.OpenAI:
    # The client fills what it is not given from OPENAI_* variables, which were not meant for this server.
    ambient = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
    withheld: dict[str, Any] = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *ambient], openai.omit)
    key = key or "none"
    return openai.OpenAI(
        base_url=spec.base_url,
        api_key=key,
        admin_api_key="",
        default_headers={name: omit for name, omit in withheld.items() if name.lower() not in ("", "authorization")}
        | {"Authorization": f"Bearer {key}"},
        timeout=openai.Timeout(spec.timeout, connect=min(spec.timeout, _CONNECT_TIMEOUT)),
        max_retries=spec.retries,
        http_client=openai.DefaultHttpxClient(event_hooks={"response": [_never_retry_overflow]}),
    )


def _never_retry_overflow(response: Any) -> None:
    """llama.cpp refuses a long text with HTTP 500, which the client would take for a passing fault."""
    if response.status_code == 500 and _OVERFLOW.search(response.read().decode(errors="replace")):
        response.headers["x-should-retry"] = "false"
