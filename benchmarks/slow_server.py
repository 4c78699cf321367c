"""A stub of a model server on loopback, with a real server's latency, and with outages and rate limits on demand."""

import asyncio
import math
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from aiohttp import web

MEDIAN_SECONDS, LOG_DEVIATION = 1.5, 0.6
# From a request's question and body to the fields of the reply's message.
Reply = Callable[[str, dict], dict]


class Request(NamedTuple):
    start: float
    end: float
    messages: list[dict[str, str]]

    @property
    def question(self) -> str:
        return "\n".join(message["content"] for message in self.messages).rpartition("Question: ")[2].partition("\n")[0]


class SlowServer:
    def __init__(
        self, median_seconds: float, outage: tuple[float, float], tokens_per_minute: float, reply: Reply | None
    ) -> None:
        """The outage's start and end are counted from the first question."""
        self._median, self._outage, self._limit = median_seconds, outage, tokens_per_minute
        self._random, self._tokens_left, self._refilled = random.Random(0), tokens_per_minute, time.monotonic()
        self._reply = reply
        self._first: float | None = None
        self.answered: list[Request] = []
        self.refused, self.url = 0, ""

    async def chat(self, request: web.Request) -> web.Response:
        start, body = time.monotonic(), await request.json()
        messages = body["messages"]
        prompt = "".join(message["content"] for message in messages)
        tokens = len(prompt) // 4
        if self._first and self._outage[0] <= start - self._first < self._outage[1]:
            self.refused += 1
            assert request.transport
            request.transport.abort()
            return web.Response(status=503)
        if seconds := self._seconds_until_allowed(tokens):  # a real limit counts test requests too
            self.refused += 1
            error = {"error": {"message": "Rate limit reached on tokens per min.", "code": "rate_limit_exceeded"}}
            return web.json_response(error, status=429, headers={"Retry-After": str(math.ceil(seconds))})
        if "Question: " in prompt:  # anything else is a client's test request
            self._first = self._first or start
            await asyncio.sleep(self._median * self._random.lognormvariate(0, LOG_DEVIATION))
            self.answered.append(Request(start, time.monotonic(), messages))
        # A new sentence each time and never a conclusion, so an iterative method takes all its steps.
        reply = f"The next clue is {' '.join(self._random.sample(prompt.replace('.', '').split() * 6, 6))} here."
        is_dictated = self._reply and "Question: " in prompt
        message = self._reply(self.answered[-1].question, body) if is_dictated else {"content": reply}
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 12}})

    def _seconds_until_allowed(self, tokens: int) -> float:
        if math.isinf(self._limit):
            return 0
        now = time.monotonic()
        self._tokens_left = min(self._limit, self._tokens_left + (now - self._refilled) * self._limit / 60)
        self._refilled = now
        if tokens > self._tokens_left:
            return (tokens - self._tokens_left) * 60 / self._limit
        self._tokens_left -= tokens
        return 0

    def mean_in_flight(self, most: int, is_iterative: bool) -> float:
        """From the first request until the work runs out, which is when fewer than `most` could be in flight.

        An iterative method's requests for one question come one after another, so they count as one piece of work.
        """
        starts, ends = np.array([request[:2] for request in self.answered]).T
        last_ends = {request.question: request.end for request in self.answered}.values() if is_iterative else ends
        runs_out = sorted(last_ends)[-most]
        return float((np.minimum(ends, runs_out) - starts).clip(0).sum() / (runs_out - starts.min()))


@contextmanager
def slow_server(
    median_seconds: float = MEDIAN_SECONDS,
    outage: tuple[float, float] = (0, 0),
    tokens_per_minute: float = math.inf,
    reply: Reply | None = None,
) -> Iterator[SlowServer]:
    server, application, loop = (
        SlowServer(median_seconds, outage, tokens_per_minute, reply),
        web.Application(),
        asyncio.new_event_loop(),
    )
    application.router.add_post("/v1/chat/completions", server.chat)
    runner = web.AppRunner(application, access_log=None)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start())
    server.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield server
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
