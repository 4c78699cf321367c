"""Extractive compression, after RECOMP (Xu et al., 2024): read only the sentences that are nearest to the question.

The paper trains a sentence encoder on whether a sentence helps the reader. Here the job's own encoder is used as it is,
and the sentences stay in their passages' order, under their titles.
"""

import numpy as np

from sigmavortex import Answer, Query
from sigmavortex.text import sentences


def compress(query: Query, keep: int = 5) -> Answer:
    """`keep` is the number of sentences, over all the passages."""
    context = query.search()
    cut = context.assign(text=list(map(sentences, context["text"]))).explode("text").dropna(subset="text")
    if cut.empty:
        return Answer(None)
    titled = [f"{title}\n{text}" for title, text in zip(cut["title"], cut["text"], strict=True)]
    cosines = query.encode(titled, as_passages=True) @ query.encode([query.text])[0]
    chosen = cut.iloc[np.sort(np.argsort(-cosines, kind="stable")[:keep])]
    texts = chosen.groupby("row", sort=False)["text"].agg(" ".join)
    return query.answer(context.loc[texts.index].assign(text=texts))
