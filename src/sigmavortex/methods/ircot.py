"""IRCoT (Trivedi et al., 2023): write one sentence of reasoning at a time, and search with each.

As in the paper, the passages add up, and a separate reading of them gives the answer. The paper searches by BM25 and
shows up to 15 worked examples with their passages. Here the search is the system's own, and there are two examples.
"""

import pandas as pd

from sigmavortex import Answer, Query
from sigmavortex.methods.reasoning import STOP, concludes, next_sentence, reasoning_prompt


def ircot(query: Query, steps: int = 4, k: int = 3, most_passages: int = 15, max_new_tokens: int = 64) -> Answer:
    """`k` is the size of each search after the first."""
    context = query.search()
    if context.empty:
        return Answer(None)
    reasoning: list[str] = []
    for _ in range(steps):
        reply = query.generate(reasoning_prompt(query.text, reasoning), context, max_new_tokens, STOP, system=False)
        sentence = next_sentence(reply.text, reasoning)
        if not sentence or concludes(sentence):
            break
        reasoning.append(sentence)
        further = query.search(sentence, k)
        context = pd.concat([context, further[~further.index.isin(context.index)]])[:most_passages]
    return query.answer(context)
