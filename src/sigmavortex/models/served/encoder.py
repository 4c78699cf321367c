"""An encoder behind a server's embeddings."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from sigmavortex.chat.messages import BYTES_PER_TOKEN
from sigmavortex.credentials import with_environment
from sigmavortex.errors import ModelStopped
from sigmavortex.model_io import Failure, Served, unit_length
from sigmavortex.models.encoder import is_usable
from sigmavortex.models.served.connection import Refusal, UnusableReply
from sigmavortex.models.served.server import Server
from sigmavortex.settings.models import EncoderSpec

PATH = "embeddings"
_BATCH_TOKENS = 8_192
_SHORTEST_CUT = 64
# One model's vectors for one text differ in their last digits from batch to batch.
_SAME_MODEL_COSINE = 0.999


def request_body(spec: EncoderSpec, texts: Sequence[str]) -> dict[str, Any]:
    return {"model": spec.name, "input": list(texts), "encoding_format": "float", **with_environment(spec.extra_body)}


def test_body(spec: EncoderSpec, filler: str = "") -> dict[str, Any]:
    return request_body(spec, ["Snow is white.", *([filler] if filler else [])])


def is_same_model(one: Sequence[float], other: Sequence[float]) -> bool:
    """From two vectors of the test request."""
    return len(one) == len(other) and np.dot(*unit_length(np.array([one, other]))) >= _SAME_MODEL_COSINE


def vectors_of(spec: EncoderSpec, count: int, reply: Any) -> np.ndarray:
    """[texts, dimensions]. They are checked here, so that no wrong one reaches the cache."""
    rows = sorted(reply["data"], key=lambda row: row.get("index") or 0)
    lengths = {len(row["embedding"]) for row in rows}
    if len(rows) != count or len(lengths) != 1 or lengths != {spec.dimension or max(lengths)}:
        wanted = f"{count} of length {spec.dimension}" if spec.dimension else count
        raise UnusableReply(f"gave {len(rows)} vectors of length {sorted(lengths)}, and not {wanted}", is_final=True)
    vectors = np.array([row["embedding"] for row in rows], np.float32)
    if not is_usable(vectors).all():
        raise UnusableReply("gave a vector that is zero or not finite", is_final=True)
    return unit_length(vectors) if spec.gives_unit_vectors else vectors


class ServedEncoder:
    def __init__(self, spec: EncoderSpec) -> None:
        self._spec = spec
        self.server = Server(spec, PATH, partial(test_body, spec), self._check_test)
        self._cut_texts = 0

    @property
    def notes(self) -> list[str]:
        if not self._cut_texts:
            return []
        return [f"{self._cut_texts:,} texts were too long for the {self._spec.label}, which saw only their start."]

    def _check_test(self, reply: Any) -> None:
        """A server that comes back after an outage may run another model."""
        vector, known = vectors_of(self._spec, len(reply["data"]), reply)[0], self._spec.test_vector
        if known and self._spec.check_model and not is_same_model(vector.tolist(), known):
            raise ModelStopped(f"The {self._spec.label} now gives other vectors, so another model has taken its place.")

    async def encode_queries(self, texts: Sequence[str]) -> list[Served]:
        return await self._encode([self._input(self._spec.query_prefix, text) for text in texts])

    async def encode_passages(self, texts: Sequence[str]) -> list[Served]:
        return await self._encode([self._input(self._spec.passage_prefix, text) for text in texts])

    def _input(self, prefix: str | None, text: str) -> str:
        limit = self._spec.max_tokens and self._spec.max_tokens * BYTES_PER_TOKEN
        return ((prefix or "") + text.strip()).encode()[:limit].decode(
            errors="ignore"
        ) or "."  # none takes an empty one

    async def _encode(self, texts: list[str], is_cut: bool = False) -> list[Served]:
        """A refused batch is halved, and a text over the model's limit loses its end, as with a local model."""
        tokens = sum(len(text.encode()) for text in texts) // BYTES_PER_TOKEN
        if len(texts) > 1 and tokens > (self._spec.batch_tokens or _BATCH_TOKENS):
            return await self._encode_halves(texts)
        reply = await self.server.send(request_body(self._spec, texts), partial(vectors_of, self._spec, len(texts)))
        if not isinstance(reply, Refusal):
            vectors, seconds = reply
            self._cut_texts += is_cut
            return [Served(vector.tobytes(), seconds / len(texts)) for vector in vectors]
        if len(texts) > 1:
            return await self._encode_halves(texts)
        if reply.is_overflow and len(texts[0]) > _SHORTEST_CUT:
            return await self._encode([texts[0][: len(texts[0]) * 3 // 4]], is_cut=True)
        return [Served(Failure(reply.reason), 0)]

    async def _encode_halves(self, texts: list[str]) -> list[Served]:
        middle = len(texts) // 2
        return await self._encode(texts[:middle]) + await self._encode(texts[middle:])
