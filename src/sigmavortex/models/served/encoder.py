"""An encoder behind a server's embeddings."""

from collections.abc import Sequence

import numpy as np
from openai import OpenAI

from sigmavortex.models.batching import length_batches
from sigmavortex.models.encoder import unit_bytes
from sigmavortex.models.served.server import BYTES_PER_TOKEN, Refusal, Request, Server
from sigmavortex.records import Failure
from sigmavortex.settings.models import EncoderSpec

_MOST_TEXTS = 32
_SHORTEST_CUT = 64


def embeddings(spec: EncoderSpec, texts: list[str]) -> Request[list[bytes]]:
    def request(client: OpenAI) -> list[bytes]:
        reply = client.embeddings.create(model=spec.name, input=texts, encoding_format="float")
        rows = sorted(reply.data, key=lambda row: row.index or 0)
        vectors = np.array([row.embedding for row in rows], np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise ValueError("not a vector for each text")
        return unit_bytes(vectors)

    return request


def probe(spec: EncoderSpec) -> Request[list[bytes]]:
    return embeddings(spec, ["snow"])


class ServedEncoder:
    """As `Encoder`, with a Failure for a text that the server did not encode."""

    def __init__(self, spec: EncoderSpec, threads: int) -> None:
        self._spec = spec
        self._server = Server(spec, probe(spec))

    def encode_queries(self, texts: Sequence[str]) -> list[bytes | Failure]:
        return self._encode(self._spec.query_prefix, texts)

    def encode_passages(self, texts: Sequence[str]) -> list[bytes | Failure]:
        return self._encode(self._spec.passage_prefix, texts)

    def _encode(self, prefix: str | None, texts: Sequence[str]) -> list[bytes | Failure]:
        limit = self._spec.max_tokens and self._spec.max_tokens * BYTES_PER_TOKEN
        # Servers refuse an empty text.
        inputs = [((prefix or "") + text.strip()).encode()[:limit].decode(errors="ignore") or "." for text in texts]
        budget = self._spec.batch_tokens or 8_192
        lengths = [max(len(text.encode()) // BYTES_PER_TOKEN, budget // _MOST_TEXTS, 1) for text in inputs]
        batches = length_batches(lengths, budget, pad=True)
        replies = self._server.map(lambda batch: self._vectors([inputs[index] for index in batch]), batches)
        outputs = {
            index: output
            for batch, reply in zip(batches, replies, strict=True)
            for index, output in zip(batch, reply, strict=True)
        }
        return [outputs[index] for index in range(len(texts))]

    def _vectors(self, texts: list[str]) -> list[bytes | Failure]:
        """A refused batch is halved, and a text over the model's limit loses its end, as with a local model."""
        reply = self._server.send(embeddings(self._spec, texts))
        if not isinstance(reply, Refusal):
            return [*reply]
        if reply.blames_request and len(texts) > 1:
            return self._vectors(texts[: len(texts) // 2]) + self._vectors(texts[len(texts) // 2 :])
        if reply.overflow and len(texts[0]) > _SHORTEST_CUT:
            return self._vectors([texts[0][: len(texts[0]) * 3 // 4]])
        return [reply.failure] * len(texts)
