"""DeBERTa's attention for export. There is no padding, and one head at a time keeps its scores in the CPU's cache."""

from typing import Any

import torch

from sigmavortex.models.torch.deberta import Layer


class ExportableLayer(Layer):
    def attend(self, query: Any, key: Any, value: Any, rows: Any, columns: Any, padding: Any) -> Any:
        sizes, heads = [self.head_size] * len(self.position_keys), []
        by_head = zip(*(states.split(sizes, 2) for states in (query, key, value)), strict=True)
        for head, (queries, keys, values) in enumerate(by_head):
            scores = queries @ keys.transpose(1, 2) + (queries @ self.position_keys[head]).gather(2, rows)
            scores = scores + (keys @ self.position_queries[head]).gather(2, columns).transpose(1, 2)
            heads.append(scores.softmax(2) @ values)
        return torch.cat(heads, 2)
