"""BERT's layers for one input at a time, in a form that exports to few and large ONNX Runtime operators."""

from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

from sigmavortex.models.torch.bert import FusedLayer, attend, is_plain_bert


def with_exportable_layers(backbone: Any) -> Any:
    """Swaps the model's layers, and gives the new ones. None if it is not a plain BERT."""
    if not is_plain_bert(backbone):
        return None
    backbone.encoder = _Layers(FusedLayer(layer) for layer in backbone.encoder.layer)
    return backbone.encoder


class _Layers(torch.nn.ModuleList):
    def forward(self, hidden: Any, *_: Any, **__: Any) -> Any:
        for layer in self:
            hidden = layer(hidden, _Attention.apply)
        return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=hidden)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, query: Any, key: Any, value: Any, heads: int) -> Any:
        return attend(query, key, value, heads)

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, heads: int) -> Any:
        return graph.op("com.microsoft::MultiHeadAttention", query, key, value, num_heads_i=heads).setType(query.type())
