"""What a few records show of a file's fields: where its values stand, and which may be gold answers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from sigmavortex.datasets.fields import column_key, is_numbered
from sigmavortex.datasets.values import decoded, flattened, is_blank

RECORDS_SURVEYED = 20
# By dotted path, what each record that has the field holds there, as a flat list.
Survey = dict[str, list[list[Any]]]

_GOLD_WORDS = {
    *("truth", "truths", "true", "gold", "golden", "gt", "groundtruth", "reference", "references", "ref", "expected"),
    *("correct", "ideal", "target", "targets", "label", "labels", "solution", "right", "desired", "human"),
}
_WORDS_BESIDE_GOLD = frozenset(("answer", "answers", "ans", "response", "output", "text", "ground", "standard", "the"))
_MOST_FIELDS = 500


def survey(sources: Iterable[Any]) -> Survey:
    """A list of objects is a field, and so is each member of those objects."""
    fields: Survey = defaultdict(list)
    for source in sources:
        found: dict[str, list[Any]] = defaultdict(list)
        for path, value in _members("", source):
            if len(found) < _MOST_FIELDS:
                found[path].append(value)
        for path, values in found.items():
            fields[path].append([value for value in values if not is_blank(value)])
    return {path: values for path, values in fields.items() if path}


def _members(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    value = decoded(value)
    if path and is_numbered(value):
        value = list(value.values())
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _members(f"{path}.{name}" if path else str(name), member)
    elif (
        isinstance(value, list) and len(value) > 1 and all(isinstance(item, dict) and "role" in item for item in value)
    ):
        yield from _members(f"{path}.-1", value[-1])  # a conversation ends with the reply
    else:
        for item in list(flattened(value)) or [None]:
            yield path, item
            if isinstance(item, dict):
                yield from _members(path, item)


def name_words(path: str) -> list[str]:
    """`outputs.trueAnswer` has `outputs`, `true` and `answer`."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path)]


def overlap(column: str, other: str) -> bool:
    """Whether two dotted paths are the same, or one lies within the other."""
    first, second = ([column_key(step) for step in path.split(".") if not step.isdecimal()] for path in (column, other))
    return first[: len(second)] == second[: len(first)]


def named_as_gold(fields: Survey) -> list[str]:
    """The fields whose names call them gold answers, such as `truth` or `ideal_answer`, and whose values could be."""

    def is_named(path: str) -> bool:
        words = set(name_words(path.rpartition(".")[2]))
        return bool(words & _GOLD_WORDS) and words != {"human"} and words <= _GOLD_WORDS | _WORDS_BESIDE_GOLD

    def could_be_answers(path: str) -> bool:
        values = [value for held in fields[path] for value in held]
        if not values or any(isinstance(value, dict) for value in values):
            return False
        if not {"label", "labels", "correct", "right", "true"}.issuperset(name_words(path.rpartition(".")[2])):
            return True
        # Alone, these words more often head a verdict or a class.
        texts = {str(value).lower() for value in values} - {"true", "false", "yes", "no", "correct", "incorrect"}
        return 2 * sum(not re.fullmatch(r"[-\d.]{1,3}", text) for text in texts) > len(values) + (len(values) > 2)

    return [path for path in fields if is_named(path) and could_be_answers(path)]
