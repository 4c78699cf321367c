"""Choosing the engine that a spec's precision calls for."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
from tokenizers import Encoding, Tokenizer

from sigmavortex.models.int8.engines import Int8Generator, Int8Network
from sigmavortex.models.sources import fetch
from sigmavortex.settings.models import ModelSpec

GPU_CHUNK = 512


class Network(Protocol):
    tokenizer: Tokenizer

    def __call__(self, encodings: Sequence[Encoding]) -> np.ndarray:
        """A row of numbers for each input."""


class Generator(Protocol):
    tokenizer: Tokenizer
    chat_template: str | None

    def __call__(self, prompts: Sequence[Encoding], max_new_tokens: int) -> list[tuple[list[int], float]]:
        """The greedy continuation of each prompt, and its log-probability."""


def run_texts(model: Network, texts: Sequence[str] | Sequence[tuple[str, str]], spec: ModelSpec) -> np.ndarray:
    """A row for each text or pair. A GPU works on one chunk, of like lengths, while the next is tokenised."""
    order = np.argsort([len("".join(text) if isinstance(text, tuple) else text) for text in texts], kind="stable")
    size = GPU_CHUNK if spec.gpus else len(texts)
    chunks = [[texts[index] for index in order[start : start + size]] for start in range(0, len(texts), size)]
    with ThreadPoolExecutor(1) as thread:
        rows = [model(encodings) for encodings in thread.map(model.tokenizer.encode_batch_fast, chunks)]
    return np.concatenate(rows)[np.argsort(order)]


def network(spec: ModelSpec, threads: int) -> Network:
    if spec.precision == "int8":
        return Int8Network(spec, fetch(spec), threads)
    from sigmavortex.models.torch.networks import TorchNetwork

    return TorchNetwork(spec, fetch(spec), threads)


def generator(spec: ModelSpec, threads: int) -> Generator:
    if spec.precision == "int8":
        return Int8Generator(spec, fetch(spec), threads)
    from sigmavortex.models.torch.networks import TorchGenerator

    return TorchGenerator(spec, fetch(spec), threads)
