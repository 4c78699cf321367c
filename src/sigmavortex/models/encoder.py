"""The sentence encoder."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sigmavortex.model_io import Failure, unit_length
from sigmavortex.models import encoder_families, engines
from sigmavortex.models.sources import files
from sigmavortex.settings.models import EncoderSpec


def settle(spec: EncoderSpec, on_gpu: bool) -> dict[str, Any]:
    if "/" not in spec.name and not Path(spec.name).is_dir():
        spec = spec.model_copy(update={"name": f"sentence-transformers/{spec.name}"})
    settled = engines.settled(spec, on_gpu)
    spec = spec.model_copy(update=settled)
    settled |= encoder_families.as_its_makers_do(spec, _declared(spec))
    if query_encoder := settled["query_encoder"]:
        tower = _query_tower(spec.model_copy(update={"query_encoder": query_encoder}))
        pinned = files.pinned(tower)
        settled |= {"query_encoder": pinned["name"], "query_revision": pinned["revision"]}
    return settled


def prepare(spec: EncoderSpec) -> None:
    for tower in {spec, _query_tower(spec)}:
        _modules(tower)
        engines.prepare(tower)


def dimension(spec: EncoderSpec) -> int:
    """The length of the encoder's vectors, for estimates. A server that has not been asked is taken to give 1,024."""
    config = {} if spec.served or spec.dimension else files.read_json(spec)
    return int(spec.dimension or config.get("hidden_size") or config.get("dim") or config.get("d_model") or 1024)


def _modules(spec: EncoderSpec) -> list[str]:
    """The types of its sentence-transformers modules. Their files are fetched too.

    Another program may have cached the weights without them, and the model would then be mean-pooled in silence.
    """
    types = []
    for name in ("sentence_bert_config.json", "config_sentence_transformers.json"):
        files.small_file(spec, name)
    for module in files.read_json(spec, "modules.json"):
        types.append(module["type"].rpartition(".")[2])
        if module["path"] and types[-1] != "Normalize":
            files.small_file(spec, f"{module['path']}/config.json")
        if types[-1] == "Dense" and not files.small_file(spec, f"{module['path']}/model.safetensors"):
            files.small_file(spec, f"{module['path']}/pytorch_model.bin")
    return types


def _declared(spec: EncoderSpec) -> dict[str, Any]:
    """What the model's own files say of how to use it."""
    config = files.read_json(spec, "config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    declared = {
        "query_prefix": prompts.get("query"),
        "passage_prefix": prompts.get("document") or prompts.get("passage"),
        "similarity": "dot" if config.get("similarity_fn_name") == "dot" else None,
    }
    if files.architecture(spec).startswith("DPR"):
        declared |= {"similarity": "dot"}
    if "Normalize" in _modules(spec):
        declared |= {"similarity": "cosine"}
    return {name: value for name, value in declared.items() if value}


def _query_tower(spec: EncoderSpec) -> EncoderSpec:
    if not spec.query_encoder:
        return spec
    return spec.model_copy(update={"name": spec.query_encoder, "revision": spec.query_revision})


class Encoder:
    def __init__(self, spec: EncoderSpec, threads: int) -> None:
        self._spec = spec
        # DPR was trained with its separator between a passage's title and its text.
        self._after_title = " [SEP] " if files.architecture(spec) == "DPRContextEncoder" else "\n"

        @cache
        def network(tower: EncoderSpec) -> engines.Network:
            loaded: engines.Network = engines.load_engine(tower, threads)
            if spec.max_tokens:
                limit = (loaded.tokenizer.truncation or {})["max_length"]
                loaded.tokenizer.enable_truncation(min(spec.max_tokens, limit))
            return loaded

        self._for_passages, self._for_queries = network(spec), network(_query_tower(spec))

    def encode_queries(self, texts: Sequence[str]) -> list[bytes | Failure]:
        return packed(self._vectors(self._for_queries, self._spec.query_prefix or "", texts))

    def encode_passages(self, texts: Sequence[str]) -> list[bytes | Failure]:
        return packed(self.passage_vectors(texts))

    def passage_vectors(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, dimensions], in float32."""
        joined = [text.strip().replace("\n", self._after_title, 1) for text in texts]
        return self._vectors(self._for_passages, self._spec.passage_prefix or "", joined)

    def are_too_long(self, texts: Sequence[str]) -> list[bool]:
        """Whether each passage is cut off before it is encoded."""
        prefixed = [(self._spec.passage_prefix or "") + text.strip() for text in texts]
        return [bool(encoding.overflowing) for encoding in self._for_passages.tokenizer.encode_batch_fast(prefixed)]

    def _vectors(self, network: engines.Network, prefix: str, texts: Sequence[str]) -> np.ndarray:
        encodings = network.tokenizer.encode_batch_fast([prefix + text.strip() for text in texts])
        # The prefix's tokens count with those that open a text, but not with one that closes it.
        is_special = network.tokenizer.encode(prefix).special_tokens_mask if prefix else [0]
        vectors = network(encodings, len(is_special) - is_special[-1] if prefix else 0)
        return unit_length(vectors) if self._spec.gives_unit_vectors else vectors


load = Encoder


def is_usable(vectors: np.ndarray) -> np.ndarray:
    """Whether each is finite and not zero."""
    squares = np.einsum("pd,pd->p", vectors, vectors)
    return np.isfinite(squares) & (squares > 0)


UNUSABLE = "its vector is zero or not finite, as happens when fp16 overflows: try precision bf16 or fp32"


def packed(vectors: np.ndarray) -> list[bytes | Failure]:
    usable = is_usable(vectors).tolist()
    return [vector.tobytes() if is_fine else Failure(UNUSABLE) for vector, is_fine in zip(vectors, usable, strict=True)]
