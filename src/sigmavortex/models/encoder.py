"""The sentence encoder."""

from collections.abc import Sequence

import numpy as np

from sigmavortex.models.engines import network, run_texts
from sigmavortex.settings.models import EncoderSpec


class Encoder:
    """Gives each text's unit vector as float32 bytes."""

    def __init__(self, spec: EncoderSpec, threads: int) -> None:
        self._spec = spec
        self._network = network(spec, threads)
        if spec.max_tokens:
            tokenizer = self._network.tokenizer
            tokenizer.enable_truncation(min(spec.max_tokens, (tokenizer.truncation or {})["max_length"]))

    def encode_queries(self, texts: Sequence[str]) -> list[bytes]:
        return self._encode(self._spec.query_prefix, texts)

    def encode_passages(self, texts: Sequence[str]) -> list[bytes]:
        return self._encode(self._spec.passage_prefix, texts)

    def _encode(self, prefix: str | None, texts: Sequence[str]) -> list[bytes]:
        return unit_bytes(run_texts(self._network, [(prefix or "") + text.strip() for text in texts], self._spec))


def unit_bytes(vectors: np.ndarray) -> list[bytes]:
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return [vector.tobytes() for vector in vectors]
