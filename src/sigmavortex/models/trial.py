"""An engine's trial: it runs a few inputs, and must give what the stock library gives in fp32 on the CPU.

As a program, it reads a pickled spec from its input, and writes the pickled error, if there is one.
"""

import os
import pickle
import sys
from typing import Any

import numpy as np

from sigmavortex.chat.messages import ReadRequest, from_user
from sigmavortex.errors import InputError
from sigmavortex.machine import usable_cores
from sigmavortex.models import engines
from sigmavortex.models.generation import Continuation
from sigmavortex.models.samples import SAMPLES
from sigmavortex.settings.models import ModelSpec, ReaderSpec

# A network's outputs may be off by the first share of how much they differ between inputs, plus the second of their
# size. int8, which rounds most, stays under a third of that.
_SHARE_OF_SPREAD, _SHARE_OF_SIZE = 0.2, 0.02
# For the probability of a reader's first token.
_LARGEST_GAP = 0.2


def tried(spec: ModelSpec, threads: int) -> Any:
    """The loaded engine. Raises `EngineFault` unless it passes."""
    expected = _outputs(engines.load_untried(engines.in_stock_library(spec), threads), spec)
    try:
        engine = engines.load_untried(spec, threads)
        error = np.abs(_outputs(engine, spec) - expected)
    except InputError:
        raise
    except Exception as failure:
        reason = str(failure).strip().partition("\n")[0]
        raise engines.EngineFault(spec, f"it raised {type(failure).__name__} ({reason[:200]})") from failure
    if isinstance(spec, ReaderSpec):
        agrees = error.max() <= _LARGEST_GAP
    else:
        spread, size = np.linalg.norm(expected - expected.mean(axis=0)), np.linalg.norm(expected)
        agrees = np.linalg.norm(error) <= _SHARE_OF_SPREAD * spread + _SHARE_OF_SIZE * size
    if not agrees:
        raise engines.EngineFault(spec, f"its outputs are off by up to {error.max():.2g} from those of plain fp32")
    engines.trial_record(spec).write_bytes(b"")
    return engine


def _outputs(engine: Any, spec: ModelSpec) -> np.ndarray:
    """The inputs are of different lengths and go together, so that padding and packing are tried too."""
    if not isinstance(spec, ReaderSpec):
        pairs = [*SAMPLES, *((answer, text) for text, answer in SAMPLES), (SAMPLES[0][0], SAMPLES[1][1])]
        return engine(engine.tokenizer.encode_batch([pair[0] if spec.kind == "encoder" else pair for pair in pairs]))
    form, requests = engine.prompt_format, [ReadRequest([from_user(text)], max_new_tokens=2) for text, _ in SAMPLES]
    prompts = [form.text(request.messages, {}) for request in requests]
    replies = [Continuation(*case, form) for case in zip(requests, prompts, form.token_ids(prompts), strict=True)]
    engine(replies)
    return np.exp([reply.completion().logprobs[0] for reply in replies])


if __name__ == "__main__":
    # Libraries print too, so the error gets the real output to itself.
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)
        try:
            tried(pickle.load(sys.stdin.buffer), usable_cores())
        except InputError as refusal:
            pickle.dump(refusal, output)
    os._exit(0)  # unloading torch takes a second
