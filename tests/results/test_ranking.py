import numpy as np
import pytest
import pytrec_eval

from sigmavortex.results.ranking import ranking_metrics

TREC_NAMES = {
    "recall_at_2": "recall.2",
    "recall_at_5": "recall.5",
    "recall_at_10": "recall.10",
    "precision_at_5": "P.5",
    "ndcg_at_10": "ndcg_cut.10",
    "mrr": "recip_rank",
}


@pytest.mark.parametrize("length", [3, 20])
def test_every_metric_equals_pytrec_eval(length):
    random = np.random.default_rng(0)
    hits = random.random((300, length)) < random.random((300, 1)) ** 2
    qrels = {
        str(row): {f"d{rank}": int(random.integers(1, 4)) for rank in np.flatnonzero(is_hit)}
        | {f"missed{number}": int(random.integers(1, 4)) for number in range(random.integers(not is_hit.any(), 3))}
        for row, is_hit in enumerate(hits)
    }
    ranks, grades = np.full((300, length + 2), np.inf), np.zeros((300, length + 2))
    for row, judged in enumerate(qrels.values()):
        ranks[row, : hits[row].sum()], grades[row, : len(judged)] = np.flatnonzero(hits[row]) + 1, list(judged.values())
    run = {row: {f"d{rank}": float(length - rank) for rank in range(length)} for row in qrels}
    expected = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_NAMES.values())).evaluate(run)
    metrics = ranking_metrics(ranks, grades)
    assert metrics.keys() == TREC_NAMES.keys()
    for name, trec_name in TREC_NAMES.items():
        assert metrics[name] == pytest.approx([expected[row][trec_name.replace(".", "_")] for row in qrels])


def test_the_docstring_case_and_a_question_without_gold():
    metrics = ranking_metrics(np.array([[2, 3], [np.inf, np.inf]]), np.array([[1.0, 1], [0, 0]]))
    assert (metrics["ndcg_at_10"][0], metrics["mrr"][0]) == pytest.approx((0.6934, 0.5), abs=1e-4)
    assert all(np.isnan(values[1]) for values in metrics.values())
