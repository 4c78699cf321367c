"""Ranking metrics with binary relevance, as trec_eval defines them."""

import numpy as np
from numpy.typing import NDArray


def ranking_metrics(hits: NDArray[np.bool_], gold_counts: NDArray[np.integer]) -> dict[str, NDArray[np.float64]]:
    """One value per row of `hits`, which marks the gold ranks, best first. NaN where a question has no gold.

    nDCG@10 = Σ hit / log2(rank + 1) over the same sum for a perfect ranking. MRR looks at all the ranks given.
    Hits at ranks 2 and 3 with two gold passages give nDCG 0.6934 and MRR 0.5.
    """
    hits = np.asarray(hits, dtype=bool)
    counts = np.asarray(gold_counts, dtype=np.int64)
    divisor = np.maximum(counts, 1)
    discounts = 1 / np.log2(np.arange(2, 12))
    top_ten = hits[:, :10]
    values = {f"recall_at_{k}": hits[:, :k].sum(axis=1) / divisor for k in (2, 5, 10)}
    values["precision_at_5"] = hits[:, :5].sum(axis=1) / 5
    gain = (top_ten * discounts[: top_ten.shape[1]]).sum(axis=1)
    values["ndcg_at_10"] = gain / discounts.cumsum()[np.minimum(divisor, 10) - 1]
    values["mrr"] = (hits / np.arange(1, hits.shape[1] + 1)).max(axis=1, initial=0)
    return {name: np.where(counts > 0, value, np.nan) for name, value in values.items()}
