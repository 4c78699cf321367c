"""The names under which files hold each field, and how a value becomes text, a list or a flag."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from sigmavortex.errors import InputError

Record = dict[str, Any]

# In each row the first name that a record has wins.
QUESTION_FIELDS = {
    "id": ("id", "_id", "question_id", "query_id", "qid", "example_id"),
    "question": ("question", "question_text", "query", "input", "user_input", "questions"),
    "answers": (
        *("answers", "golden_answers", "gold_answers", "answer", "gold_answer", "reference", "reference_answer"),
        *("ground_truth", "ground_truths", "expected_answer", "correct_answer"),
    ),
    "context": ("context", "passage", "gold_passage", "paragraph", "text"),
    "title": ("title",),
    "gold_ids": ("gold_ids", "gold_id", "relevant_ids", "doc_ids", "doc_id"),
    "gold_titles": ("gold_titles", "gold_title"),
    "answerable": ("answerable",),
    "type": ("type", "question_type"),
    "hops": ("hops",),
}
PASSAGE_FIELDS = {
    "passage_id": ("passage_id", "id", "_id", "doc_id", "docid", "pid"),
    "passage_title": ("passage_title", "title"),
    "passage_text": ("passage_text", "text", "paragraph_text", "passage", "contents", "content", "body"),
}
FIELDS = QUESTION_FIELDS | PASSAGE_FIELDS
MAPPABLE = tuple(FIELDS)
KNOWN_COLUMNS = frozenset(name for names in FIELDS.values() for name in names) | {"corpus_id", "prediction"}

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_QUOTED_LIST = rf"\[\s*(?:(?:{_QUOTED})[\s,]*+)*+\]"
_FLAGS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """`Question ID` and `question-id` are both `question_id`."""
    return "_".join(name.lower().replace("-", " ").split())


def keyed(record: Any, columns: Mapping[str, str]) -> Record:
    """The record under plain keys, with the user's columns renamed to their fields."""
    if not isinstance(record, dict):
        raise ValueError("it is not an object with named fields")
    plain = {column_key(name): value for name, value in record.items()}
    if not columns:
        return plain
    taken = {column_key(column) for column in columns.values()}
    mapped = {field: plain.get(column_key(column)) for field, column in columns.items()}
    return {name: value for name, value in plain.items() if name not in taken} | mapped


def pick(record: Record, field: str) -> Any:
    for name in FIELDS[field]:
        if name in record:
            return record[name]
    return None


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list | dict | bytes):
        raise ValueError(f"{str(value)[:40]} stands where text belongs")
    # A Parquet column of whole numbers with gaps is stored as floats.
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    if not text.isascii():
        text.encode()  # half a surrogate pair fails here, where the line is known
    return text


def as_texts(value: Any) -> tuple[str, ...]:
    """One value or several. A table cell may hold a list as JSON, Python or NumPy prints it."""
    if isinstance(value, str) and re.fullmatch(_QUOTED_LIST, value.strip()):
        value = [_unquote(item) for item in re.findall(_QUOTED, value)]
    items = value if isinstance(value, list) else [value]
    return tuple(dict.fromkeys(filter(None, map(as_text, items))))


def _unquote(literal: str) -> str:
    with suppress(ValueError):
        return json.loads(literal)
    return ast.literal_eval(literal.replace("\n", "\\n"))


def as_flag(value: Any, default: bool = False) -> bool:
    text = as_text(value).lower()
    if text and text not in _FLAGS:
        raise ValueError(f"{text[:40]!r} is neither true nor false")
    return _FLAGS.get(text, default)


@contextmanager
def blame(place: object) -> Iterator[None]:
    """Reports a record of the wrong shape as bad input at `place`."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{place}: the field {error} is missing.") from error
    except (ValueError, TypeError, AttributeError, IndexError, SyntaxError, RecursionError) as error:
        raise InputError(f"{place} cannot be read: {error}.") from error
