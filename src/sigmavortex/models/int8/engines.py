"""The int8 engines for a CPU: ONNX Runtime for encoders and cross-encoders, CTranslate2 for readers.

Every input runs alone, with no padding. Rounding to int8 magnifies the last-bit differences between batch sizes, so
only then does it give the same numbers every time.
"""

import ctypes
import json
import platform
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__
from tokenizers import Encoding, Tokenizer

from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.models.local_store import made_once
from sigmavortex.settings.models import ModelSpec
from sigmavortex.terminal import plain


def converted(spec: ModelSpec, source: Path) -> Path:
    def convert(target: Path) -> None:
        print(f"Converting the {plain(spec.label)} to int8, once for this machine...", file=sys.stderr, flush=True)
        command = [sys.executable, "-P", "-m", "sigmavortex.models.int8.convert", spec.kind, str(source), str(target)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            reason = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
            raise InputError(f"Cannot convert {spec.name!r} to int8 ({reason}). Set {spec.kind}.precision to fp32.")

    return made_once(f"{spec.kind}-{fingerprint(spec.name, spec.revision, spec.behaviour)[:16]}", convert)


class Int8Network:
    def __init__(self, spec: ModelSpec, source: Path, threads: int) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        folder = converted(spec, source)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # whole inputs side by side beat threads inside one
        if not __cpu_features__.get("AVX512VNNI"):
            # Without it int8 sums could saturate. With it they cannot, and this guard would halve the speed.
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._threads = ThreadPoolExecutor(threads)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def __call__(self, encodings: Sequence[Encoding]) -> np.ndarray:
        def run(encoding: Encoding) -> np.ndarray:
            values = {
                "input_ids": encoding.ids,
                "token_type_ids": encoding.type_ids,
                "attention_mask": encoding.attention_mask,
            }
            return self._session.run(None, {name: np.array([values[name]], np.int64) for name in self._inputs})[0]

        return np.concatenate(list(self._threads.map(run, encodings)))


def _keep_freed_memory() -> None:
    """glibc unmaps each layer's attention scores, and faulting them in again takes a fifth of the reader's time."""
    if platform.libc_ver()[0] == "glibc":
        top_pad, mmap_max = -2, -4  # from malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(top_pad, 256 << 20)
        mallopt(mmap_max, 0)


class Int8Generator:
    def __init__(self, spec: ModelSpec, source: Path, threads: int) -> None:
        import ctranslate2

        _keep_freed_memory()
        folder = converted(spec, source)
        layout = json.loads((folder / "layout.json").read_bytes())
        self._seq2seq = layout["seq2seq"]
        engine = ctranslate2.Translator if self._seq2seq else ctranslate2.Generator
        self._engine = engine(str(folder), compute_type="int8", inter_threads=threads, intra_threads=1)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.chat_template: str | None = layout["chat_template"]

    def __call__(self, prompts: Sequence[Encoding], max_new_tokens: int) -> list[tuple[list[int], float]]:
        tokens = [[self.tokenizer.id_to_token(token) for token in prompt.ids] for prompt in prompts]
        greedy = {"max_batch_size": 1, "beam_size": 1, "length_penalty": 0, "return_scores": True}
        if self._seq2seq:
            results = self._engine.translate_batch(
                tokens, max_input_length=0, max_decoding_length=max_new_tokens, min_decoding_length=0, **greedy
            )
            outputs = [result.hypotheses[0] for result in results]
        else:
            results = self._engine.generate_batch(
                tokens, max_length=max_new_tokens, include_prompt_in_result=False, **greedy
            )
            outputs = [result.sequences[0] for result in results]
        ids = [[self.tokenizer.token_to_id(token) for token in output] for output in outputs]
        return [
            ([token for token in output if token is not None], result.scores[0])
            for output, result in zip(ids, results, strict=True)
        ]
