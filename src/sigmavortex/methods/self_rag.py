"""Self-RAG (Asai et al., 2024): decide whether to retrieve, answer from each passage alone, and keep the best answer.

The paper trains a model to write its judgments as tokens, and searches over segments with a beam. Here the job's reader
is asked yes or no about one whole answer.
"""

import math

import pandas as pd

from sigmavortex import Answer, Query
from sigmavortex.methods.verdicts import RELEVANT, chance_of_yes

# Asked whether it needs a reference, a small reader says no to most questions that it then gets wrong.
_DECIDE = (
    "Question: {question}\n\nDoes this question ask for facts about specific people, places, works or events? "
    "Reply yes or no."
)
_SUPPORTED = (
    "{{context}}\n\nDoes the passage support this answer? Reply yes or no.\n"
    "Question: {question}\nAnswer: {answer}\nReply:"
)
_USEFUL = "Is this a useful answer to the question? Reply yes or no.\n\nQuestion: {question}\nAnswer: {answer}\nReply:"


def self_rag(
    query: Query, retrieve_above: float = 0.2, relevance: float = 1.0, support: float = 1.0, utility: float = 0.5
) -> Answer:
    def grade(prompt: str, passage: pd.DataFrame | None = None) -> float:
        return chance_of_yes(query.generate(prompt, passage, max_new_tokens=1, system=False))

    def critiqued(passage: pd.DataFrame) -> tuple[float, Answer]:
        answer = query.answer(passage)
        reply, case = answer.reply, {"question": query.text, "answer": answer.text}
        probability = math.exp((reply.logprob or 0) / (len(reply.tokens) + 1)) if reply else 0
        return (
            probability
            + relevance * grade(RELEVANT.replace("{question}", query.text), passage)
            + support * grade(_SUPPORTED.format(**case), passage)
            + utility * grade(_USEFUL.format(**case))
        ), answer

    if grade(_DECIDE.format(question=query.text)) <= retrieve_above:
        return query.answer()
    passages = query.search()
    critiques = query.map(critiqued, [passages[place : place + 1] for place in range(len(passages))])
    return max(critiques, key=lambda critique: critique[0])[1] if critiques else Answer(None)
