"""Requests to an OpenAI-compatible server. A rate limit slows them and an outage pauses them, and neither fails one."""

import asyncio
import math
import random
import time
from collections.abc import Callable
from typing import Any, TypeVar

from sigmavortex.errors import ModelStopped
from sigmavortex.models.served.connection import Connection, Refusal
from sigmavortex.settings.models import ServableSpec

Result = TypeVar("Result")
# Waits start at the first and double up to the second, in seconds.
FIRST_WAIT, LONGEST_WAIT = 0.5, 8.0


class Server:
    """`test_body` is a small request that a healthy server answers: it tells an outage from one bad input."""

    def __init__(
        self, spec: ServableSpec, path: str, test_body: dict[str, Any], connection: Connection | None = None
    ) -> None:
        self._spec, self._path, self._test_body = spec, path, test_body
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
        failures = 0
        while True:
            await self._take_place()
            started = time.monotonic()
            try:
                reply = await self.connection.attempt(self._path, body, parse)
                seconds = time.monotonic() - started
            finally:
                self._under_way -= 1
                self._one_ended.set()
            if not isinstance(reply, Refusal):
                self._allowed = min(self._allowed + 1, self._spec.concurrency)
                self._troubled_since, self._next_pause = None, FIRST_WAIT
                return reply, seconds
            if reply.blames_request:
                return reply
            if reply.is_rate_limit:
                self._slow_down(reply, started)
            elif await self._waited_out_an_outage():
                self._allowed = max(self._allowed // 2, 1)  # too many requests at once may be what brought it down
            else:
                if (failures := failures + 1) > self._spec.retries:
                    return reply
                wait = min(FIRST_WAIT * 2 ** (failures - 1), LONGEST_WAIT) * random.uniform(0.75, 1)
                await asyncio.sleep(min(reply.retry_after or wait, self._spec.max_wait))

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
            reply = await self.connection.attempt(self._path, self._test_body, _whole)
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


def _whole(reply: Any) -> Any:
    return reply
