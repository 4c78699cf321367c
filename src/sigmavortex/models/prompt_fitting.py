"""Choosing the passages that fit a reader's token budget."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

from sigmavortex.chat.messages import SLOT, FitRequest, Fitted, Messages, filled, from_user
from sigmavortex.model_io import Failure


def fit_passages(request: FitRequest, count_tokens: Callable[[Messages], int]) -> Fitted | Failure:
    """Which of the ranked passages fit whole. The rest of the prompt is never cut.

    If the best passage is over the budget on its own, it is the only one, and it is cut.
    """
    passages, budget = request.passages, request.budget

    def size(texts: Sequence[str]) -> int:
        return count_tokens(filled(request.messages or [from_user(SLOT)], request.separator.join(texts)))

    if budget is None or size(passages) <= budget:
        return Fitted(list(range(len(passages))))
    if size([]) >= budget:
        return Failure(f"the question leaves no room for a passage in reader.max_input_tokens ({budget})")
    best = passages[0]
    if size([best]) > budget:
        return Fitted([0], bisect_right(range(1, len(best)), budget, key=lambda end: size([best[:end]])))
    kept = [0]
    for place in range(1, len(passages)):
        if size([passages[number] for number in [*kept, place]]) <= budget:
            kept.append(place)
    return Fitted(kept)
