"""Choosing the passages that fit a reader's token budget."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

from sigmavortex.records import PASSAGE_SEPARATOR, Failure


def fit_passages(
    head: str, passages: Sequence[str], tail: str, *, count: Callable[[str], int], budget: int
) -> tuple[list[int], int | None] | Failure:
    """Which of the ranked passages fit whole between `head` and `tail`, which are never cut.

    If the best passage is over the budget on its own, it is the only one, and the second value is the number of its
    characters that fit.
    """

    def size(texts: Sequence[str]) -> int:
        return count(head + PASSAGE_SEPARATOR.join(texts) + tail)

    if size(passages) <= budget:
        return list(range(len(passages))), None
    if size([]) >= budget:
        return Failure(f"the question leaves no room for a passage in reader.max_input_tokens ({budget})")
    best = passages[0]
    if size([best]) > budget:
        return [0], bisect_right(range(1, len(best)), budget, key=lambda end: size([best[:end]]))
    kept = [0]
    for index in range(1, len(passages)):
        if size([passages[at] for at in [*kept, index]]) <= budget:
            kept.append(index)
    return kept, None
