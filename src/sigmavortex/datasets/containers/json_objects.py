"""Finds the records in a file that is one JSON object: wrapped, stored as columns, or keyed by id."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sigmavortex.datasets.containers.batch import Placed, Wanted
from sigmavortex.datasets.fields import FIELDS, column_key, has_column
from sigmavortex.datasets.limits import check_shape
from sigmavortex.errors import InputError

# A record of any kind has one of these.
_MAIN_COLUMNS = (*FIELDS["question"], *FIELDS["passage_text"], *FIELDS["prediction"])
# Members that wrap records, whatever columns those have.
_WRAPPERS = ("data", "dataset", "examples", "results", "records", "rows", "items", "documents", "passages", "corpus")


def records_in(whole: dict[str, Any], name: str, wanted: Wanted) -> Iterable[Placed] | None:
    """None where the object is itself one record."""
    members = {column_key(key): value for key, value in whole.items()}
    if _is_mapping(members.get("queries"), str | None) and "relevant_docs" in members:
        return [(name, whole)]  # LlamaIndex's pairs, which may be over the limit for one record
    records = _records(whole, name, wanted)
    return None if records is None else numbered_records(records, name)


def numbered_records(records: list[Any], name: str, first: int = 1) -> Iterator[Placed]:
    for number, record in enumerate(records, first):
        check_shape(record, place := f"{name}, record {number}")
        yield place, record


def _records(whole: dict[str, Any], name: str, wanted: Wanted) -> list[Any] | None:
    members = {column_key(key): value for key, value in whole.items()}
    main_keys = [column_key(column) for column in (*wanted.columns, *_MAIN_COLUMNS)]
    main_values = [members[key] for key in main_keys if members.get(key)]
    questions = [members[key] for key in FIELDS["question"] if members.get(key)]
    if any(isinstance(value, str) for value in questions or main_values[:1]):
        return None
    if any(isinstance(value, dict) and isinstance(value.get("text"), str) for value in questions):
        return None
    if column := next(filter(_is_column, main_values), None):
        return _transposed(whole, column, name)
    if isinstance(members.get("columns"), list) and _is_list(members.get("data"), list):  # pandas' `split`
        return [dict(zip(map(str, members["columns"]), row, strict=False)) for row in members["data"]]
    if has_column(whole, [column for column in wanted.columns if "." in column]):
        return None
    for columns in (wanted.columns, _MAIN_COLUMNS):
        if _is_mapping(whole, dict) and all(_has_text(record, columns) for record in whole.values()):
            return _with_ids(whole)
    return _wrapped(whole, name, wanted)


def _wrapped(whole: dict[str, Any], name: str, wanted: Wanted) -> list[Any] | None:
    lists = {key: value for key, value in whole.items() if _is_list(value, dict)}
    for key, value in whole.items():
        if isinstance(value, dict) and (records := _records(value, name, wanted)):
            lists[key] = records
    # The list that has what the caller wants, else questions, else the name of a wrapper.
    candidates = (
        [key for key, records in lists.items() if has_column(records[0], wanted.columns)]
        or [key for key, records in lists.items() if has_column(records[0], FIELDS["question"])]
        or [key for key in lists if column_key(key) in _WRAPPERS or len(whole) == 1]
    )
    if len(candidates) > 1:
        raise InputError(f"{name} holds records under both {candidates[0]!r} and {candidates[1]!r}. Keep one of them.")
    # A SQuAD article or a question lists its paragraphs, and does not wrap them.
    if not candidates or column_key(candidates[0]) in ("paragraphs", "question_decomposition"):
        return None
    return lists[candidates[0]]


def _transposed(whole: dict[str, Any], main: list[Any] | dict[str, Any], name: str) -> list[Any]:
    """A column is a list or, as pandas writes it, an object keyed by row. Any other member applies to every row."""
    columns = {}
    for key, value in whole.items():
        if isinstance(main, dict) and isinstance(value, dict):
            columns[key] = [value.get(row) for row in main]
        elif not isinstance(value, list) or not value:
            columns[key] = [value] * len(main)
        elif len(value) == len(main):
            columns[key] = value
        else:
            raise InputError(f"{name} is stored as columns, but {key!r} has {len(value)} values for {len(main)} rows.")
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return _with_ids(dict(zip(main, records, strict=True))) if isinstance(main, dict) else records


def _with_ids(records: dict[str, dict[str, Any]]) -> list[Any]:
    return [record if has_column(record, FIELDS["id"]) else {"id": key} | record for key, record in records.items()]


def _has_text(record: dict[str, Any], columns: Collection[str]) -> bool:
    return has_column({key: value for key, value in record.items() if isinstance(value, str | None)}, columns)


def _is_column(value: Any) -> bool:
    """An object is a column only if its keys are row numbers or ids."""
    if isinstance(value, dict):
        return _is_mapping(value, str | None) and all(any(map(str.isdigit, key)) for key in value)
    return _is_list(value, str | int | None)


def _is_list(value: Any, kind: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _is_mapping(value: Any, kind: Any) -> bool:
    return isinstance(value, dict) and _is_list(list(value.values()), kind)
