"""FlashRAG on a CPU, for the benchmarks that run it beside sigmavortex.

Install it with `pip install --no-deps --pre flashrag-dev` and `pip install openai tiktoken langid termcolor`.
"""

import os
from pathlib import Path
from typing import Any


class OneTokenACharacter:
    """FlashRAG downloads tiktoken's tables only to cut long prompts, and these benchmarks have none."""

    def encode(self, text: str) -> list[str]:
        return list(text)

    def decode(self, tokens: list[str]) -> str:
        return "".join(tokens)


class FlashRag:
    """`folder` holds corpus.jsonl and questions/test.jsonl, and gets the index."""

    def __init__(self, folder: Path, method: str, encoder_folder: str, batch: int) -> None:
        import tiktoken
        import torch

        torch.nn.Module.cuda = lambda module, *_: module  # it has no switch for a CPU
        tiktoken.encoding_for_model = lambda _: OneTokenACharacter()
        import flashrag.pipeline
        import flashrag.retriever.index_builder  # noqa: F401

        torch.set_num_threads(len(os.sched_getaffinity(0)))  # it sets one thread on import
        self._folder, self._method, self._encoder, self._batch = folder, method, encoder_folder, batch
        # For E5 it knows the prefixes itself.
        self._instruction = None if method == "e5" else ""
        self.index_file = folder / f"{method}_Flat.index"

    def build_index(self, max_length: int) -> None:
        from flashrag.retriever.index_builder import Index_Builder

        places = self._encoder, str(self._folder / "corpus.jsonl"), str(self._folder)
        options = {"pooling_method": "mean", "instruction": self._instruction, "save_embedding": True}
        Index_Builder(self._method, *places, max_length, self._batch, False, **options).build_index()

    def config(self, **reader: Any) -> Any:
        from flashrag.config import Config

        settings = {
            "data_dir": str(self._folder),
            "save_dir": str(self._folder),
            "dataset_name": "questions",
            "gpu_id": None,
            "retrieval_method": self._method,
            "retrieval_model_path": self._encoder,
            "retrieval_pooling_method": "mean",
            "retrieval_use_fp16": False,
            "retrieval_batch_size": self._batch,
            "instruction": self._instruction,
            "index_path": str(self.index_file),
            "corpus_path": str(self._folder / "corpus.jsonl"),
            "metrics": ["em", "f1"],
        }
        return Config(config_dict=settings | reader)

    def served_config(self, url: str, batch: int) -> Any:
        return self.config(
            framework="openai",
            generator_model="stub",
            generator_batch_size=batch,
            generator_max_input_len=10**6,
            openai_setting={"api_key": "unused", "base_url": url},
        )

    def questions(self, config: Any) -> Any:
        from flashrag.utils import get_dataset

        return get_dataset(config)["test"]


def ids_in(done: Any) -> list[list[str]]:
    """Each question's passages, from the data set that a pipeline returns."""
    return [[passage["id"] for passage in passages] for passages in done.retrieval_result]
