"""BERT over texts that are packed end to end, so that no work is spent on padding."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn.attention.varlen import varlen_attn

_FAMILIES = ("bert", "roberta", "xlm-roberta")


def is_plain_bert(backbone: Any) -> bool:
    config = backbone.config
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    is_bert = config.model_type in _FAMILIES or type(backbone).__name__ == "BertModel"  # DPR keeps its own config
    return is_bert and absolute and not getattr(config, "is_decoder", False)


class Packed(NamedTuple):
    """The first four have an entry for each token of all the texts."""

    ids: Any
    type_ids: Any
    positions: Any
    # The number of each token's text.
    owners: Any
    # Where each text starts, and then where the last one ends.
    starts: Any
    lengths: Sequence[int]


def attend(query: Any, key: Any, value: Any, heads: int) -> Any:
    """Attention within whole texts: [texts, tokens, width] in and out."""
    by_head = (states.unflatten(-1, (heads, -1)).transpose(1, 2) for states in (query, key, value))
    return torch.nn.functional.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2)


def _attend_packed(packed: Packed, query: Any, key: Any, value: Any, heads: int) -> Any:
    """The same for [1, all tokens, width]: one kernel on a GPU, and a text at a time on a CPU."""
    if query.is_cuda:
        by_head = (states[0].unflatten(-1, (heads, -1)) for states in (query, key, value))
        longest = max(packed.lengths)
        # With `num_splits` set, torch keeps to flash attention and never takes cuDNN's.
        return varlen_attn(*by_head, packed.starts, packed.starts, longest, longest, num_splits=1).flatten(1)[None]
    by_text = [states.split(packed.lengths, 1) for states in (query, key, value)]
    return torch.cat(list(map(partial(attend, heads=heads), *by_text)), 1)


class FusedLayer(torch.nn.Module):
    """One of BERT's layers, with its three projections as one product and its attention left to the caller."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        three = [getattr(source.attention.self, name) for name in ("query", "key", "value")]
        self.project = torch.nn.Linear(three[0].in_features, 3 * three[0].out_features, dtype=three[0].weight.dtype)
        self.project.load_state_dict(
            {name: torch.cat([getattr(layer, name) for layer in three]) for name in ("weight", "bias")}
        )
        self.heads, self.width = source.attention.self.num_attention_heads, three[0].out_features
        self.mix, self.widen, self.narrow = source.attention.output, source.intermediate, source.output

    def forward(self, hidden: Any, attention: Callable[..., Any]) -> Any:
        hidden = self.mix(attention(*self.project(hidden).split(self.width, -1), self.heads), hidden)
        return self.narrow(self.widen(hidden), hidden)


class PackedBert(torch.nn.Module):
    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.embeddings = backbone.embeddings
        self.layers = torch.nn.ModuleList(FusedLayer(layer) for layer in backbone.encoder.layer)
        # RoBERTa counts positions from after its padding token.
        self.first_position = self.embeddings.padding_idx + 1 if "roberta" in backbone.config.model_type else 0

    def forward(self, packed: Packed) -> Any:
        """[1, all tokens, width]."""
        hidden = self.embeddings(
            input_ids=packed.ids[None],
            token_type_ids=packed.type_ids[None],
            position_ids=packed.positions[None] + self.first_position,
        )
        for layer in self.layers:
            hidden = layer(hidden, partial(_attend_packed, packed))
        return hidden
