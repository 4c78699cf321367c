"""What the models give back, apart from a reader's replies, which are in `chat`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

# The lengths of the two arms that a parse gives.
SYNTACTIC_SIZE, CAUSAL_SIZE = 64, 32


@dataclass(frozen=True)
class Failure:
    """What a model returns for an input that it could not serve. It is never cached."""

    reason: str


class Served(NamedTuple):
    """A model's output for one input."""

    output: Any
    # What the output cost when it was first made.
    seconds: float
    # False where the cache, or another caller's request, gave it.
    is_new: bool = True


class Parse(NamedTuple):
    # The syntactic and then the causal unit vector, as float32 bytes.
    arms: bytes
    entity_keys: list[int]
    causal_verbs_per_token: float


class SearchCall(NamedTuple):
    """A text for a user's retriever, or for one behind a URL."""

    text: str
    depth: int
    # How many of the passages will be read. It is 0 unless the server is one that chooses a context itself.
    context_size: int = 0
    # The hash of the corpus, for a user's retriever.
    corpus: str = ""


class Hit(NamedTuple):
    """A passage that such a retriever found. It names one of the corpus by its id, or else brings its text."""

    passage_id: str | None
    score: float | None
    title: str = ""
    text: str | None = None
    # The server's own id for it, and the title as the server wrote it, perhaps in quotation marks.
    source_id: str = ""
    heading: str = ""
    # Where the server chose a context: its place there from 1, or 0 if it was left out.
    position: int | None = None


def unpack_vectors(packed: Sequence[bytes]) -> np.ndarray:
    """Models return each vector as float32 bytes. Gives [vectors, dimensions]."""
    return np.frombuffer(b"".join(packed), np.float32).reshape(len(packed), -1)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scales along the last axis. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
