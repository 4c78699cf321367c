"""What a method's `query.search` does: it runs the system's choosing steps, on many questions' texts at once."""

from functools import partial

import pandas as pd

from sigmavortex.concurrency.batcher import Batcher
from sigmavortex.concurrency.waiting import run_strand, wait
from sigmavortex.errors import QuestionsFailed
from sigmavortex.plugins.frames import window_frames
from sigmavortex.recipes.stepping import Progress, System, choose_context, each_or_failure
from sigmavortex.runtime import ledger
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool

# Searches are batched as they come, and none waits for another's.
_SEARCHES_AT_ONCE = 64
# A text's window and its bill, or why a model failed.
Found = tuple[pd.DataFrame, ledger.Bill] | str


class Searches:
    def __init__(self, recipe: System, block: Block) -> None:
        self._recipe, self._block = recipe, block
        self._batchers: dict[int | None, Batcher[tuple[int, str], Found]] = {}
        # The searches for the questions themselves run on the whole block, so that a sweep shares their steps.
        self._own = Batcher[int, Found](self._search_own, lanes=1)
        self._own_results: list[Found] = []

    def search(self, number: int, text: str, k: int | None) -> pd.DataFrame:
        if text == self._block.texts[number] and k in (None, self._recipe.settings.rfg.top_m):
            [found] = wait(self._own.submit([number]))
        else:
            if k not in self._batchers:
                search = partial(self._search_texts, self._recipe.with_window_size(k))
                self._batchers[k] = Batcher(search, _SEARCHES_AT_ONCE)
            [found] = wait(self._batchers[k].submit([(number, text)]))
        if isinstance(found, str):
            raise QuestionsFailed({0: found})
        ledger.current_bill(1).absorb(found[1], [0])
        return found[0]

    def pool(self, numbers: list[int]) -> Pool:
        if not numbers:
            return Progress.start(self._block, self._recipe).pool
        with ledger.billed(len(self._block)):  # each question was billed when it searched
            pool = choose_context(self._block, self._recipe)
        return pool.emptied(sorted(set(range(len(pool))).difference(numbers)))

    async def _search_own(self, numbers: list[int]) -> list[Found]:
        self._own_results = self._own_results or await run_strand(partial(_search_all, self._recipe, self._block))
        return [self._own_results[number] for number in numbers]

    async def _search_texts(self, recipe: System, searches: list[tuple[int, str]]) -> list[Found]:
        numbers, texts = zip(*searches, strict=True)
        return await run_strand(partial(_search_all, recipe, self._block.subset(numbers, texts)))


def _search_all(recipe: System, block: Block) -> list[Found]:
    def choose(texts: Block) -> list[tuple[pd.DataFrame, ledger.Bill]]:
        with ledger.billed(len(texts)) as bill:
            pool = choose_context(texts, recipe)
            windows = window_frames(texts, pool, recipe.settings.searcher == "search_server")
        return list(zip(windows, bill.total().by_question(), strict=True))

    return each_or_failure(block, choose)
