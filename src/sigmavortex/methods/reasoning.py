"""The prompt of the methods that reason step by step. Its examples are model-written, about invented things."""

import re

from sigmavortex.chat.answers import marked_answer
from sigmavortex.text import sentences

_PROMPT = """Answer the question by reasoning step by step, one fact to a sentence. End with "So the answer is:" and a \
few words.

Question: In which country was the director of the film The Salt Orchard born?
Reasoning: The Salt Orchard was directed by Ines Varga. Ines Varga was born in Hungary. So the answer is: Hungary.

Question: Which opened first, the Tolland Viaduct or the Merrow Tunnel?
Reasoning: The Tolland Viaduct opened in 1871. The Merrow Tunnel opened in 1904. So the answer is: the Tolland Viaduct.

{context}

Question: {question}
Reasoning:"""
# Left to itself, a model that is not a chat model goes on to invent the next question.
STOP = ["\nQuestion:"]
# A chat model may repeat the prompt's last label, or number its steps.
_LABEL = re.compile(r"^\s*(Reasoning[a-z ]*:|\d+\.(?=\s))", re.MULTILINE)


def reasoning_prompt(question: str, so_far: list[str]) -> str:
    """It keeps `{context}` for the passages."""
    return " ".join([_PROMPT.replace("{question}", question), *so_far])


def next_sentence(reply: str, so_far: list[str]) -> str:
    """The reply's first sentence that is new, as a chat model may start again from the top. Empty if there is none."""
    return next((sentence for sentence in sentences(_LABEL.sub("", reply)) if sentence not in so_far), "")


def concludes(text: str) -> bool:
    return marked_answer(text) is not None
