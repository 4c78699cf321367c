"""A DeBERTa-v3 classifier that does only the work its logits need.

The function is that of transformers' model, which projects all relative positions again in every layer of every call.
Here that is done once. The last layer computes only the first token, which is all that the classifier reads.
"""

from typing import Any

import torch


def is_deberta_v3(config: Any) -> bool:
    return (
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class Layer(torch.nn.Module):
    def __init__(self, layer: Any, positions: Any) -> None:
        super().__init__()
        self.layer = layer
        attention = layer.attention.self
        self.head_size = attention.attention_head_size
        # The three terms of a score share one divisor, so it goes to their smallest factors.
        self.scale = (3 * self.head_size) ** -0.5
        # Both are [heads, head size, relative positions].
        by_head = (-1, self.head_size)
        self.register_buffer("position_keys", attention.key_proj(positions).T.unflatten(0, by_head))
        self.register_buffer("position_queries", (attention.query_proj(positions) * self.scale).T.unflatten(0, by_head))

    def forward(self, targets: Any, states: Any, rows: Any, columns: Any, padding: Any) -> Any:
        """`targets` are the states that attend. `rows` is [batch, targets, tokens], and `columns` its transpose."""
        attention = self.layer.attention.self
        query = attention.query_proj(targets) * self.scale
        mixed = self.attend(query, attention.key_proj(states), attention.value_proj(states), rows, columns, padding)
        attended = self.layer.attention.output(mixed, targets)
        return self.layer.output(self.layer.intermediate(attended), attended)

    def attend(self, query: Any, key: Any, value: Any, rows: Any, columns: Any, padding: Any) -> Any:
        query, key, value = (
            states.unflatten(-1, (-1, self.head_size)).transpose(1, 2) for states in (query, key, value)
        )
        rows, columns = (places[:, None].expand(-1, query.shape[1], -1, -1) for places in (rows, columns))
        bias = (query @ self.position_keys).gather(3, rows)
        bias += (key @ self.position_queries).gather(3, columns).transpose(2, 3)
        bias.masked_fill_(padding[:, None, None], -torch.inf)
        mixed = torch.nn.functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
        return mixed.transpose(1, 2).flatten(2)


class Deberta(torch.nn.Module):
    @torch.no_grad()
    def __init__(self, model: Any, layer_class: type[Layer] = Layer) -> None:
        super().__init__()
        self.model = model
        encoder = model.deberta.encoder
        positions = encoder.get_rel_embedding()
        self.layers = torch.nn.ModuleList(layer_class(layer, positions) for layer in encoder.layer)
        longest = torch.empty(model.config.max_position_embeddings, 1)
        # The row of `positions` for each pair of a query and a key.
        rows = (encoder.get_rel_pos(longest)[0] + len(positions) // 2).clamp(0, len(positions) - 1)
        self.register_buffer("rows", rows.int())

    def forward(self, input_ids: Any, token_type_ids: Any, attention_mask: Any, prefix_tokens: Any = None) -> Any:
        states = self.model.deberta.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        batch, length = input_ids.shape
        rows = self.rows[:length, :length].long().expand(batch, length, length)
        columns, padding = rows.transpose(1, 2), attention_mask == 0
        for layer in self.layers[:-1]:
            states = layer(states, states, rows, columns, padding)
        first = self.layers[-1](states[:, :1], states, rows[:, :1], columns[:, :, :1], padding)
        return self.model.classifier(self.model.pooler(first))
