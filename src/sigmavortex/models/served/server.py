"""Requests to a server. A rate limit slows them and an outage pauses them, and neither fails one."""

import asyncio
import json
import logging
import math
import random
import time
from collections.abc import Callable
from typing import Any, TypeVar

from sigmavortex.concurrency.waiting import check_still_wanted
from sigmavortex.errors import ModelStopped
from sigmavortex.models.served.connection import Connection, Refusal
from sigmavortex.settings.models import ServableSpec

Result = TypeVar("Result")

# Waits start at the first and double up to the second, in seconds.
FIRST_WAIT, LONGEST_WAIT = 0.5, 8.0
# After a request has met the rate limit this often, the fault may be its own.
_LIMITED_BEFORE_DOUBT, _FEWEST_PROOFS = 2, 3
_FILLER = "and so on "

_log = logging.getLogger(__name__)


class Server:
    """`test_body` gives a request that a healthy server answers, which tells an outage from one bad input.

    It takes a text with which to make the request longer. `parse_test` raises on a reply that is not sound.
    """

    def __init__(
        self,
        spec: ServableSpec,
        path: str,
        test_body: Callable[[str], dict[str, Any]],
        parse_test: Callable[[Any], object],
        connection: Connection | None = None,
    ) -> None:
        self._spec, self._path, self._test_body, self._parse_test = spec, path, test_body, parse_test
        self.connection = connection or Connection(spec)
        # How many requests may be under way. It halves when the server pushes back, and grows with each reply.
        self._allowed, self._under_way = spec.concurrency, 0
        self._line, self._one_ended = asyncio.Lock(), asyncio.Event()
        self._paused_until, self._next_pause = -math.inf, FIRST_WAIT
        self._testing, self._tested_at, self._was_down = asyncio.Lock(), 0.0, False
        self._outage: Refusal | None = None
        self._troubled_since: float | None = None

    @property
    def trouble(self) -> str | None:
        """What is holding the requests up, for the progress line."""
        if self._outage:
            return f"paused: {self._outage.reason}"
        if time.monotonic() < self._paused_until + LONGEST_WAIT:
            return f"slowed by the server's rate limit to {self._allowed} requests at once"
        return None

    async def send(self, body: dict[str, Any], parse: Callable[[Any], Result]) -> tuple[Result, float] | Refusal:
        """The parsed reply and the seconds that its own attempt took. Raises ModelStopped where the run must stop."""
        failures = limited = singled_out = 0
        while True:
            reply, started = await self._attempt(body, parse)
            if not isinstance(reply, Refusal):
                self._allowed = min(self._allowed + 1, self._spec.concurrency)
                self._troubled_since, self._next_pause = None, FIRST_WAIT
                return reply, time.monotonic() - started
            _log.info("The %s: %s", self._spec.label, reply.reason)
            if reply.blames_request:
                return reply
            if reply.is_spent_quota:  # what is left may still pay for a small test request
                self._check_patience(reply, 0)
            if reply.is_rate_limit:
                limited += 1
                if limited > _LIMITED_BEFORE_DOUBT and await self._takes_one_as_large(body):
                    if (singled_out := singled_out + 1) > max(self._spec.retries, _FEWEST_PROOFS):
                        return reply
                else:
                    singled_out = 0
                self._slow_down(reply, started)  # a test with fewer tokens than the request can pass a true limit
            elif await self._waited_out_an_outage():
                self._allowed = max(self._allowed // 2, 1)  # too many requests at once may be what brought it down
            else:
                if (failures := failures + 1) > self._spec.retries:
                    return reply
                wait = min(FIRST_WAIT * 2 ** (failures - 1), LONGEST_WAIT) * random.uniform(0.75, 1)
                await asyncio.sleep(min(reply.retry_after or wait, self._spec.max_wait))

    async def _attempt(self, body: dict[str, Any], parse: Callable[[Any], Result]) -> tuple[Result | Refusal, float]:
        """Also gives the time at which it was sent."""
        await self._take_place()
        try:
            check_still_wanted()
            started = time.monotonic()
            return await self.connection.attempt(self._path, body, parse), started
        finally:
            self._under_way -= 1
            self._one_ended.set()

    async def _takes_one_as_large(self, body: dict[str, Any]) -> bool:
        """Whether the server answers a test of the same size just after refusing this."""
        filler = _FILLER * (max(len(json.dumps(body)) - len(json.dumps(self._test_body(""))), 0) // len(_FILLER))
        budgets = {name: body[name] for name in ("max_tokens", "max_completion_tokens") if name in body}
        reply = await self.connection.attempt(self._path, self._test_body(filler) | budgets, self._parse_test)
        if is_taken := not isinstance(reply, Refusal):
            self._troubled_since = None
        return is_taken

    async def _take_place(self) -> None:
        async with self._line:  # requests go in their order, and only the first in line watches for room
            while True:
                if self._outage:
                    await self._waited_out_an_outage()
                elif (pause := self._paused_until - time.monotonic()) > 0:
                    await asyncio.sleep(pause)
                elif self._under_way >= self._allowed:
                    self._one_ended.clear()
                    await self._one_ended.wait()
                else:
                    self._under_way += 1
                    return

    def _slow_down(self, refusal: Refusal, sent_at: float) -> None:
        """Requests that were sent before the last pause ended say nothing new."""
        if sent_at < self._paused_until:
            return
        pause = refusal.retry_after or self._next_pause
        self._check_patience(refusal, pause)
        self._allowed = max(self._allowed // 2, 1)
        self._paused_until, self._next_pause = time.monotonic() + pause, min(2 * self._next_pause, LONGEST_WAIT)

    async def _waited_out_an_outage(self) -> bool:
        """Whether the server was down, and not just unable to serve one request. It returns once the server is up."""
        failed_at = time.monotonic()
        async with self._testing:
            if self._tested_at < failed_at:  # otherwise another request's test has ended meanwhile
                self._was_down = await self._test_until_up()
                self._tested_at = time.monotonic()
            return self._was_down

    async def _test_until_up(self) -> bool:
        wait, was_down = FIRST_WAIT, False
        while True:
            reply = await self.connection.attempt(self._path, self._test_body(""), self._parse_test)
            if not isinstance(reply, Refusal) or reply.blames_request:
                self._outage = None
                return was_down
            self._outage, was_down = reply, True
            self._check_patience(reply, reply.retry_after or wait)
            await asyncio.sleep(reply.retry_after or wait)
            wait = min(2 * wait, LONGEST_WAIT / 2)

    def _check_patience(self, refusal: Refusal, next_wait: float) -> None:
        now = time.monotonic()
        self._troubled_since = self._troubled_since or now
        spec, resume = self._spec, "Nothing is lost: run the same command to resume."
        if refusal.needs_the_user:
            raise ModelStopped(f"The {spec.label} stopped: {refusal.reason.rstrip('.')}. {resume}")
        if now + next_wait - self._troubled_since > spec.max_wait:
            raise ModelStopped(
                f"The {spec.label} gives no reply within {spec.called}.max_wait ({spec.max_wait:g} s): "
                f"{refusal.reason.rstrip('.')}. {resume}"
            )
