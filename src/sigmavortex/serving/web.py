"""`POST /retrieve`. The texts of the requests that arrive together are searched as one batch."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable
from ipaddress import ip_address
from typing import Annotated, NamedTuple

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sigmavortex.concurrency.batcher import Batcher
from sigmavortex.concurrency.waiting import gather
from sigmavortex.errors import InputError
from sigmavortex.serving.searcher import Found, Searcher

MOST_BYTES, MOST_QUERIES, MOST_CHARACTERS, MOST_DEPTH, MOST_PASSAGES = 16 << 20, 8192, 8192, 1000, 200_000
# One batch is encoded while the one before is searched.
_BATCHES_AT_ONCE, _TEXTS_IN_A_BLOCK, _USUAL_DEPTH = 2, 128, 3


class _Request(BaseModel):
    model_config = ConfigDict(strict=True)

    queries: Annotated[list[Annotated[str, Field(max_length=MOST_CHARACTERS)]], Field(max_length=MOST_QUERIES)]
    topk: Annotated[int, Field(ge=1, le=MOST_DEPTH)] | None = None
    return_scores: bool = False
    # Our own addition, by which a run gets both the ranking and the context.
    context_size: Annotated[int, Field(ge=0, le=MOST_DEPTH)] = 0


class _Search(NamedTuple):
    text: str
    depth: int
    context_size: int


class _Retrieval:
    def __init__(self, searcher: Searcher, is_private: bool) -> None:
        self._searcher, self._is_private = searcher, is_private
        self._batcher = Batcher(self._search_all, _BATCHES_AT_ONCE)

    async def retrieve(self, request: web.Request) -> web.Response:
        # A web page can point a name of its own at loopback, and would then read the corpus.
        if self._is_private and not _is_loopback(request.url.host or ""):
            return _refusal(403, "This server answers only at localhost. Start it with --host to change that.")
        try:
            asked = _Request.model_validate_json(await request.read())
        except web.HTTPRequestEntityTooLarge:
            return _refusal(413, f"A request may have {MOST_BYTES:,} bytes at most.")
        except ValidationError as error:
            fault = error.errors()[0]
            status = 413 if fault["type"] in ("too_long", "string_too_long") else 400
            return _refusal(status, f"{'.'.join(map(str, fault['loc'])) or 'The body'}: {fault['msg']}.")
        depth = asked.topk or self._searcher.top_k or _USUAL_DEPTH
        if depth * len(asked.queries) > MOST_PASSAGES:
            return _refusal(413, f"A request may ask for {MOST_PASSAGES:,} passages at most, over all its queries.")
        try:
            found = await self._batcher.submit([_Search(text, depth, asked.context_size) for text in asked.queries])
        except InputError as error:
            return _refusal(500, str(error))
        rankings = [ranking for ranking in found if not isinstance(ranking, str)]
        if len(rankings) < len(found):
            return _refusal(422, f"A model failed on a query: {next(why for why in found if isinstance(why, str))}.")
        result = rankings if asked.return_scores else [[item["document"] for item in items] for items in rankings]
        return web.json_response(text=json.dumps({"result": result, "system": self._searcher.identity}))

    async def _search_all(self, searches: list[_Search]) -> list[Found]:
        by_size: dict[tuple[int, int], list[_Search]] = defaultdict(list)
        for search in dict.fromkeys(searches):
            by_size[search.depth, search.context_size].append(search)
        found: dict[_Search, Found] = {}
        for sizes, alike in by_size.items():
            for start in range(0, len(alike), _BATCHES_AT_ONCE * _TEXTS_IN_A_BLOCK):
                starts = range(start, min(start + _BATCHES_AT_ONCE * _TEXTS_IN_A_BLOCK, len(alike)), _TEXTS_IN_A_BLOCK)
                blocks = [alike[at : at + _TEXTS_IN_A_BLOCK] for at in starts]
                futures = (self._searcher.search([search.text for search in block], *sizes) for block in blocks)
                for block, results in zip(blocks, await gather(map(asyncio.wrap_future, futures)), strict=True):
                    found.update(zip(block, results, strict=True))
        return [found[search] for search in searches]


async def serve(searcher: Searcher, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Until it is cancelled. `on_ready` is given the address."""
    application = web.Application(client_max_size=MOST_BYTES)
    application.router.add_post("/retrieve", _Retrieval(searcher, _is_loopback(host)).retrieve)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, backlog=2048).start()
        on_ready(f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/retrieve")
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message}}, status=status)
