"""Asking the reader to cite numbered passages, and checking each citation against the window that it read."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import reading
from sigmavortex.stages.block import Block
from sigmavortex.stages.pool import Pool
from sigmavortex.text import sentences

# Brackets that touch a word, as in `items[1]`, are text.
_MARKS = r"(?<![\w)\]])(?:\[\d{1,4}(?:, ?\d{1,4})*\])+"
_CITING = re.compile(rf" ?({_MARKS})")
_AFTER_THE_STOP = re.compile(rf"([.!?])((?: ?{_MARKS})+)")
_LABEL = re.compile(r"\[\d+\] ?")


def read(block: Block, pool: Pool, settings: Settings, numbers: np.ndarray) -> Pool:
    """`reading.read`, with citations where they are on. The answer is kept without its marks, to be scored."""
    if not settings.citations.enabled or settings.reader is None:
        return reading.read(block, pool, settings, numbers)
    contexts = reading.passages_at(block, pool, pool.context)
    labels = {
        (number, int(pool.context[number, place])): (place + 1, passage)
        for number in numbers.tolist()
        for place, passage in enumerate(contexts[number])
    }
    numbered = {cell: each._replace(title=f"[{label}] {each.title}".strip()) for cell, (label, each) in labels.items()}
    template = f"{{question}} {settings.citations.instruction}".join(
        settings.prompt.with_context.rsplit("{question}", 1)
    )
    asking = settings.model_copy(update={"prompt": settings.prompt.model_copy(update={"with_context": template})})
    done = reading.read(block, replace(pool, rewritten={**pool.rewritten, **numbered}), asking, numbers)

    rewritten = dict(done.rewritten)
    windows: dict[int, dict[int, str]] = {number: {} for number in numbers.tolist()}
    for cell, (label, passage) in labels.items():
        rewritten[cell] = rewritten[cell]._replace(title=_LABEL.sub("", rewritten[cell].title, count=1))
        if done.alive[cell]:
            windows[cell[0]][label] = passage.id
    checked = [split(done.facts["answer"][number], window) for number, window in windows.items()]
    return replace(done, rewritten=rewritten).noted_for(
        numbers,
        answer=[answer for answer, _ in checked],
        citations=[cited for _, cited in checked],
        citations_valid=[np.mean([bool(c["passage_id"]) for c in cited]) if cited else None for _, cited in checked],
    )


def split(reply: str, window: Mapping[int, str]) -> tuple[str, list[dict[str, Any]]]:
    """The reply less its marks, and each citation. One that names no passage of the window has no `passage_id`."""
    cited = [
        {"sentence": _CITING.sub("", sentence).strip(), "number": number, "passage_id": window.get(number)}
        for sentence in sentences(_AFTER_THE_STOP.sub(r" \2\1", reply).replace("  [", " ["))
        for number in dict.fromkeys(map(int, re.findall(r"\d+", " ".join(_CITING.findall(sentence)))))
    ]
    return _CITING.sub("", reply).strip(), cited
