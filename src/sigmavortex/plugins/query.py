"""What a user's stage or retriever is given: one question, with the corpus and the models behind the cache."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sigmavortex.errors import InputError
from sigmavortex.index.fields import terms
from sigmavortex.index.ranking import Hits
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import Block
from sigmavortex.stages.paper import tve


class Query:
    """It has no labels. Passages come as data frames with `passage_id`, `title` and `text`, indexed by corpus row."""

    def __init__(self, block: Block, number: int, settings: Settings) -> None:
        self._block, self._number, self._settings = block, number, settings
        self.text: str = block.texts[number]

    def dense(self, text: str | None = None, k: int = 20) -> pd.DataFrame:
        """The system's vector search for the text, or for the question: the top k, best first, with `score`."""
        block, settings = self._block, self._encoding()
        semantic = tve.question_vectors(block, settings)
        if text is not None:
            semantic = np.broadcast_to(self.encode([text]), semantic.shape)
        queries = tve.search_queries(block, settings, semantic)[[self._number]]
        return self._found(block.search(settings, queries, k, [self._number]))

    def bm25(self, text: str | None = None, k: int = 20) -> pd.DataFrame:
        """The same by BM25."""
        counted = Counter(terms(self.text if text is None else text))
        return self._found(self._block.match("terms", [counted], k, self._settings.bm25, [self._number]))

    def passages(self, rows: Sequence[int] | np.ndarray | None = None) -> pd.DataFrame:
        """These corpus rows, or every passage that the question may see."""
        wanted = np.arange(self._block.index.size) if rows is None else np.asarray(rows, np.int64)
        if ((wanted < 0) | (wanted >= self._block.index.size)).any():
            raise InputError(f"The corpus has the rows 0 to {self._block.index.size - 1}, and another was asked for.")
        wanted = self._block.views[self._number].visible(wanted)
        return pd.DataFrame(self._block.passages(wanted), pd.Index(wanted, name="row"), ["passage_id", "title", "text"])

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """The encoder's unit vector for each text, taken as a query."""
        return self._block.encode(self._encoding(), list(texts), [self._number] * len(texts))

    def read(self, prompt: str, max_new_tokens: int = 20) -> str:
        """The reader's reply."""
        if self._settings.reader is None:
            raise InputError("`read` needs a reader, and this system has none.")
        return self._block.ask(self._settings.reader, "read", [(prompt, max_new_tokens)], [self._number])[0][0]

    def _encoding(self) -> Settings:
        if not self._settings.encodes:
            raise InputError("This system has no vectors. Start from one that has, such as `base: naive`.")
        return self._settings

    def _found(self, hits: Hits) -> pd.DataFrame:
        found = hits.rows[0] >= 0
        return self.passages(hits.rows[0, found]).assign(score=hits.scores[0, found].astype(float))
