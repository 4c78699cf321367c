"""One attempt at a request to a server, and what its failure means."""

import json
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from sigmavortex.credentials import without_secrets
from sigmavortex.errors import InputError, ModelStopped
from sigmavortex.settings.models import ServableSpec
from sigmavortex.terminal import plain

Result = TypeVar("Result")

_CONNECT_TIMEOUT = 10.0
_OVERFLOW = re.compile(
    r"context.(length|size|window)|max(imum)?.(model.len|input length)|less than \d+ tokens"
    r"|(input|prompt|text|request|message)s? (is |was |are )?too (long|large)",
    re.IGNORECASE,
)
# Only with these can the text mean that the input is too long. llama.cpp says so with HTTP 500.
_OVERFLOW_STATUSES = (400, 422, 500)
# What a hosted API says, with HTTP 429 or 400, where waiting does not help.
_SPENT_QUOTA = re.compile(
    r"insufficient[_ ](quota|credit|funds|balance)|billing.hard.limit|credit balance|out of credit", re.IGNORECASE
)
_OVER_WHOLE_LIMIT = re.compile(r"request too large", re.IGNORECASE)
# What a parser raises on a reply that is not of the protocol. Pydantic's errors are among them.
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class UnusableReply(Exception):
    """A reply of the protocol that cannot be right. The message goes on from "the server"."""

    def __init__(self, message: str, is_final: bool = False) -> None:
        """`is_final` says that asking again would give the same."""
        super().__init__(message)
        self.is_final = is_final


@dataclass(frozen=True)
class Refusal:
    """Why an attempt failed. The reason never holds the key."""

    reason: str
    status: int | None = None
    is_overflow: bool = False
    is_spent_quota: bool = False
    is_final: bool = False
    is_unreachable: bool = False
    retry_after: float | None = None

    @property
    def blames_request(self) -> bool:
        return not self.is_spent_quota and (self.is_final or self.is_overflow or self.status in (400, 422))

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429 and not self.is_spent_quota

    @property
    def needs_the_user(self) -> bool:
        return self.is_spent_quota or self.status in (401, 402, 403)


class Connection:
    def __init__(self, spec: ServableSpec) -> None:
        self._spec, self._key = spec, api_key(spec)
        address = urlsplit(str(spec.base_url))
        self._proxy = None if proxy_bypass(address.netloc) else getproxies().get(address.scheme)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"Authorization": f"Bearer {self._key}"} if self._key else None,
            timeout=aiohttp.ClientTimeout(self._spec.timeout, sock_connect=_CONNECT_TIMEOUT),
            proxy=self._proxy,
        )

    async def close(self) -> None:
        await self._session.close()

    async def attempt(self, path: str, body: Any, parse: Callable[[Any], Result]) -> Result | Refusal:
        """A POST or, without a body, a GET."""
        try:
            url = urljoin(f"{self._spec.base_url}/", path) if path else str(self._spec.base_url)
            async with self._session.request("POST" if body else "GET", url, json=body) as response:
                content = await response.read()
        except TimeoutError as error:
            is_unreachable = isinstance(error, aiohttp.ConnectionTimeoutError)
            return self._refusal("did not answer in time", is_unreachable=is_unreachable)
        except aiohttp.ClientError as error:
            return self._refusal(f"cannot be reached ({error})", is_unreachable=True)
        if not response.ok:
            return self._refused(response.status, content.decode(errors="replace"), response.headers)
        try:
            reply = json.loads(content)
            if isinstance(reply, dict) and reply.get("error"):  # some gateways send their errors with HTTP 200
                return self._refused(_status_in(reply["error"]), json.dumps(reply), response.headers)
            self._check_model(reply)
            return parse(reply)
        except UnusableReply as error:
            return self._refusal(str(error), is_final=error.is_final)
        except _MALFORMED:
            return self._refusal(f"sent a reply that is not of {self._spec.protocol}")

    def _check_model(self, reply: Any) -> None:
        spec, name = self._spec, reply.get("model") if isinstance(reply, dict) else None
        if name and spec.replies_as and name != spec.replies_as and spec.check_model:
            raise ModelStopped(
                f"The {spec.label} began the run as {spec.replies_as!r} and now replies as {str(name)[:100]!r}. Bring "
                f"the first model back to resume. If the two are one model, set {spec.called}.check_model=false."
            )

    def _refused(self, status: int, text: str, headers: Mapping[str, str]) -> Refusal:
        if status in (401, 403):  # their text is left out, because servers quote parts of the key in it
            variable = self._spec.api_key_env
            cause = (
                f"refused the key in {variable}" if variable else f"wants a key: set {self._spec.called}.api_key_env"
            )
            return self._refusal(f"{cause} (HTTP {status})", status=status)
        overflow = _OVER_WHOLE_LIMIT if status == 429 else _OVERFLOW if status in _OVERFLOW_STATUSES else None
        return self._refusal(
            f"answered HTTP {status}: {_message_in(text)}",
            status=status,
            is_overflow=status == 413 or bool(overflow and overflow.search(text)),
            is_spent_quota=bool(_SPENT_QUOTA.search(text)),
            retry_after=_seconds_until(headers.get("Retry-After", "")),
        )

    def _refusal(self, cause: str, **details: Any) -> Refusal:
        cause = without_secrets(cause.replace(self._key, "[key]") if self._key else cause, self._spec.extra_body)
        cause = plain(" ".join(cause.split())[:300]).encode(errors="replace").decode()
        return Refusal(f"the server at {self._spec.base_url} {cause}", **details)


def api_key(spec: ServableSpec) -> str:
    if not spec.api_key_env:
        return ""
    key = os.environ.get(spec.api_key_env, "").strip()
    # Neither the value nor the name is quoted: a key may have been pasted in place of the name.
    if not re.fullmatch(r"[!-~]+", key):
        raise InputError(
            f"The environment variable that {spec.called}.api_key_env names is unset or does not hold a key."
        )
    return key


def _message_in(text: str) -> str:
    with suppress(*_MALFORMED):
        error = json.loads(text)
        error = error.get("error") or error
        return error if isinstance(error, str) else str(error["message"])
    return text


def _status_in(error: Any) -> int:
    """The status that an error's body names. One that names none is taken for an outage."""
    code = str(error.get("code") or error.get("status")) if isinstance(error, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else 503


def _seconds_until(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    with suppress(ValueError):
        return max(float(retry_after), 0)
    with suppress(ValueError):
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return None
