"""Ranking metrics, as trec_eval defines them."""

import numpy as np
from numpy.typing import NDArray

_NDCG_DEPTH = 10


def ranking_metrics(ranks: NDArray[np.floating], grades: NDArray[np.floating]) -> dict[str, NDArray[np.float64]]:
    """One value for each question, or NaN where it has no gold.

    Both arguments are [questions, judgments]: the rank at which each judgment is first found, from 1, or infinity,
    and its grade, or 0 for padding.

    nDCG@10 = Σ grade / log2(rank + 1), over the same sum for a perfect ranking. Two judgments of grade 1 that are
    found at ranks 2 and 3 give nDCG 0.6934 and MRR 0.5.
    """
    counts = (grades > 0).sum(axis=1)
    values = {f"recall_at_{k}": (ranks <= k).sum(axis=1) / np.maximum(counts, 1) for k in (2, 5, 10)}
    values["precision_at_5"] = (ranks[:, :, None] == np.arange(1, 6)).any(axis=1).sum(axis=1) / 5
    gain = np.where(ranks <= _NDCG_DEPTH, grades / np.log2(ranks + 1), 0).sum(axis=1)
    best_grades = -np.sort(-grades, axis=1)[:, :_NDCG_DEPTH]
    best_gain = (best_grades / np.log2(np.arange(best_grades.shape[1]) + 2)).sum(axis=1)
    # One passage may hold several gold texts, which would beat the perfect ranking.
    values["ndcg_at_10"] = np.minimum(gain / np.where(counts > 0, best_gain, 1), 1)
    values["mrr"] = (1 / ranks).max(axis=1, initial=0)
    return {name: np.where(counts > 0, value, np.nan) for name, value in values.items()}
