"""Iter-RetGen (Shao et al., 2023): answer in full, search again with that answer and the question, and answer again.

As in the paper, each round reads only its own passages, and the last round's reply holds the answer. The paper shows
three worked examples and can also tune the retriever. Here there are two examples, and the search is the system's own.
"""

from sigmavortex import Answer, Query
from sigmavortex.methods.reasoning import STOP, reasoning_prompt


def iter_retgen(query: Query, rounds: int = 3, max_new_tokens: int = 128) -> Answer:
    answer = Answer(None)
    for _ in range(rounds):
        context = query.search(f"{answer.text} {query.text}" if answer.text else None)
        if context.empty:
            break
        reply = query.generate(reasoning_prompt(query.text, []), context, max_new_tokens, STOP, system=False)
        answer = Answer(reply.text, context, reply)
    return answer
