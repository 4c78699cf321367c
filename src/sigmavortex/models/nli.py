"""Natural language inference: whether one text entails another."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from tokenizers import Encoding, Tokenizer

from sigmavortex.errors import InputError
from sigmavortex.model_io import Failure
from sigmavortex.models import engines
from sigmavortex.models.sources import files
from sigmavortex.settings.models import ModelSpec

_WINDOW_OVERLAP = 64

prepare = engines.prepare


def settle(spec: ModelSpec, on_gpu: bool) -> dict[str, Any]:
    settled = engines.settled(spec, on_gpu)
    if entailment_label(files.read_json(spec)) is None:
        raise InputError(f"{spec.name!r} is not an NLI model: none of its labels is entailment.")
    return settled


def entailment_label(config: dict[str, Any]) -> int | None:
    labels = config.get("id2label", {})
    return next((int(index) for index, label in labels.items() if label.lower().startswith("entail")), None)


class Nli:
    def __init__(self, spec: ModelSpec, threads: int) -> None:
        self._network: engines.Network = engines.load_engine(spec, threads)
        self._label = entailment_label(files.read_json(spec))
        tokenizer = self._network.tokenizer
        limit = (tokenizer.truncation or {})["max_length"]
        tokenizer.enable_truncation(limit, strategy="only_first")
        self._room = limit - tokenizer.num_special_tokens_to_add(True)
        self._uncut = Tokenizer.from_str(tokenizer.to_str())
        self._uncut.no_truncation()

    def entail(self, pairs: Sequence[Sequence[str]]) -> list[float | Failure]:
        """The entailment probability of each (premise, hypothesis). A long premise counts with its best window."""
        encodings = self._uncut.encode_batch([text for pair in pairs for text in pair], add_special_tokens=False)
        failures, windows, owners = {}, [], []
        for number, (premise, hypothesis) in enumerate(pairs):
            premise_tokens, length = encodings[2 * number], len(encodings[2 * number + 1])
            width = self._room - length
            if width <= 2 * _WINDOW_OVERLAP and len(premise_tokens) > width:
                failures[number] = Failure(f"question and answer take {length} tokens, too many for NLI")
                continue
            for window in _windows(premise, premise_tokens, width):
                windows.append((window, hypothesis))
                owners.append(number)
        best = np.zeros(len(pairs))
        if windows:
            logits = self._network(self._network.tokenizer.encode_batch_fast(windows))
            np.maximum.at(best, owners, softmax(logits, axis=1)[:, self._label])
        failures |= dict.fromkeys(np.flatnonzero(np.isnan(best)).tolist(), Failure("the NLI score is not finite"))
        return [failures.get(number, probability) for number, probability in enumerate(best.tolist())]


load = Nli


def _windows(text: str, tokens: Encoding, width: int) -> Iterator[str]:
    offsets = tokens.offsets
    for start in range(0, max(len(tokens) - _WINDOW_OVERLAP, 1), max(width - _WINDOW_OVERLAP, 1)):
        spans = offsets[start : start + width]
        yield text[spans[0][0] : spans[-1][1]] if spans else ""
