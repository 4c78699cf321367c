"""Asking the reader to cite numbered passages, and checking each citation against the window that it read."""

import re
from collections.abc import Sequence
from typing import Any

from sigmavortex.settings.options import Citations
from sigmavortex.settings.prompt import Prompt
from sigmavortex.text import sentences

# Brackets that touch a word, as in `items[1]`, are text.
_MARKS = r"(?<![\w)\]])(?:\[\d{1,4}(?:, ?\d{1,4})*\])+"
_CITING = re.compile(rf" ?({_MARKS})")
_AFTER_THE_STOP = re.compile(rf"([.!?])((?: ?{_MARKS})+)")


def asking_to_cite(prompt: Prompt, citations: Citations) -> Prompt:
    """The prompt with its passages numbered, and with the instruction after the question."""
    if not citations.enabled:
        return prompt
    passage = prompt.passage or "{title}\n{text}"
    return prompt.model_copy(
        update={
            "with_context": f"{{question}} {citations.instruction}".join(prompt.with_context.rsplit("{question}", 1)),
            "passage": passage if "{number}" in passage else f"[{{number}}] {passage}",
        }
    )


def split(reply: str, context_ids: Sequence[str]) -> tuple[str, list[dict[str, Any]]]:
    """The reply less its marks, and each citation. One that names no passage of the context has no `passage_id`."""
    id_of = dict(enumerate(context_ids, 1))
    cited = [
        {"sentence": _CITING.sub("", sentence).strip(), "number": number, "passage_id": id_of.get(number)}
        for sentence in sentences(_AFTER_THE_STOP.sub(r" \2\1", reply).replace("  [", " ["))
        for number in dict.fromkeys(map(int, re.findall(r"\d+", " ".join(_CITING.findall(sentence)))))
    ]
    return _CITING.sub("", reply).strip(), cited
