"""Linear layers that export as int8 products, with a scale per token and per output channel.

ONNX Runtime runs these products over twice as fast as block-wise int8, but one large activation rounds the rest of its
token away. Two changes that leave the fp32 function as it was prevent that: channels that are always large pass part of
their range to the weights, and a rotation of both inputs and weights spreads other outliers over many channels.
"""

from collections.abc import Callable
from typing import Any

import torch
from scipy.linalg import hadamard

from sigmavortex.machine import int8_sums_can_overflow

_LIMIT = 127
# Two products of 255 and 64 still fit 16 bits. Larger weights need ONNX Runtime's guard, at two thirds of the speed.
_FAST_LIMIT = 64 if int8_sums_can_overflow() else _LIMIT
_BLOCK = 32
_ROTATION = torch.tensor(hadamard(_BLOCK) / _BLOCK**0.5, dtype=torch.float32)


@torch.no_grad()
def quantize_linears(module: Any, run_samples: Callable[[], object], is_bert: bool) -> None:
    """Replaces every linear layer below `module`, going by the inputs it sees during `run_samples`.

    BERT has outliers before its attention too, and rotating them away cuts MiniLM's error to a fifth. It can then spare
    a bit of each weight. DeBERTa cannot: a probability of entailment would move by 0.07.
    """
    layers = {name: layer for name, layer in module.named_modules() if isinstance(layer, torch.nn.Linear)}
    seen: dict[Any, list[Any]] = {layer: [] for layer in layers.values()}
    hooks = [
        layer.register_forward_pre_hook(lambda layer, inputs: seen[layer].append(inputs[0].flatten(0, -2)))
        for layer in seen
    ]
    run_samples()
    for hook in hooks:
        hook.remove()
    for name, layer in layers.items():
        module.set_submodule(
            name, Int8Linear(layer, torch.cat(seen[layer]), is_bert, _FAST_LIMIT if is_bert else _LIMIT)
        )


def _channel_sizes(rows: Any) -> Any:
    """The root mean square of each column, once every row is scaled to a peak of 1."""
    return (rows / _peaks(rows)).square().mean(0).sqrt().clamp(min=1e-4)


def _peaks(rows: Any) -> Any:
    return rows.abs().amax(-1, keepdim=True).clamp(min=1e-12)


class Int8Linear(torch.nn.Module):
    def __init__(self, layer: Any, sample_inputs: Any, rotate: bool, weight_limit: int) -> None:
        super().__init__()
        sizes = _channel_sizes(sample_inputs)
        smoothing = (_channel_sizes(layer.weight) / sizes.clamp(min=sizes.median())).sqrt()
        # A layer that narrows follows the activation function, whose outliers move from token to token.
        self.rotates = (rotate or layer.in_features > layer.out_features) and layer.in_features % _BLOCK == 0
        weight = self._rotated(layer.weight / smoothing)
        steps = _peaks(weight) / weight_limit
        self.register_buffer("smoothing", smoothing)
        self.register_buffer("levels", (weight / steps).round().to(torch.int8).T.contiguous())
        self.register_buffer("steps", steps.flatten())
        # Rounding the weights shifts the mean output; the bias takes the shift back.
        shift = self._rotated(sample_inputs.mean(0) * smoothing) @ (self.levels * self.steps - weight.T)
        self.register_buffer("bias", layer.bias - shift)

    def forward(self, inputs: Any) -> Any:
        inputs = self._rotated(inputs * self.smoothing)
        peaks = _peaks(inputs)
        return _Int8Product.apply(inputs / peaks, self.levels, self.steps) * peaks + self.bias

    def _rotated(self, rows: Any) -> Any:
        return (rows.reshape(-1, _BLOCK) @ _ROTATION).reshape(rows.shape) if self.rotates else rows


class _Int8Product(torch.autograd.Function):
    """Inputs between -1 and 1, rounded to 8 bits, times int8 weights."""

    @staticmethod
    def forward(context: Any, inputs: Any, levels: Any, steps: Any) -> Any:
        return (inputs * _LIMIT).round() / _LIMIT @ (levels * steps)

    @staticmethod
    def symbolic(graph: Any, inputs: Any, levels: Any, steps: Any) -> Any:
        step = graph.op("Constant", value_t=torch.tensor(1 / _LIMIT))
        zero = graph.op("Constant", value_t=torch.tensor(_LIMIT + 1, dtype=torch.uint8))
        rounded = graph.op("QuantizeLinear", inputs, step, zero)
        product = graph.op("com.microsoft::MatMulIntegerToFloat", rounded, levels, step, steps, zero)
        return product.setType(inputs.type().with_sizes([None, None, levels.type().sizes()[1]]))
