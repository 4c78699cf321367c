"""FLARE (Jiang et al., 2023): draft the next sentence without passages, and search only where the draft is unsure.

This is the paper's direct form with masked queries: unsure words are left out of the draft to make the query, and the
sentence is written again from what that finds. The paper shows eight worked examples, and here there are two. If the
reasoning ends without an answer, the reader is asked for one from all that was found.
"""

import math
import re

import pandas as pd

from sigmavortex import Answer, InputError, Query
from sigmavortex.chat.replies import Reply
from sigmavortex.methods.reasoning import STOP, concludes, next_sentence, reasoning_prompt


def flare(
    query: Query, threshold: float = 0.8, mask_under: float = 0.4, most_sentences: int = 4, max_new_tokens: int = 64
) -> Answer:
    """A draft is unsure if any token's probability is under `threshold`."""
    reasoning: list[str] = []

    def write(context: pd.DataFrame) -> tuple[Reply, str]:
        reply = query.generate(reasoning_prompt(query.text, reasoning), context, max_new_tokens, STOP, system=False)
        return reply, next_sentence(reply.text, reasoning)

    seen = query.search()
    if seen.empty:
        return Answer(None)
    reply, sentence = write(seen)
    while sentence and not concludes(sentence) and len(reasoning) + 1 < most_sentences:
        reasoning.append(sentence)
        reply, sentence = write(seen[:0])
        words = _words_of(sentence, reply)
        if any(probability < threshold for _, probability in words):
            masked = " ".join(word for word, probability in words if probability >= mask_under)
            context = query.search(masked or query.text)
            seen = pd.concat([context, seen[~seen.index.isin(context.index)]])
            reply, sentence = write(context)
    return Answer(" ".join([*reasoning, sentence]), seen, reply) if concludes(sentence) else query.answer(seen)


def _words_of(sentence: str, reply: Reply) -> list[tuple[str, float]]:
    """The words of one of the reply's sentences, each with the probability of its least likely token."""
    if sentence and not any(reply.tokens):
        raise InputError("FLARE needs the probability of each token, and this reader gives none.")
    scored = zip(reply.tokens, reply.logprobs, strict=False)
    by_character = [math.exp(logprob) for token, logprob in scored for _ in token]
    by_character = by_character[max("".join(reply.tokens).find(sentence), 0) :]
    return [(word[0], min(by_character[slice(*word.span())], default=1)) for word in re.finditer(r"\S+", sentence)]
