"""A chat model that searches by calling a tool, until it answers."""

from typing import Any

import pandas as pd

from sigmavortex import Answer, Query
from sigmavortex.methods.voting import majority

_PROMPT = """Question: {question}

Do not answer from memory. First call the search tool, for one fact at a time. Once its results give the answer, state \
just that, in a few words."""
_LAST_TURN = 'You have no searches left. Reply now with "Answer:" and a few words.'


def search_agent(
    query: Query,
    turns: int = 4,
    k: int = 3,
    samples: int = 1,
    temperature: float | None = None,
    max_new_tokens: int = 500,
    prompt: str | None = None,
) -> Answer:
    """After `turns` turns the reader is told to answer. If it calls the tool again, the question is abstained."""

    def search(text: str) -> pd.DataFrame:
        """Finds the passages of the corpus that best match the text."""
        return query.search(text, k)

    def attempt(temperature: float) -> Answer:
        messages: list[Any] = [{"role": "user", "content": (prompt or _PROMPT).replace("{question}", query.text)}]
        for turn in range(turns + 1):
            if turn == turns:
                messages.append({"role": "user", "content": _LAST_TURN})
            reply = query.generate(messages, max_new_tokens=max_new_tokens, tools=[search], temperature=temperature)
            messages.append(reply.message)
            if not reply.tool_calls or turn == turns:
                break
            messages += query.run_tools(reply)
        return Answer(None if reply.tool_calls else reply.text, query.found, reply, {"turns": turn + 1}, messages)

    return majority(query, attempt, samples, temperature)
