"""A DeBERTa classifier that does only the work its logits need, for export to the int8 engine.

The function is that of transformers' model on inputs without padding. Half of that model's int8 time goes to
attention; here there is no mask, a head's scores stay in the processor's cache, and the last layer computes only the
first token, which is all that the classifier reads.
"""

from typing import Any

import torch


def is_supported(config: Any) -> bool:
    """Whether the model is laid out as DeBERTa-v3 is."""
    return (
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class UnpaddedDeberta(torch.nn.Module):
    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        encoder = model.deberta.encoder
        positions = encoder.get_rel_embedding()
        self.layers = torch.nn.ModuleList(_Layer(layer, positions) for layer in encoder.layer)
        longest = torch.empty(model.config.max_position_embeddings, 1)
        # The row of `positions` for each pair of a query and a key.
        self.rows = (encoder.get_rel_pos(longest)[0] + len(positions) // 2).clamp(0, len(positions) - 1).int()

    def forward(self, input_ids: Any, token_type_ids: Any, attention_mask: Any) -> Any:
        states = self.model.deberta.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        batch, length = input_ids.shape
        rows = self.rows[:length, :length].long().expand(batch, length, length)
        columns = rows.transpose(1, 2)
        for layer in self.layers[:-1]:
            states = layer(states, states, rows, columns)
        first = self.layers[-1](states[:, :1], states, rows[:, :1], columns[:, :, :1])
        return self.model.classifier(self.model.pooler(first))


class _Layer(torch.nn.Module):
    def __init__(self, layer: Any, positions: Any) -> None:
        super().__init__()
        self.layer = layer
        attention = layer.attention.self
        self.head_size = attention.attention_head_size
        # The three terms of a score share one divisor, so it goes to their smallest factors.
        self.scale = (3 * self.head_size) ** -0.5
        self.position_keys = attention.key_proj(positions).T.split(self.head_size)
        self.position_queries = (attention.query_proj(positions) * self.scale).T.split(self.head_size)

    def forward(self, targets: Any, states: Any, rows: Any, columns: Any) -> Any:
        attention = self.layer.attention.self
        projections = (
            attention.query_proj(targets) * self.scale,
            attention.key_proj(states),
            attention.value_proj(states),
        )
        heads = []
        for query, key, value, position_key, position_query in zip(
            *(projection.split([self.head_size] * len(self.position_keys), 2) for projection in projections),
            self.position_keys,
            self.position_queries,
            strict=True,
        ):
            scores = query @ key.transpose(1, 2) + (query @ position_key).gather(2, rows)
            scores = scores + (key @ position_query).gather(2, columns).transpose(1, 2)
            heads.append(scores.softmax(2) @ value)
        attended = self.layer.attention.output(torch.cat(heads, 2), targets)
        return self.layer.output(self.layer.intermediate(attended), attended)
