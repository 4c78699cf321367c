"""Encoders and cross-encoders on torch."""

import threading
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from tokenizers import Encoding

from sigmavortex.models.torch.batching import Batches, Layout
from sigmavortex.models.torch.bert import Packed, PackedBert, is_plain_bert
from sigmavortex.models.torch.deberta import Deberta, is_deberta_v3
from sigmavortex.models.torch.loading import DTYPES, device_for, placed, to_device
from sigmavortex.models.torch.text_modules import Classifier, load_text_module
from sigmavortex.settings.models import ModelSpec

# A GPU's attention kernels want widths that are multiples of this.
_ALIGNMENT = 8


class TorchNetwork:
    def __init__(self, spec: ModelSpec, threads: int, layout: Layout | None = None) -> None:
        """The layout is the best for the model and the device, unless one is given."""
        self._device = device_for(spec)
        self._module = module = load_text_module(spec, DTYPES[spec.precision])
        self.tokenizer = module.tokenizer
        is_fast = spec.engine == "fast"
        can_pack = is_fast and module.can_pack and is_plain_bert(module.backbone) and self._has_packed_attention(spec)
        self._layout: Layout = layout or ("packed" if can_pack else "padded" if spec.gpus else "equal")
        if self._layout == "packed":
            self._forward = PackedBert(module.backbone)
        elif is_fast and isinstance(module, Classifier) and is_deberta_v3(module.model.config):
            self._forward = Deberta(module.model)
        else:
            self._forward = module
        placed(torch.nn.ModuleList([module, self._forward]), spec, threads)
        self._batches, self._turn = Batches(spec, self._layout), threading.Lock()

    def _has_packed_attention(self, spec: ModelSpec) -> bool:
        """On a GPU that is flash attention. It needs half precision, Ampere or later, and aligned heads."""
        if not self._device.startswith("cuda"):
            return self._device == "cpu"
        config = self._module.backbone.config
        has_fitting_heads = config.hidden_size % (_ALIGNMENT * config.num_attention_heads) == 0
        return (
            has_fitting_heads and spec.precision != "fp32" and torch.cuda.get_device_capability(self._device) >= (8, 0)
        )

    def __call__(self, encodings: Sequence[Encoding], prefix_tokens: int = 0) -> np.ndarray:
        def run(batch: list[int]) -> Any:
            chosen = [encodings[place] for place in batch]
            return (
                self._run_packed(chosen) if self._layout == "packed" else self._run_padded(chosen, prefix_tokens)
            ).float()

        # The outputs stay on the device until the end, so that a GPU works while the next batch is laid out.
        batches, outputs = zip(*self._batches.run(run, list(map(len, encodings))), strict=True)
        return torch.cat(outputs).cpu().numpy()[np.argsort(np.concatenate(batches))]

    def _tokens(self, encodings: Sequence[Encoding]) -> tuple[np.ndarray, np.ndarray]:
        """The ids and the type ids of all the texts, end to end."""
        ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int64)
        if not (self._module.has_types and isinstance(self._module, Classifier)):  # one text has one type
            return ids, np.zeros_like(ids)
        return ids, np.fromiter(chain.from_iterable(encoding.type_ids for encoding in encodings), np.int64)

    def _run_packed(self, encodings: Sequence[Encoding]) -> Any:
        lengths = list(map(len, encodings))
        starts, owners = np.cumsum([0, *lengths], dtype=np.int32), np.repeat(np.arange(len(lengths)), lengths)
        by_token = np.stack([*self._tokens(encodings), np.arange(len(owners)) - starts[owners], owners])
        ids, type_ids, positions, owners = to_device(by_token, self._device)
        packed = Packed(ids, type_ids, positions, owners, to_device(starts, self._device), lengths)
        with self._turn:
            return self._module.from_packed(self._forward(packed), packed.starts, packed.owners)

    def _run_padded(self, encodings: Sequence[Encoding], prefix_tokens: int) -> Any:
        lengths = np.array(list(map(len, encodings)))
        width = lengths.max()
        if self._layout == "padded":
            width = min(width + -width % _ALIGNMENT, (self.tokenizer.truncation or {})["max_length"])
        is_token = np.arange(width) < lengths[:, None]
        inputs = np.stack([np.full(is_token.shape, self._module.pad_token), np.zeros(is_token.shape, int), is_token])
        inputs[0, is_token], inputs[1, is_token] = self._tokens(encodings)
        on_device = to_device(inputs, self._device)
        with self._turn:
            return self._forward(*on_device, prefix_tokens)


load = TorchNetwork
