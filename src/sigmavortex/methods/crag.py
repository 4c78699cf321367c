"""CRAG (Yan et al., 2024): grade the passages, search again where they fall short, and keep their best strips.

The paper grades with a fine-tuned T5 and searches the web. Here the job's reader is asked yes or no, and the corpus
stands in for the web.
"""

import numpy as np
import pandas as pd

from sigmavortex import Query
from sigmavortex.methods.verdicts import RELEVANT, chance_of_yes
from sigmavortex.text import sentences

_REWRITE = "Rewrite the question as a few keywords for a search engine.\n\nQuestion: {question}\nKeywords:"


def crag(
    query: Query,
    candidates: pd.DataFrame,
    upper: float = 0.7,
    lower: float = 0.3,
    strip_sentences: int = 2,
    strips: int = 5,
) -> pd.DataFrame:
    """With a grade over `upper` the passages stay. With all under `lower` they are replaced. Otherwise both count."""
    best = max(_grades(query, candidates))
    if best <= upper:
        keywords = query.read(_REWRITE.format(question=query.text), 24) or query.text
        further = query.dense(keywords, k=len(candidates)).drop(columns="score")
        candidates = (
            further if best < lower else pd.concat([candidates, further[~further.index.isin(candidates.index)]])
        )

    cut = candidates.assign(text=[_strips(text, strip_sentences) for text in candidates["text"]]).explode("text")
    cut = cut.dropna(subset="text")
    chosen = cut.iloc[np.sort(np.argsort(-np.array(_grades(query, cut)), kind="stable")[:strips])]
    texts = chosen.groupby("row", sort=False)["text"].agg(" ".join)
    return candidates.loc[texts.index].assign(text=texts)


def _grades(query: Query, passages: pd.DataFrame) -> list[float]:
    prompt = RELEVANT.replace("{question}", query.text)

    def grade(place: int) -> float:
        return chance_of_yes(query.generate(prompt, passages[place : place + 1], max_new_tokens=1, system=False))

    return query.map(grade, range(len(passages)))


def _strips(text: str, size: int) -> list[str]:
    parts = sentences(text)
    return [" ".join(parts[start : start + size]) for start in range(0, len(parts), size)]
