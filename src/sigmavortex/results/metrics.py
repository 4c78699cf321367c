"""How each metric is named and printed."""

from math import isnan
from typing import NamedTuple


class Metric(NamedTuple):
    name: str
    scale: float = 1
    digits: int = 2

    @property
    def heading(self) -> str:
        return f"{self.name} (%)" if self.scale == 100 else self.name

    def show(self, value: float, signed: bool = False) -> str:
        if isnan(value):
            return "–"
        return f"{value * self.scale:{'+' if signed else ''}z.{self.digits}f}".replace("-", "−")


def _percent(name: str) -> Metric:
    return Metric(name, 100, 1)


_METRICS = {
    "em": _percent("EM"),
    "f1": _percent("F1"),
    "first_faithfulness": Metric("Faithfulness, first"),
    "faithfulness": Metric("Faithfulness, final"),
    "latency_ms": Metric("Latency (ms)", digits=0),
    "recall_at_2": _percent("Recall@2"),
    "recall_at_5": _percent("Recall@5"),
    "recall_at_10": _percent("Recall@10"),
    "precision_at_5": _percent("Precision@5"),
    "ndcg_at_10": _percent("nDCG@10"),
    "mrr": _percent("MRR"),
    "context_precision": _percent("Context precision"),
    "context_recall": _percent("Context recall"),
    "context_size": Metric("Context size", digits=1),
    "answer_in_context": _percent("Answer in context"),
    "prompt_tokens": Metric("Prompt tokens", digits=0),
    "abstained": _percent("Abstained"),
    "failed": _percent("Failed"),
    "sigma": Metric("σ"),
    "sds": Metric("SDS"),
    "esr": Metric("Median ESR"),
    "delta_r": Metric("ΔR"),
    "attempts": Metric("Attempts"),
    "sdc_fallback": _percent("SDC fallback"),
    "passed": _percent("Passed"),
    "drift_rejected": _percent("Drifted passages rejected"),
    "non_gold_cut": _percent("Cut in non-gold context"),
}


def metric(column: str) -> Metric:
    """A user's own metric goes by its column's name."""
    return _METRICS.get(column, Metric(column, digits=3))
