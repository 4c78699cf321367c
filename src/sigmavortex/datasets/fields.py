"""The names under which files hold each field, and a record that is read by those names."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from sigmavortex.datasets.values import decoded, flattened, is_blank
from sigmavortex.errors import InputError

# These say that they hold the gold answer. `answer` and `reference` can also be a system's output and a source.
GOLD_ANSWER_COLUMNS = (
    *("golden_answers", "golden_answer", "gold_answers", "gold_answer", "reference_answers", "reference_answer"),
    *("ground_truths", "ground_truth", "ground_truth_answer", "gt_answer", "generation_gt", "possible_answers"),
    *("expected_answers", "expected_answer", "expected_output", "expected_response"),
    *("correct_answers", "correct_answer"),
)
# In each row, the first name under which a record has a value wins.
QUESTION_FIELDS = {
    "id": ("id", "_id", "question_id", "query_id", "qid", "example_id"),
    "question": ("question", "question_text", "query", "input", "user_input", "questions", "queries", "query_text"),
    "answers": (*GOLD_ANSWER_COLUMNS, "answers", "answer", "reference", "answer_key"),
    "choices": ("choices", "options"),
    "context": ("context", "passage", "gold_passage", "paragraph", "text"),
    "title": ("title",),
    "gold_ids": (
        *("gold_ids", "gold_id", "relevant_ids", "doc_ids", "doc_id", "retrieval_gt", "reference_context_ids"),
        *("relevant_doc_ids", "gold_doc_ids", "expected_ids"),
    ),
    "gold_titles": ("gold_titles", "gold_title"),
    "answerable": ("answerable",),
    "type": ("type", "question_type", "synthesizer_name", "evolution_type"),
    "hops": ("hops",),
}
DOCUMENT_ID_COLUMNS = ("doc_id", "docid", "document_id")
PASSAGE_FIELDS = {
    "passage_id": ("passage_id", "id", "_id", "chunk_id", "pid", *DOCUMENT_ID_COLUMNS, "docno", "corpus_id"),
    "passage_title": ("passage_title", "title"),
    "passage_text": (
        *("passage_text", "text", "paragraph_text", "passage", "contents", "content", "body"),
        *("page_content", "chunk_text", "segment"),
    ),
}
PREDICTION_COLUMNS = (
    *("prediction", "predicted_answer", "pred", "prediction_text", "predictions"),
    *("response", "actual_output", "generated_answer", "model_answer"),
)
FIELDS = QUESTION_FIELDS | PASSAGE_FIELDS | {"prediction": PREDICTION_COLUMNS}
MAPPABLE = (*QUESTION_FIELDS, *PASSAGE_FIELDS)
KNOWN_COLUMNS = frozenset(name for names in FIELDS.values() for name in names)

_CAMEL_CASED = ("entity_pages", "search_results", "normalized_aliases", "human_answers", "retrieval_context")
_BY_LETTERS = {name.replace("_", ""): name for name in sorted((*KNOWN_COLUMNS, *_CAMEL_CASED))}
_ABSENT = object()


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """`Question ID`, `question-id` and `QuestionId` are all `question_id`."""
    key = "_".join(name.lower().replace("-", " ").split())
    return key if key in KNOWN_COLUMNS else _BY_LETTERS.get(key, key)


class Record(Mapping[str, Any]):
    """A record under plain keys, with the user's columns under their fields. It notes which columns are read."""

    def __init__(self, source: Any, columns: Mapping[str, str] | None = None) -> None:
        if not isinstance(source, dict):
            raise ValueError("it is not an object with named fields")
        self._source = source
        self.mapped = columns or {}
        taken = {column_key(column) for column in self.mapped.values()}
        # For each key, the column as the file or the mapping spells it.
        self._columns = {key: name for name in source if (key := column_key(name)) not in taken}
        self._values = {key: source[name] for key, name in self._columns.items()}
        self.absent_columns: list[str] = []
        for field, column in self.mapped.items():
            if (value := _value_at(source, column)) is _ABSENT:
                self.absent_columns.append(column)
            self._columns[field], self._values[field] = column, None if value is _ABSENT else value
        self.used_columns: dict[str, None] = {}

    def __getitem__(self, key: str) -> Any:
        self.used_columns[self._columns[key]] = None
        return self._values[key]

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def peek(self, key: str) -> Any:
        """The value, without counting its column as used."""
        return self._values.get(key)

    def at(self, path: str) -> Any:
        """The value of any column of the file, or at a dotted path."""
        return None if (value := _value_at(self._source, path)) is _ABSENT else value

    def filled(self, keys: Iterable[str]) -> list[str]:
        """Those of the keys that have a value. An empty column says nothing about what a file is."""
        return [key for key in keys if key in self._values and not is_blank(self._values[key])]

    def key_of(self, field: str) -> str | None:
        """The key that holds a field: the mapped one, else the first with a value, else the first that is there."""
        if field in self.mapped:
            return field
        present = [key for key in FIELDS[field] if key in self._values]
        return next(iter(self.filled(present) or present), None)

    def pick(self, field: str) -> Any:
        return self[key] if (key := self.key_of(field)) else None

    def has(self, field: str) -> bool:
        key = self.key_of(field)
        return key is not None and not is_blank(self._values[key])

    def column(self, key: str) -> str:
        return self._columns[key]

    def lift(self, key: str) -> None:
        """Makes the members of a nested object readable as if they were the record's."""
        if isinstance(nested := decoded(self.peek(key)), dict):
            for name, value in nested.items():
                self._columns.setdefault(column_key(name), f"{self._columns[key]}.{name}")
                self._values.setdefault(column_key(name), value)

    def column_names(self) -> list[str]:
        """The file's columns. The members of a nested object stand for it, as dotted paths."""
        names = []
        for name, value in self._source.items():
            is_nested = isinstance(value, dict) and value and name not in self.used_columns
            names += [f"{name}.{member}" for member in value] if is_nested else [name]
        return names

    def listing(self) -> str:
        return f"It has: {', '.join(self.column_names()[:30])}."


def has_column(source: Any, columns: Iterable[str]) -> bool:
    return isinstance(source, dict) and any(_value_at(source, column) is not _ABSENT for column in columns)


def is_numbered(value: Any) -> bool:
    """Whether it is a list of objects that is stored as an object, under `0`, `1` and so on."""
    if not isinstance(value, dict) or not value:
        return False
    return all(str(key).isdecimal() and isinstance(item, dict) for key, item in value.items())


def _value_at(value: Any, path: str) -> Any:
    """Follows a column's name or a dotted path. In a list, a number is a position, and a name applies to each item."""
    value = decoded(value)
    step, _, rest = path.partition(".")
    if is_numbered(value) and step not in value:
        value = list(value.values())
    if isinstance(value, list) and step.removeprefix("-").isdecimal():
        member = value[int(step)] if -len(value) <= int(step) < len(value) else _ABSENT
    elif isinstance(value, list):
        members = [member for item in value if (member := _value_at(item, path)) is not _ABSENT]
        return members if members or not value else _ABSENT
    elif isinstance(value, dict):
        members_by_key = {column_key(name): member for name, member in value.items()}
        if column_key(path) in members_by_key:
            return members_by_key[column_key(path)]
        member = members_by_key.get(column_key(step), _ABSENT)
    else:
        return _ABSENT
    return _value_at(member, rest) if rest else member


class ColumnUse:
    """Which columns of a file were read, over all its records."""

    _MOST_COLUMNS = 200

    def __init__(self) -> None:
        self._seen: dict[str, None] = {}
        self._used: dict[str, None] = {}
        self._filled_fields: set[str] = set()

    def add(self, record: Record) -> None:
        """Call this once the record has been read."""
        self._used |= record.used_columns
        if len(self._seen) < self._MOST_COLUMNS:
            self._seen |= dict.fromkeys(record.column_names())
        for field, column in record.mapped.items():
            if column in record.used_columns and not all(map(is_blank, flattened(record.peek(field)))):
                self._filled_fields.add(field)

    def gave(self, field: str) -> bool:
        """Whether the column that is mapped to this field had any value."""
        return field in self._filled_fields

    @property
    def used(self) -> list[str]:
        return [name for name in self._used if name]

    @property
    def unused(self) -> list[str]:
        paths = [f"{column_key(name)}." for name in self._used]

        def is_used(name: str) -> bool:
            path = f"{column_key(name)}."
            return any(path.startswith(used) or used.startswith(path) for used in paths)

        return [name for name in self._seen if name and not is_used(name)]

    def check_mapping(self, name: object, columns: Mapping[str, str], empty_fields: Collection[str] = ()) -> None:
        """Refuses a mapping that gave nothing in the whole file. The caller may know of more `empty_fields`."""
        for field, column in columns.items():
            if not self.gave(field) or field in empty_fields:
                raise InputError(
                    f"{name} has no column {column!r} that gives any `{field}`. It has: "
                    f"{', '.join(list(self._seen)[:30])}. Name a nested value with dots, as in `evidence.text`."
                )


@contextmanager
def blame(place: object) -> Iterator[None]:
    """Reports a record of the wrong shape as bad input at `place`."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{place}: the field {error} is missing.") from error
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(f"{place} cannot be read: {error}.") from error
