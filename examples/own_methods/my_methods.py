"""A method, a retriever, a stage and a metric of one's own. job.yaml names them."""

import pandas as pd

from sigmavortex import Answer, Query


def follow_up(query: Query, rounds: int = 2) -> Answer:
    """Answers, and then searches again with the question and that answer."""
    answer = query.answer(query.search(k=5))
    for _ in range(rounds - 1):
        answer = query.answer(query.search(f"{query.text} {answer.text}", k=5))
    return answer


def two_hops(query: Query, first: int = 2) -> pd.DataFrame:
    """The best hits for the question, then those for the question followed by each of them."""
    hits = query.dense(k=first)
    onward = pd.concat(query.dense(f"{query.text} {text}") for text in hits["text"])
    return pd.concat([hits, onward.sort_values("score", ascending=False)])


def near_best(query: Query, candidates: pd.DataFrame, margin: float = 0.3) -> pd.DataFrame:
    """Drops the candidates whose cosine is far under the best one's."""
    return candidates[candidates["cos_sem"] >= candidates["cos_sem"].max() - margin]


def context_words(row: dict) -> int:
    return sum(len(passage.text.split()) for passage in row["context"])
