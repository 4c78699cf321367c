"""Reads relevance judgments (qrels) as trec_eval and BEIR do, with or without a header."""

import math
import re
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from sigmavortex.datasets.containers.files import read_file, read_lines, with_fields
from sigmavortex.datasets.containers.headers import NoHeaderError
from sigmavortex.datasets.fields import ColumnUse, Record, blame, column_key
from sigmavortex.datasets.values import as_flag, as_text, as_texts
from sigmavortex.errors import InputError

# For each query, the grade of each judged passage.
Grades = dict[str, dict[str, float]]
# Query id, passage id and grade.
_Judged = tuple[str, str, float]

_QUERY_COLUMNS = ("query_id", "qid", "q_id", "question_id", "topic_id", "topicid", "topic", "query")
_PASSAGE_COLUMNS = (
    *("corpus_id", "doc_id", "docid", "docno", "document_id", "passage_id", "pid", "did", "chunk_id"),
    *("doc", "document"),
)
_GRADE_COLUMNS = (
    *("relevance", "rel", "grade", "label", "judgment", "judgement", "relevance_score", "relevancy", "relevant"),
    *("is_relevant", "rating", "score"),
)
_ITERATION_COLUMNS = ("iteration", "iter", "q0", "0", "")
_COLUMNS = (*_QUERY_COLUMNS, *_PASSAGE_COLUMNS, *_GRADE_COLUMNS)
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d*)?")


def read_judgments(path: Path, column_use: ColumnUse | None = None) -> Grades:
    """A pair that is judged twice has its last grade, as in BEIR."""
    grades: Grades = {}
    for query_id, passage_id, grade in _judged_pairs(path, column_use or ColumnUse()):
        grades.setdefault(query_id, {})[passage_id] = grade
    if not grades:
        raise InputError(f"{path} holds no judgments.")
    return grades


def holds_judgments(path: Path) -> bool:
    """Whether a file of unknown kind is qrels."""
    with suppress(InputError):
        first = _first_source(path)
        if isinstance(first, dict) and list(first) != ["id", "text"]:
            record = Record(first)
            # A column `query` holds ids where it has no spaces and stands beside a grade.
            is_id = " " not in str(record.peek("query") or " ") and any(key in record for key in _GRADE_COLUMNS)
            has_text = (record.has("question") and not is_id) or record.has("passage_text")
            return _is_by_query(first, dict) or (_names_both_ids(record) and not has_text)
        with closing(_split_lines(path)) as lines:
            rows = [cells for _, cells in islice(lines, 20)]
        # With one tab, `7<tab>windows error 10` is a query. TREC's second column is the same on each line.
        is_query_list = first is not None and not all(re.fullmatch(r"Q?\d+", cells[1]) for cells in rows if cells[1:])
        has_grades = all(len(cells) in (3, 4) and re.fullmatch(r"-?\d{1,3}(?:\.\d*)?", cells[-1]) for cells in rows)
        has_ids = any(character.isdigit() for cells in rows for character in "".join(cells[:-1]))
        return len(set(map(len, rows))) == 1 and has_grades and has_ids and not is_query_list
    return False


def as_grade(value: Any) -> float:
    text = as_text(value)
    try:
        grade = float(as_flag(text) if text.isalpha() else text)
    except ValueError:
        grade = math.nan
    if not math.isfinite(grade):
        raise ValueError(f"the grade {text[:40]!r} is not a number")
    return int(grade) if grade.is_integer() else grade


def _judged_pairs(path: Path, column_use: ColumnUse) -> Iterator[_Judged]:
    first = _first_source(path)
    if _is_by_query(first, dict | list):
        return _from_objects(path)
    if first is None or (isinstance(first, dict) and list(first) == ["id", "text"]):
        return _from_lines(path)
    return _from_records(path, column_use)


def _first_source(path: Path) -> Any:
    """The first record, or None for a table without a header. One tab on each line reads as `id` and `text`."""
    with suppress(NoHeaderError), closing(read_file(path, _COLUMNS)) as records:
        return next((source for _, source in records), None)
    return None


def _is_by_query(source: Any, kinds: Any) -> bool:
    """BEIR and pytrec_eval hold judgments as `{query: {passage: grade}}`."""
    if not isinstance(source, dict) or not source or not all(isinstance(value, kinds) for value in source.values()):
        return False
    graded = [value for value in source.values() if isinstance(value, dict)]
    return all(_NUMBER.fullmatch(str(grade)) for passages in graded for grade in passages.values())


def _from_objects(path: Path) -> Iterator[_Judged]:
    for place, source in read_file(path):
        with blame(place):
            for query_id, passages in source.items():
                graded = passages if isinstance(passages, dict) else dict.fromkeys(as_texts(passages), 1)
                yield from ((query_id, passage_id, as_grade(grade)) for passage_id, grade in graded.items())


def _names_both_ids(record: Record) -> bool:
    return all(any(key in record for key in keys) for keys in (_QUERY_COLUMNS, _PASSAGE_COLUMNS))


def _from_records(path: Path, column_use: ColumnUse) -> Iterator[_Judged]:
    for place, record in with_fields(read_file(path, _COLUMNS), {}):
        if not _names_both_ids(record):
            raise InputError(f"{place} lacks a column such as `query_id` or `doc_id`. {record.listing()}")
        keys = [next(key for key in names if key in record) for names in (_QUERY_COLUMNS, _PASSAGE_COLUMNS)]
        grade_key = _grade_key(record, place)
        with blame(place):
            query_id, passage_id = (as_text(record[key]) for key in keys)
            if not query_id or not passage_id:
                raise ValueError("an id is missing")
            judged = query_id, passage_id, as_grade(record[grade_key]) if grade_key else 1
        column_use.add(record)
        yield judged


def _grade_key(record: Record, place: str) -> str | None:
    """None where the file lists only the relevant pairs. A column that may be the grade is never passed over."""
    named = [key for key in _GRADE_COLUMNS if key in record]
    others = record.filled(key for key in record if key not in (*_COLUMNS, *_ITERATION_COLUMNS))
    if "rank" in others and set(named) <= {"score"}:
        raise InputError(f"{place} has a `rank` and no column of grades, so it is a ranking and not judgments.")
    if not named and len(others) > 1:
        raise InputError(f"{place}: the grade could be {others[0]!r} or {others[1]!r}. Name its column `relevance`.")
    return next(iter(record.filled(named) or named or others), None)


def _from_lines(path: Path) -> Iterator[_Judged]:
    """By position: query, TREC's free column if there are four, passage, and the grade if there are three or four."""
    width = 0
    for place, cells in _split_lines(path):
        width = width or len(cells)
        if len(cells) != width or not 2 <= width <= 4:
            raise InputError(
                f"{place} has {len(cells)} field(s). Judgments have the same on every line: "
                "`query passage grade`, or TREC's `query 0 passage grade`."
            )
        with blame(place):
            judged = (cells[0], cells[1], 1) if width == 2 else (cells[0], cells[-2], as_grade(cells[-1]))
        yield judged


def _split_lines(path: Path) -> Generator[tuple[str, list[str]], None, None]:
    """The fields of each line, without comments, and without the header and titles above the first judgment."""
    with closing(read_lines(path)) as lines:
        texts = ((place, line.strip("\ufeff\r\n")) for place, line in lines)
        rows = ((place, _fields(text)) for place, text in texts if not re.fullmatch(r"[\s,;]*|#(\s.*|[^\t]*)", text))
        head = list(islice(rows, 5))
        has_grades = any(len(cells) > 2 and _NUMBER.fullmatch(cells[-1]) for _, cells in head)
        yield from dropwhile(lambda row: _is_heading(row[1], has_grades), head)
        yield from rows


def _is_heading(cells: list[str], has_grades: bool) -> bool:
    has_digits = any(character.isdigit() for character in cells[0] + cells[-1])
    return column_key(cells[0]) in _QUERY_COLUMNS or (has_grades and not has_digits)


def _fields(line: str) -> list[str]:
    """An id may hold spaces where tabs or commas separate the fields, and commas where white space does."""
    by_tabs, by_spaces = line.strip().split("\t"), line.split()
    if len(by_tabs) >= 3 and not re.fullmatch(r"\S+ +Q?0", by_tabs[0]):
        lacks_grade = len(by_tabs) == 3 and by_tabs[1] in ("0", "Q0") and line.endswith("\t")
        cells = [*by_tabs, ""] if lacks_grade else [cell for cell in by_tabs if cell]
    elif len(by_tabs) > 1 or (len(by_spaces) >= 3 and not re.search("[,;]", by_spaces[-2][-1] + by_spaces[-1])):
        cells = by_spaces
    else:
        separator = next((mark for mark in ";," if mark in line), None)
        cells = line.strip(",; ").split(separator)
    return [cell.strip().strip('"') for cell in cells]
