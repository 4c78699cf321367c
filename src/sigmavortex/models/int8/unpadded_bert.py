"""BERT's layers for inputs without padding, in a form that exports to few and large ONNX Runtime operators."""

from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

_FAMILIES = ("bert", "roberta", "xlm-roberta")


def with_unpadded_layers(module: Any) -> Any:
    """Swaps the layers of the BERT inside `module`, and gives the new ones. None if it holds no plain BERT."""
    for inner in module.modules():
        config = getattr(inner, "config", None)
        if hasattr(inner, "embeddings") and hasattr(inner, "encoder") and _is_plain(config):
            inner.encoder = _Layers(_Layer(layer, inner.config.num_attention_heads) for layer in inner.encoder.layer)
            return inner.encoder
    return None


def _is_plain(config: Any) -> bool:
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return getattr(config, "model_type", None) in _FAMILIES and absolute and not config.is_decoder


class _Layers(torch.nn.ModuleList):
    def forward(self, hidden: Any, *_: Any, **__: Any) -> Any:
        for layer in self:
            hidden = layer(hidden)
        return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=hidden)


class _Layer(torch.nn.Module):
    def __init__(self, source: Any, heads: int) -> None:
        super().__init__()
        three = [getattr(source.attention.self, name) for name in ("query", "key", "value")]
        self.project = torch.nn.Linear(three[0].in_features, 3 * three[0].out_features)
        self.project.load_state_dict(
            {key: torch.cat([getattr(each, key) for each in three]) for key in ("weight", "bias")}
        )
        self.heads, self.width = heads, three[0].out_features
        self.mix, self.widen, self.narrow = source.attention.output, source.intermediate, source.output

    def forward(self, hidden: Any) -> Any:
        hidden = self.mix(_Attention.apply(*self.project(hidden).split(self.width, -1), self.heads), hidden)
        return self.narrow(self.widen(hidden), hidden)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, query: Any, key: Any, value: Any, heads: int) -> Any:
        split = (each.unflatten(-1, (heads, -1)).transpose(1, 2) for each in (query, key, value))
        return torch.nn.functional.scaled_dot_product_attention(*split).transpose(1, 2).flatten(2)

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, heads: int) -> Any:
        return graph.op("com.microsoft::MultiHeadAttention", query, key, value, num_heads_i=heads).setType(query.type())
