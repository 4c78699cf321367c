"""Choosing the next token of each reply in a batch."""

from collections.abc import Sequence
from typing import Any

import torch

from sigmavortex.hashing import text_key
from sigmavortex.models.generation import Continuation


class Decoding:
    """A sampled reply has a random generator of its own, so that it does not depend on the rest of its batch."""

    def __init__(self, continuations: Sequence[Continuation], end_token: int, device: str) -> None:
        self._continuations, self._end_token = continuations, end_token
        self._randoms: dict[int, Any] = {}
        for row, continuation in enumerate(continuations):
            continuation.restart()  # its last batch may have run out of memory midway
            if continuation.request.temperature:
                seed = text_key(f"{continuation.request.seed or 0} {continuation.prompt_ids}")
                self._randoms[row] = torch.Generator(device).manual_seed(seed)

    @property
    def is_done(self) -> bool:
        return all(continuation.is_done for continuation in self._continuations)

    def choose(self, logits: Any) -> Any:
        """From [replies, vocabulary] to a token for each. A reply that is done gets the end token."""
        logprobs = logits.float().log_softmax(-1)
        tokens = logprobs.argmax(-1)
        for row in self._randoms:
            tokens[row] = self._sample(row, logprobs[row])
        chosen = zip(
            self._continuations, tokens.tolist(), logprobs.gather(1, tokens[:, None])[:, 0].tolist(), strict=True
        )
        following = [
            self._end_token if continuation.is_done or continuation.add(token, logprob) else token
            for continuation, token, logprob in chosen
        ]
        return tokens.new_tensor(following)

    def _sample(self, row: int, logprobs: Any) -> Any:
        request = self._continuations[row].request
        probabilities = (logprobs / request.temperature).softmax(-1)
        if request.top_p < 1:
            falling, order = probabilities.sort(descending=True, stable=True)
            probabilities[order[falling.cumsum(0) - falling >= request.top_p]] = 0
        return torch.multinomial(probabilities, 1, generator=self._randoms[row])[0]
