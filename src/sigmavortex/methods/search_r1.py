"""Search-R1 (Jin et al., 2025): the reader reasons, searches and answers between tags, in one growing message.

The turns, the budgets and the layout of the results are those that its checkpoints were trained with. The wording is
our own, so a trained checkpoint should be given its authors' `prompt` and `reminder`.
"""

import re

import pandas as pd

from sigmavortex import Answer, Query
from sigmavortex.methods.voting import majority

_PROMPT = """Find the answer by searching. Do your thinking between <think> and </think>. Passages come back between \
<information> and </information>, and you may search several times. Once they give the answer, write only that, as in \
<answer> Lisbon </answer>.

Question: {question}

Do not answer from memory. Begin with a search, written as <search> your query </search>.
"""
_REMINDER = "\nI need to write a query between <search> and </search>, or the answer between <answer> and </answer>.\n"
_ENDS = ("</search>", "</answer>")
_ACTION = re.compile(r"<(search|answer)>((?:(?!<\1>).)*?)</\1>", re.DOTALL)


def search_r1(
    query: Query,
    turns: int = 4,
    k: int = 3,
    samples: int = 1,
    temperature: float | None = None,
    max_new_tokens: int = 500,
    result_tokens: int = 500,
    prompt: str | None = None,
    reminder: str | None = None,
) -> Answer:
    """After `turns` turns the reader has one more, in which it can only answer."""
    question = query.text if query.text.endswith("?") else f"{query.text}?"
    asking = {"role": "user", "content": (prompt or _PROMPT).replace("{question}", question)}

    def attempt(temperature: float) -> Answer:
        said = ""
        for turn in range(turns + 1):
            messages = [asking, {"role": "assistant", "content": said}] if said else [asking]
            reply = query.generate(messages, max_new_tokens=max_new_tokens, stop=_ENDS, temperature=temperature)
            said += (written := _up_to_its_action(reply.raw, reply.truncated))
            kind, text = (action[1], action[2].strip()) if (action := _ACTION.search(written)) else (None, None)
            if kind == "answer" or turn == turns:
                break
            if kind == "search":
                results = _as_lines(query.search(text, k)) if text else ""
                said += f"\n\n<information>{query.clip(results, result_tokens)}</information>\n\n"
            else:
                said += reminder or _REMINDER
        dialogue = [asking, {"role": "assistant", "content": said}]
        return Answer(text if kind == "answer" else None, query.found, reply, {"turns": turn + 1}, dialogue)

    return majority(query, attempt, samples, temperature)


def _up_to_its_action(raw: str, is_cut: bool) -> str:
    """A turn ends with its first closing tag. A server that stopped at one has left it out, or its last character."""
    if end := re.search("|".join(_ENDS), raw):
        return raw[: end.end()]
    opened = re.findall("<(search|answer)>", raw)
    return f"{raw.removesuffix(f'</{opened[-1]}')}</{opened[-1]}>" if opened and not is_cut else raw


def _as_lines(passages: pd.DataFrame) -> str:
    """In the corpus that the checkpoints know, a title stands in quotation marks. A server's stay as it wrote them."""
    titles = passages["heading"] if "heading" in passages else [f'"{title}"' for title in passages["title"]]
    pairs = enumerate(zip(titles, passages["text"], strict=True), 1)
    return "\n".join(f"Doc {number}(Title: {title}) {text}" for number, (title, text) in pairs).strip()
