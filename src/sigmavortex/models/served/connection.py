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
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from sigmavortex.errors import InputError
from sigmavortex.settings.models import ServableSpec

Result = TypeVar("Result")

_CONNECT_TIMEOUT = 10.0
_OVERFLOW = re.compile(
    r"context.(length|size|window)|too (long|large)|max(imum)?.(model.len|input length)|less than \d+ tokens",
    re.IGNORECASE,
)
# What a hosted API says with HTTP 429 where waiting does not help.
_SPENT_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|credit balance", re.IGNORECASE)
_OVER_WHOLE_LIMIT = re.compile(r"request too large", re.IGNORECASE)
# Replies are not validated, so one that is not of the protocol fails where it is taken apart.
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


class UnusableReply(Exception):
    """A reply of the protocol that cannot be right. The message goes on from "the server"."""


@dataclass(frozen=True)
class Refusal:
    """Why an attempt failed. The reason never holds the key."""

    reason: str
    status: int | None = None
    is_overflow: bool = False
    is_spent_quota: bool = False
    retry_after: float | None = None

    @property
    def blames_request(self) -> bool:
        return self.is_overflow or self.status in (400, 422)

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429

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
            request = self._session.request("POST" if body else "GET", f"{self._spec.base_url}/{path}", json=body)
            async with request as response:
                content = await response.read()
        except TimeoutError:
            return self._refusal("did not answer in time")
        except aiohttp.ClientError as error:
            return self._refusal(f"cannot be reached ({error})")
        if not response.ok:
            return self._refused(response.status, content.decode(errors="replace"), response.headers)
        try:
            return parse(json.loads(content))
        except UnusableReply as error:
            return self._refusal(str(error))
        except _MALFORMED:
            return self._refusal("sent a reply that is not of the OpenAI protocol")

    def _refused(self, status: int, text: str, headers: Mapping[str, str]) -> Refusal:
        if status in (401, 403):  # their text is left out, because servers quote parts of the key in it
            variable = self._spec.api_key_env
            cause = (
                f"refused the key in {variable}" if variable else f"wants a key: set {self._spec.called}.api_key_env"
            )
            return self._refusal(f"{cause} (HTTP {status})", status=status)
        return self._refusal(
            f"answered HTTP {status}: {_message_in(text)}",
            status=status,
            is_overflow=status == 413 or bool((_OVER_WHOLE_LIMIT if status == 429 else _OVERFLOW).search(text)),
            is_spent_quota=bool(_SPENT_QUOTA.search(text)),
            retry_after=_seconds_until(headers.get("Retry-After", "")),
        )

    def _refusal(self, cause: str, **details: Any) -> Refusal:
        cause = " ".join((cause.replace(self._key, "[key]") if self._key else cause).split())
        return Refusal(f"the server at {self._spec.base_url} {cause[:300]}", **details)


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


def _seconds_until(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    with suppress(ValueError):
        return max(float(retry_after), 0)
    with suppress(ValueError):
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return None
