"""T5's function in few and large operations, for long prompts and short answers.

The decoder attends to the encoder's states themselves. Projecting them to keys and values in each layer would take a
sixth of the work and most of the memory, so its query is projected the other way instead.
"""

from typing import Any

import torch
from torch.nn import functional

from sigmavortex.models.torch.decoding import Decoding


def is_t5(model: Any) -> bool:
    """In fp16 T5 needs transformers' guards against overflow."""
    return model.config.model_type == "t5" and model.dtype != torch.float16


def generate(model: Any, ids: Any, is_token: Any, most_tokens: int, decoding: Decoding) -> None:
    """`ids` and `is_token` are [prompts, tokens], with the padding at the end."""
    padding = torch.zeros(ids.shape, dtype=model.dtype, device=ids.device).masked_fill_(~is_token, -torch.inf)
    memory, decoder = _encode(model.encoder, ids, padding), model.decoder
    bias = decoder.block[0].layer[0].SelfAttention.compute_bias(most_tokens, most_tokens)
    histories: list[list[Any]] = [[] for _ in decoder.block]
    tokens = ids.new_full((len(ids),), model.config.decoder_start_token_id)
    for step in range(most_tokens):
        hidden = decoder.embed_tokens(tokens[:, None])
        for block, history in zip(decoder.block, histories, strict=True):
            hidden = hidden + _attend_to_history(
                block.layer[0], hidden, history, bias[:, :, step : step + 1, : step + 1]
            )
            hidden = hidden + _attend_to_memory(block.layer[1], hidden, memory, padding)
            hidden = hidden + _feed_forward(block.layer[2], hidden)
        hidden = _norm(decoder.final_layer_norm, hidden[:, 0])
        if model.config.scale_decoder_outputs:
            hidden = hidden * model.model_dim**-0.5
        tokens = decoding.choose(model.lm_head(hidden))
        if decoding.is_done:
            return


def _encode(encoder: Any, ids: Any, padding: Any) -> Any:
    hidden, length = encoder.embed_tokens(ids), ids.shape[1]
    bias = encoder.block[0].layer[0].SelfAttention.compute_bias(length, length).contiguous() + padding[:, None, None]
    for block in encoder.block:
        attention = block.layer[0].SelfAttention
        query, key, value = _by_head(block.layer[0], hidden)
        mixed = functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
        hidden = hidden + attention.o(mixed.transpose(1, 2).flatten(2))
        hidden = hidden + _feed_forward(block.layer[1], hidden)
    return _norm(encoder.final_layer_norm, hidden)


def _norm(norm: Any, hidden: Any) -> Any:
    return functional.rms_norm(hidden, hidden.shape[-1:], norm.weight, norm.variance_epsilon)


def _by_head(layer: Any, hidden: Any) -> list[Any]:
    """The queries, keys and values of a self-attention layer: [prompts, heads, tokens, head size]."""
    attention, normed = layer.SelfAttention, _norm(layer.layer_norm, hidden)
    projections = (attention.q, attention.k, attention.v)
    return [project(normed).unflatten(-1, (attention.n_heads, -1)).transpose(1, 2) for project in projections]


def _attend_to_history(layer: Any, hidden: Any, history: list[Any], bias: Any) -> Any:
    """`history` holds the keys and values so far, and gains this step's."""
    query, *newest = _by_head(layer, hidden)
    history[:] = [torch.cat(pair, 2) for pair in zip(history, newest, strict=True)] if history else newest
    keys, values = history
    mixed = (query @ keys.transpose(2, 3) + bias).softmax(-1) @ values
    return layer.SelfAttention.o(mixed.transpose(1, 2).flatten(2))


def _attend_to_memory(layer: Any, hidden: Any, memory: Any, padding: Any) -> Any:
    attention = layer.EncDecAttention
    by_head = (attention.n_heads, -1)
    query = attention.q(_norm(layer.layer_norm, hidden[:, 0])).unflatten(-1, by_head)
    query = torch.einsum("phs,hsw->phw", query, attention.k.weight.unflatten(0, by_head))
    mixed = (query @ memory.transpose(1, 2) + padding[:, None]).softmax(-1) @ memory
    return attention.o(torch.einsum("phw,hsw->phs", mixed, attention.v.weight.unflatten(0, by_head)).flatten(1))[
        :, None
    ]


def _feed_forward(layer: Any, hidden: Any) -> Any:
    dense, normed = layer.DenseReluDense, _norm(layer.layer_norm, hidden)
    if not hasattr(dense, "wi_0"):
        return dense.wo(dense.act(dense.wi(normed)))
    gate = dense.wi_0(normed)
    is_gelu = type(dense.act).__name__ == "NewGELUActivation"  # which transformers spells out in eight operations
    return dense.wo((functional.gelu(gate, approximate="tanh") if is_gelu else dense.act(gate)) * dense.wi_1(normed))
