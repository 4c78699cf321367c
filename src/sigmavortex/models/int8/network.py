"""Encoders and cross-encoders in int8, on ONNX Runtime.

Every input runs alone, with no padding. Rounding to int8 magnifies the last-bit differences between batch sizes, so
only then does it give the same numbers every time.
"""

from collections.abc import Sequence

import numpy as np
import onnxruntime
from tokenizers import Encoding, Tokenizer

from sigmavortex.machine import int8_sums_can_overflow
from sigmavortex.models.int8.store import converted
from sigmavortex.settings.models import ModelSpec


class Int8Network:
    """A call uses one core."""

    def __init__(self, spec: ModelSpec, threads: int) -> None:
        onnxruntime.disable_telemetry_events()
        folder = converted(spec)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        if int8_sums_can_overflow():  # this guards only the layers whose weights are large enough for it
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def __call__(self, encodings: Sequence[Encoding], prefix_tokens: int = 0) -> np.ndarray:
        def run(encoding: Encoding) -> np.ndarray:
            values = {
                "input_ids": [encoding.ids],
                "token_type_ids": [encoding.type_ids],
                "attention_mask": [encoding.attention_mask],
                "prefix_tokens": prefix_tokens,
            }
            return self._session.run(None, {name: np.array(values[name], np.int64) for name in self._inputs})[0]

        return np.concatenate(list(map(run, encodings)))


load = Int8Network
