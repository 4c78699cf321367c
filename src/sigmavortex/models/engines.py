"""Choosing the engine that a spec's precision calls for."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from tokenizers import Encoding, Tokenizer

from sigmavortex.models.int8_models import Int8Generator, Int8Network
from sigmavortex.models.sources import fetch
from sigmavortex.settings.models import ModelSpec


class Network(Protocol):
    tokenizer: Tokenizer

    def __call__(self, encodings: Sequence[Encoding]) -> np.ndarray:
        """A row of numbers for each input."""


class Generator(Protocol):
    tokenizer: Tokenizer
    chat_template: str | None

    def __call__(self, prompts: Sequence[Encoding], max_new_tokens: int) -> list[tuple[list[int], float]]:
        """The greedy continuation of each prompt, and its log-probability."""


def network(spec: ModelSpec, threads: int) -> Network:
    if spec.precision == "int8":
        return Int8Network(spec, fetch(spec), threads)
    from sigmavortex.models.torch_models import TorchNetwork

    return TorchNetwork(spec, fetch(spec), threads)


def generator(spec: ModelSpec, threads: int) -> Generator:
    if spec.precision == "int8":
        return Int8Generator(spec, fetch(spec), threads)
    from sigmavortex.models.torch_models import TorchGenerator

    return TorchGenerator(spec, fetch(spec), threads)
