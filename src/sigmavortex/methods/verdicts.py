"""The reader as a yes-or-no judge."""

import math

from sigmavortex.chat.replies import Reply
from sigmavortex.text import words

RELEVANT = "{context}\n\nDoes this passage help to answer the question? Reply yes or no.\nQuestion: {question}\nReply:"


def chance_of_yes(reply: Reply) -> float:
    """The probability of the reply's first word if that is yes, the rest if it is no, and ½ for anything else."""
    scored = (logprob for token, logprob in zip(reply.tokens, reply.logprobs, strict=False) if words(token))
    probability = math.exp(next(scored, reply.logprob or 0))
    return {"yes": probability, "no": 1 - probability}.get("".join(words(reply.text)[:1]), 0.5)
