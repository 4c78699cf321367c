"""An encoder behind a server's embeddings."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from sigmavortex.model_io import BYTES_PER_TOKEN, Failure, Served, unit_length
from sigmavortex.models.encoder import is_usable
from sigmavortex.models.served.connection import Refusal, UnusableReply
from sigmavortex.models.served.server import Server
from sigmavortex.settings.models import EncoderSpec

PATH = "embeddings"
_BATCH_TOKENS = 8_192
_SHORTEST_CUT = 64


def request_body(spec: EncoderSpec, texts: Sequence[str]) -> dict[str, Any]:
    return {"model": spec.name, "input": list(texts), "encoding_format": "float", **spec.extra_body}


def test_body(spec: EncoderSpec) -> dict[str, Any]:
    return request_body(spec, ["snow"])


def vectors_of(spec: EncoderSpec, count: int, reply: Any) -> np.ndarray:
    """[texts, dimensions]. They are checked here, so that no wrong one reaches the cache."""
    rows = sorted(reply["data"], key=lambda row: row.get("index") or 0)
    lengths = {len(row["embedding"]) for row in rows}
    if len(rows) != count or len(lengths) != 1 or lengths != {spec.dimension or max(lengths)}:
        wanted = f"{count} of length {spec.dimension}" if spec.dimension else count
        raise UnusableReply(f"gave {len(rows)} vectors of length {sorted(lengths)}, and not {wanted}")
    vectors = np.array([row["embedding"] for row in rows], np.float32)
    if not is_usable(vectors).all():
        raise UnusableReply("gave a vector that is zero or not finite")
    return unit_length(vectors) if spec.gives_unit_vectors else vectors


class ServedEncoder:
    def __init__(self, spec: EncoderSpec) -> None:
        self._spec = spec
        self.server = Server(spec, PATH, test_body(spec))

    async def encode_queries(self, texts: Sequence[str]) -> list[Served]:
        return await self._encode([self._input(self._spec.query_prefix, text) for text in texts])

    async def encode_passages(self, texts: Sequence[str]) -> list[Served]:
        return await self._encode([self._input(self._spec.passage_prefix, text) for text in texts])

    def _input(self, prefix: str | None, text: str) -> str:
        limit = self._spec.max_tokens and self._spec.max_tokens * BYTES_PER_TOKEN
        return ((prefix or "") + text.strip()).encode()[:limit].decode(
            errors="ignore"
        ) or "."  # none takes an empty one

    async def _encode(self, texts: list[str]) -> list[Served]:
        """A refused batch is halved, and a text over the model's limit loses its end, as with a local model."""
        tokens = sum(len(text.encode()) for text in texts) // BYTES_PER_TOKEN
        if len(texts) > 1 and tokens > (self._spec.batch_tokens or _BATCH_TOKENS):
            return await self._encode_halves(texts)
        reply = await self.server.send(request_body(self._spec, texts), partial(vectors_of, self._spec, len(texts)))
        if not isinstance(reply, Refusal):
            vectors, seconds = reply
            return [Served(vector.tobytes(), seconds / len(texts)) for vector in vectors]
        if len(texts) > 1:
            return await self._encode_halves(texts)
        if reply.is_overflow and len(texts[0]) > _SHORTEST_CUT:
            return await self._encode([texts[0][: len(texts[0]) * 3 // 4]])
        return [Served(Failure(reply.reason), 0)]

    async def _encode_halves(self, texts: list[str]) -> list[Served]:
        middle = len(texts) // 2
        return await self._encode(texts[:middle]) + await self._encode(texts[middle:])
