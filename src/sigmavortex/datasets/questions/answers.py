"""Which column holds a record's gold answers, and the texts that they stand for."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice, product
from string import ascii_uppercase
from typing import Any, NamedTuple

from sigmavortex.datasets.fields import GOLD_ANSWER_COLUMNS, Record, column_key
from sigmavortex.datasets.scorers import SCORERS, answer_tokens
from sigmavortex.datasets.survey import overlap
from sigmavortex.datasets.values import as_list, as_text, as_texts, decoded, flattened

_SPELLINGS = {True: ("yes", "true"), False: ("no", "false")}
# The members of an answer that is an object, as SQuAD, TriviaQA and others name them.
_ANSWER_MEMBERS = ("text", "value", "answer", "answers", "name", "aliases", "alias", "human_answers", "spans")
# With any of these, a record is RAGAS's, where `answer` is what a system said.
_RAGAS_COLUMNS = ("user_input", "contexts", "retrieved_contexts", "reference_contexts")
_MOST_COMBINATIONS = 256


class Choices(NamedTuple):
    """The options of a multiple-choice question."""

    # Under the position of each, from 0, and under its label or letter.
    by_key: dict[str, str]
    # Whether the file gives the answer as a number, and not as text that happens to be digits.
    answer_is_number: bool


def answer_key(record: Record) -> str | None:
    """The key of the gold answers. Two that disagree, with nothing to choose between them, are refused."""
    if "answers" in record.mapped:
        return "answers"
    declared = [key for key in GOLD_ANSWER_COLUMNS if key in record]
    references = ["reference"] if "reference" in record else []
    plain = [key for key in ("answers", "answer", "answer_key") if key in record]
    if declared:
        # A blank gold answer stays blank. The `answer` beside it is a system's.
        rivals = record.filled(declared) or record.filled(references) or declared[:1]
    elif references and any(key in record for key in _RAGAS_COLUMNS):
        rivals = references
    else:
        rivals = record.filled(plain)[:1] + record.filled(references) or (plain + references)[:1]
    for rival in rivals[1:]:
        are_one_name = rival.rstrip("s") == rivals[0].rstrip("s")
        if not are_one_name and set(answers_in(record.peek(rival))).isdisjoint(answers_in(record.peek(rivals[0]))):
            likelier_first = sorted((rivals[0], rival), key=lambda key: key == "answer")
            raise ValueError(_in_doubt(*map(record.column, likelier_first)))
    return rivals[0] if rivals else None


def check_gold_is_sure(record: Record, column: str, answers: Collection[str], rivals: Iterable[str]) -> None:
    """A plain `answer` may be a system's. `rivals` are the file's columns whose names say more, such as `truth`."""
    if column_key(column) in ("answer", "answers") and "answers" not in record.mapped:
        for rival in rivals:
            claimed = answers_in(record.at(rival))
            if claimed and not overlap(rival, column) and set(claimed).isdisjoint(answers):
                raise ValueError(_in_doubt(rival, column))


def _in_doubt(first: str, second: str) -> str:
    return (
        f"the gold answer could be {first!r} or {second!r}. Choose with `columns: {{answers: {first}}}` in the data "
        f"set's entry, or `--column answers={first}`"
    )


def answers_in(value: Any) -> tuple[str, ...]:
    """Every acceptable text of an answer: a text, a number, a boolean, an object with aliases, or lists of those."""
    return tuple(dict.fromkeys(filter(None, _texts(value))))


def _texts(value: Any) -> Iterator[str]:
    for item in flattened(value):
        if isinstance(item, bool):
            yield from _SPELLINGS[item]
        elif isinstance(members := decoded(item), dict) and (isinstance(item, dict) or _is_answer_object(members)):
            yield from _object_texts(Record(members))
        else:
            yield as_text(item)


def _is_answer_object(members: dict[str, Any]) -> bool:
    return any(name in _ANSWER_MEMBERS for name in Record(members))


def _object_texts(answer: Record) -> Iterator[str]:
    if not any(name in answer for name in (*_ANSWER_MEMBERS, "normalized_aliases")):
        raise ValueError(
            f"an answer has none of `text`, `value` and `aliases`. {answer.listing()} "
            "Name its text with dots, as in `columns: {answers: answer.label}`"
        )
    texts = [text for name in _ANSWER_MEMBERS for text in _texts(answer.get(name))]
    yield from texts
    # TriviaQA also lists its aliases with spaces for punctuation. Only those that accept something new are kept.
    accepted = {answer_tokens(text, SCORERS["squad"]) for text in texts}
    for alias in as_texts(answer.get("normalized_aliases")):
        if answer_tokens(alias, SCORERS["squad"]) not in accepted:
            yield alias


def combined_parts(value: Any) -> tuple[str, ...]:
    """RGB lists the parts that an answer must all have, each with its aliases. A whole answer has one of each."""
    parts = [aliases for part in as_list(value) if (aliases := answers_in(part))]
    return tuple(map(", ".join, islice(product(*parts), _MOST_COMBINATIONS))) if parts else ()


def choices_in(value: Any, answer: Any) -> Choices | None:
    """Choices are a list of texts or of `label` and `text`, those two as columns, or an object keyed by letter."""
    options = decoded(value)
    if isinstance(options, dict) and "text" in options:
        labels, texts = as_list(options.get("label")), as_list(options["text"])
    elif isinstance(options, dict):
        labels, texts = list(options), list(options.values())
    elif isinstance(options, list):
        labels = [option.get("label") for option in options if isinstance(option, dict)]
        texts = [option.get("text") if isinstance(option, dict) else option for option in options]
    else:
        return None
    if not texts or any(text is None or isinstance(text, list | dict) for text in texts):
        return None  # settings of some kind, and no choices
    keys = [str(label).upper() for label in labels] if labels and all(labels) else list(ascii_uppercase)
    # A label that is a digit, as some of ARC's are, outranks a position.
    by_key = {str(position): text for position, text in enumerate(texts)} | dict(zip(keys, texts, strict=False))
    is_number = any(type(item) is int for item in flattened(answer)) and isinstance(texts[0], str)
    return Choices({key: as_text(text) for key, text in by_key.items()}, is_number)
