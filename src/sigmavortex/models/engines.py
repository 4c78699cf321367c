"""The engine that a spec's precision calls for. Engines are slow to import, so each is imported when it is needed."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from tokenizers import Encoding, Tokenizer

from sigmavortex.models import files
from sigmavortex.models.int8.store import converted
from sigmavortex.settings.models import ModelSpec, ParserSpec, ReaderSpec

if TYPE_CHECKING:
    from sigmavortex.models.generation import Continuation, PromptFormat

# These overflow in fp16.
_NEEDS_BF16 = ("t5", "mt5", "umt5", "gemma")


class Network(Protocol):
    """An encoder or a cross-encoder. It may be called from several threads."""

    tokenizer: Tokenizer

    def __call__(self, encodings: Sequence[Encoding], prefix_tokens: int = 0) -> np.ndarray:
        """[inputs, outputs]. Some encoders leave the first `prefix_tokens` out of their pooling."""


class Generator(Protocol):
    """A model that writes text. It may be called from several threads."""

    prompt_format: "PromptFormat"

    def __call__(self, continuations: Sequence["Continuation"]) -> None:
        """Adds tokens to each until it is done."""


def settled(spec: ModelSpec, on_gpu: bool, on_cpu: str = "int8") -> dict[str, Any]:
    """The name, revision and precision of a model of the transformers library."""
    pinned = files.pinned(spec)
    if spec.precision != "auto":
        return pinned
    if not on_gpu:
        return pinned | {"precision": on_cpu}
    overflows = isinstance(spec, ReaderSpec) or str(files.read_json(spec).get("model_type")).startswith(_NEEDS_BF16)
    return pinned | {"precision": "bf16" if overflows else "fp16"}


def prepare(spec: ModelSpec) -> None:
    files.fetch(spec)
    if spec.precision == "int8":
        converted(spec)


def engine_modules(spec: ModelSpec) -> list[str]:
    """The module that runs the model and, for int8, the one that converts it."""
    if isinstance(spec, ParserSpec):
        return []
    family = "generator" if isinstance(spec, ReaderSpec) else "network"
    names = [f"int8.{family}", f"int8.convert_{family}"] if spec.precision == "int8" else [f"torch.{family}"]
    return [f"sigmavortex.models.{name}" for name in names]


def load_engine(spec: ModelSpec, threads: int) -> Any:
    """A `Generator` for a reader, and otherwise a `Network`."""
    return import_module(engine_modules(spec)[0]).load(spec, threads)
