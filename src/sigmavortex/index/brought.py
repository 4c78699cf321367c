"""The passages that a retriever elsewhere brings. For one task, they are further rows of the corpus."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import PASSAGES, Part
from sigmavortex.index.sharded import ShardedIndex, Shards
from sigmavortex.model_io import Hit
from sigmavortex.records import Passage


class IndexWithBrought(ShardedIndex):
    """They have ids, titles and texts, and no other part."""

    def __init__(self, folder: IndexFolder, shards: Shards) -> None:
        super().__init__(folder, shards)
        # From the row `size` on.
        self.brought: list[Passage] = []
        # By row, the hit that first named each passage, whether the corpus has it or not.
        self.hits: dict[int, Hit] = {}
        self._rows: dict[str, int] = {}

    def bring(self, hits: Sequence[Hit]) -> list[int]:
        """The row of each. One whose title and text the corpus has is that passage."""
        passages = [Passage.of(hit.title, hit.text or "") for hit in hits]
        self._rows |= super().locate({passage.id for passage in passages} - self._rows.keys())
        for passage, hit in zip(passages, hits, strict=True):
            if passage.id not in self._rows:
                self._rows[passage.id] = self.size + len(self.brought)
                self.brought.append(passage)
            self.hits.setdefault(self._rows[passage.id], hit)
        return [self._rows[passage.id] for passage in passages]

    def locate(self, ids: Iterable[str]) -> dict[str, int]:
        wanted = set(ids)
        known = {key: self._rows[key] for key in wanted if key in self._rows}
        return super().locate(wanted - known.keys()) | known

    def take(self, part: Part, columns: list[str], rows: np.ndarray) -> tuple[pa.RecordBatch, np.ndarray]:
        if part != PASSAGES or np.max(rows, initial=0) < self.size:
            return super().take(part, columns, rows)
        distinct, places = np.unique(np.maximum(rows, 0), return_inverse=True)
        own, _ = super().take(part, columns, distinct[distinct < self.size])
        brought = [self.brought[row - self.size] for row in distinct[distinct >= self.size].tolist()]
        further = pa.record_batch([[getattr(each, name) for each in brought] for name in columns], schema=own.schema)
        return pa.concat_batches([own, further]), places.reshape(np.shape(rows))
