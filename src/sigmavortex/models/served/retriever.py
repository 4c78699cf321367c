"""A retriever behind a URL, with the protocol of Search-R1's retrieval server."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from sigmavortex.errors import ModelStopped
from sigmavortex.hashing import fingerprint
from sigmavortex.model_io import Failure, Hit, SearchCall, Served
from sigmavortex.models.served.connection import Refusal, UnusableReply
from sigmavortex.models.served.protocol import Text
from sigmavortex.models.served.server import Server
from sigmavortex.settings.models import SearchServerSpec


class _Document(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Text | None = None
    contents: Text | None = None
    title: Text | None = None
    text: Text | None = None

    def title_and_text(self) -> tuple[str, str]:
        """In `contents`, the first line is the title, often in quotation marks."""
        if self.text is not None and (self.title is not None or self.contents is None):
            return self.title or "", self.text
        if self.contents is None:
            raise UnusableReply("gave a document that has neither `contents` nor `text`", is_final=True)
        title, is_titled, text = self.contents.partition("\n")
        if len(title) > 1 and title[0] == title[-1] == '"':
            title = title[1:-1].replace('""', '"')
        return (title, text) if is_titled else ("", self.contents)


class _Item(BaseModel):
    document: _Document
    score: float | None = None
    # Only `sigmavortex serve` gives it: the passage's place in the context that its system chose, or 0.
    position: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _document_alone(cls, item: Any) -> Any:
        return item if "document" in item else {"document": item}

    def hit(self) -> Hit:
        document, (title, text) = self.document, self.document.title_and_text()
        heading = document.contents.partition("\n")[0] if title and document.contents else f'"{title}"'
        return Hit(None, self.score, title, text, document.id or "", heading, self.position)


class SearchReply(BaseModel):
    result: list[list[_Item]]
    # Only `sigmavortex serve` gives it: a hash of all that decides its results.
    system: Text | None = None

    @property
    def identity(self) -> str:
        """Any other server is known by what it finds for the test."""
        return self.system or fingerprint([item.document.title_and_text() for item in self.result[0]])


def test_body(filler: str = "") -> dict[str, Any]:
    return {"queries": [f"{filler}Who was the first president of the state?"], "topk": 3, "return_scores": True}


def parse_test(reply: Any) -> SearchReply:
    parsed = SearchReply.model_validate(reply)
    _hits_of(1, parsed)
    return parsed


def _hits_of(queries: int, reply: SearchReply) -> list[list[Hit]]:
    if len(reply.result) != queries:
        raise UnusableReply(f"gave {len(reply.result)} lists of passages for {queries} queries")
    return [[item.hit() for item in items] for items in reply.result]


class ServedRetriever:
    def __init__(self, spec: SearchServerSpec) -> None:
        self._spec = spec
        self.server = Server(spec, "", test_body, partial(self._parse, 1))

    def _parse(self, queries: int, reply: Any) -> list[list[Hit]]:
        parsed, known = SearchReply.model_validate(reply), self._spec.replies_as
        hits = _hits_of(queries, parsed)
        if parsed.system and self._spec.check_model and known not in (None, parsed.system):
            raise ModelStopped(f"Another system now answers at {self._spec.base_url}. Run the job into a new folder.")
        return hits

    async def search(self, calls: Sequence[SearchCall]) -> list[Served]:
        """One request for each depth, since a server may choose its passages by how many are wanted."""

        def sizes(place: int) -> tuple[int, int]:
            return calls[place].depth, calls[place].context_size

        served: dict[int, Served] = {}
        for _, alike in groupby(sorted(range(len(calls)), key=sizes), sizes):
            places = list(alike)
            served.update(zip(places, await self._request([calls[place] for place in places]), strict=True))
        return [served[place] for place in range(len(calls))]

    async def _request(self, calls: list[SearchCall]) -> list[Served]:
        """A refused batch is halved, so that one bad query fails alone."""
        body = {"queries": [call.text for call in calls], "topk": calls[0].depth, "return_scores": True}
        if calls[0].context_size:
            body["context_size"] = calls[0].context_size
        reply = await self.server.send(body, partial(self._parse, len(calls)))
        if not isinstance(reply, Refusal):
            return [Served(hits[: calls[0].depth], reply[1] / len(calls)) for hits in reply[0]]
        if len(calls) == 1:
            return [Served(Failure(reply.reason), 0)]
        return await self._request(calls[: len(calls) // 2]) + await self._request(calls[len(calls) // 2 :])
