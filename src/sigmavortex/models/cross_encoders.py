"""Models that score a pair of texts: the reranker and NLI."""

import json
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from sigmavortex.models.engines import network, run_texts
from sigmavortex.models.sources import entailment_label, fetch
from sigmavortex.records import Failure
from sigmavortex.settings.models import ModelSpec

_WINDOW_OVERLAP = 64


class Reranker:
    def __init__(self, spec: ModelSpec, threads: int) -> None:
        self._spec = spec
        self._network = network(spec, threads)

    def rerank(self, pairs: Sequence[Sequence[str]]) -> list[float]:
        """The relevance logit of each (question, passage)."""
        inputs = [(question, passage) for question, passage in pairs]
        return run_texts(self._network, inputs, self._spec)[:, -1].tolist()


class Nli:
    def __init__(self, spec: ModelSpec, threads: int) -> None:
        self._network = network(spec, threads)
        self._label = entailment_label(json.loads((fetch(spec) / "config.json").read_bytes()))
        tokenizer = self._network.tokenizer
        self._room = (tokenizer.truncation or {})["max_length"] - tokenizer.num_special_tokens_to_add(True)
        tokenizer.no_truncation()

    def entail(self, pairs: Sequence[Sequence[str]]) -> list[float | Failure]:
        """The entailment probability of each (premise, hypothesis). A long premise counts with its best window."""
        tokenizer = self._network.tokenizer
        results: list[float | Failure] = []
        windows, owners = [], []
        for owner, pair in enumerate(pairs):
            premise, hypothesis = tokenizer.encode_batch(list(pair), add_special_tokens=False)
            width = self._room - len(hypothesis)
            if width <= 2 * _WINDOW_OVERLAP and len(premise) > width:
                results.append(Failure(f"question and answer take {len(hypothesis)} tokens, too many for NLI"))
                continue
            results.append(0.0)
            for start in range(0, max(len(premise) - _WINDOW_OVERLAP, 1), max(width - _WINDOW_OVERLAP, 1)):
                spans = premise.offsets[start : start + width]
                windows.append((pair[0][spans[0][0] : spans[-1][1]] if spans else "", pair[1]))
                owners.append(owner)
        if windows:
            tokenizer.enable_truncation(self._room + tokenizer.num_special_tokens_to_add(True), strategy="only_first")
            encodings = tokenizer.encode_batch_fast(windows)
            tokenizer.no_truncation()
            best = np.zeros(len(pairs))
            np.maximum.at(best, owners, softmax(self._network(encodings), axis=1)[:, self._label])
            for owner in owners:
                results[owner] = float(best[owner])
        return results
