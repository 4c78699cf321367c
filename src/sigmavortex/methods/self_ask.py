"""Self-Ask (Press et al., 2023): the reader asks itself follow-up questions, and a search answers each.

The paper takes each intermediate answer from a web search engine's answer box, and shows four worked examples. Here the
reader takes it from the system's own search, and there are two examples, which are model-written about invented things.
"""

import re

import pandas as pd

from sigmavortex import Answer, Query
from sigmavortex.chat.answers import marked_answer

_PROMPT = """Break the last question into simple follow-up questions. Write only the next line: a follow-up \
question, or the final answer once the intermediate answers give it.

Question: In which country was the director of the film The Salt Orchard born?
Follow up: Who directed the film The Salt Orchard?
Intermediate answer: Ines Varga
Follow up: In which country was Ines Varga born?
Intermediate answer: Hungary
So the final answer is: Hungary

Question: Which opened first, the Tolland Viaduct or the Merrow Tunnel?
Follow up: When did the Tolland Viaduct open?
Intermediate answer: 1871
Follow up: When did the Merrow Tunnel open?
Intermediate answer: 1904
So the final answer is: the Tolland Viaduct

Question: """
_LOOK_UP = "Answer the question from the passages, in a few words.\n\n{context}\n\nQuestion: "
_STOP = ["\nIntermediate answer", "\nQuestion:"]
# A line that asks something, with or without its label. The paper's "Are follow up questions needed here?" does not.
_FOLLOW_UP = re.compile(r"^(?:\W*follow\W?up\W*(?:question\W*)?:[*_ ]*|(?!.*follow\W?up))(.+?)\?", re.I | re.M)


def self_ask(query: Query, follow_ups: int = 4, k: int = 3, max_new_tokens: int = 48) -> Answer:
    """`k` is the size of each follow-up's search."""
    transcript, asked, facts, seen = _PROMPT + query.text, [], [], query.passages([])
    for turn in range(follow_ups):
        # The first line is always a follow-up, so that no answer comes from memory alone.
        reply = query.generate(
            transcript + ("\n" if turn else "\nFollow up:"), None, max_new_tokens, _STOP, system=False
        )
        asks = _FOLLOW_UP.search(reply.text)
        if turn and "final answer" in (before := reply.text[: asks and asks.start()]).lower() and marked_answer(before):
            return Answer(before.strip(), seen, reply)
        follow_up = f"{asks[1].strip()}?" if asks else query.text
        if turn and (not asks or follow_up in asked):
            break
        asked.append(follow_up)
        if (context := query.search(follow_up, k)).empty:
            break
        seen = pd.concat([seen, context[~context.index.isin(seen.index)]])
        fact = query.generate(f"{_LOOK_UP}{follow_up}\nAnswer:", context, system=False).text.partition("\n")[0]
        transcript += f"\nFollow up: {follow_up}\nIntermediate answer: {fact}"
        facts.append(f"{follow_up} {fact}")
    if seen.empty:
        return Answer(None)
    reply = query.generate(f"{transcript}\nSo the final answer is:", stop=_STOP, system=False)
    if reply.text.endswith("?") or reply.text.startswith(("Follow up", "Intermediate")):  # a small reader may go on
        reply = query.generate(f"{_LOOK_UP}{query.text}\nAnswer:", facts, system=False)
    return Answer(reply.text, seen, reply)
