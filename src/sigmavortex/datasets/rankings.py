"""Reads the rankings that another tool wrote: a TREC run, or records that list their retrieved passages."""

import math
import re
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from sigmavortex.datasets.examples import question_text
from sigmavortex.datasets.fields import FIELDS, Record, blame, has_column
from sigmavortex.datasets.files import read_file, read_lines
from sigmavortex.datasets.limits import check_question_count
from sigmavortex.datasets.passage_files import has_title_lines, passage_row
from sigmavortex.datasets.values import as_list, as_text, decoded
from sigmavortex.errors import InputError

# Passages ranked below this are left out, as trec_eval's usual depth does.
DEEPEST = 1000
# FlashRAG's, DPR's, RAGAS's, DeepEval's and Pyserini's columns, and those that hold nothing but ids.
_PASSAGE_LISTS = ("retrieval_result", "ctxs", "retrieved_contexts", "retrieval_context", "contexts")
_ID_LISTS = ("ranked_ids", "retrieved_ids", "retrieved_context_ids")
_LISTS = ("ranking", *_PASSAGE_LISTS, *_ID_LISTS)
_RECORDS_LOOKED_AT = 20
_SCORE = re.compile(r"-?\d+(\.\d*)?([eE][-+]?\d+)?")


class Ranked(NamedTuple):
    """A passage as the file gives it: by the corpus's own id, by its text, or both."""

    source_id: str
    title: str = ""
    text: str = ""


class Ranking(NamedTuple):
    id: str
    question: str
    passages: list[Ranked]


def holds_rankings(path: Path, columns: Mapping[str, str]) -> bool:
    if is_trec_run(path):
        return True
    with closing(read_file(path, _LISTS)) as records:
        first = [source for _, source in islice(records, _RECORDS_LOOKED_AT) if isinstance(source, dict)]
    return any(_is_by_query(source) or _list_key(_record(source, columns)) for source in first)


def read_rankings(path: Path, columns: Mapping[str, str]) -> list[Ranking]:
    """`columns` may name those that hold the `id`, the `question` and the `ranking`."""
    if is_trec_run(path):
        return _from_trec(path)
    rankings: list[Ranking] = []
    title_lines: bool | None = None
    for place, source in read_file(path, _LISTS):
        with blame(place):
            if _is_by_query(source):
                rankings += [_by_score(query_id, scores) for query_id, scores in source.items()]
                continue
            record = _record(source, columns)
            entries = _entries(record)[:DEEPEST]
            if entries and title_lines is None:
                title_lines = has_title_lines(entries)
            passages = [_ranked(place, entry, bool(title_lines)) for entry in entries]
            rankings.append(Ranking(as_text(record.pick("id")), question_text(record.pick("question")), passages))
        check_question_count(len(rankings), place)
    return rankings


def is_trec_run(path: Path) -> bool:
    """TREC's `query Q0 passage rank score tag`, or MS MARCO's `query passage rank`."""
    with suppress(InputError), closing(_split_lines(path)) as lines:
        rows = [fields for _, fields in islice(lines, _RECORDS_LOOKED_AT)]
        return bool(rows) and all(map(_is_trec_line, rows[:1] if len(rows[0]) == 6 else rows))
    return False


def _is_trec_line(fields: list[str]) -> bool:
    rank = fields[3] if len(fields) == 6 else fields[2] if len(fields) == 3 else ""
    return rank.isdecimal() and fields[0][0] not in "{["


def _split_lines(path: Path) -> Generator[tuple[str, list[str]], None, None]:
    with closing(read_lines(path)) as lines:
        yield from ((place, fields) for place, line in lines if (fields := line.lstrip("\ufeff").split()))


def _from_trec(path: Path) -> list[Ranking]:
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for place, fields in _split_lines(path):
        if not _is_trec_line(fields):
            raise InputError(f"{place} is not a line of a TREC run: `query Q0 passage rank score tag`.")
        with blame(place):
            passage_id, score = (fields[2], float(fields[4])) if len(fields) == 6 else (fields[1], -int(fields[2]))
            scores[fields[0]].setdefault(passage_id, score)
    with blame(path):
        return [_by_score(query_id, by_passage) for query_id, by_passage in scores.items()]


def _by_score(query_id: str, given: Mapping[str, Any]) -> Ranking:
    """As trec_eval orders them: by falling score, and ties by falling id."""
    scores = {passage_id: float(score) for passage_id, score in given.items()}
    if not all(map(math.isfinite, scores.values())):
        raise ValueError(f"a score of question {query_id!r} is not finite")
    best = sorted(scores, key=lambda passage_id: (scores[passage_id], passage_id), reverse=True)[:DEEPEST]
    return Ranking(query_id, "", list(map(Ranked, best)))


def _is_by_query(source: Any) -> bool:
    """BEIR and pytrec_eval hold a run as `{query: {passage: score}}`."""
    if not isinstance(source, dict) or not all(isinstance(scores, dict) for scores in source.values()):
        return False
    values = [score for scores in source.values() for score in scores.values()]
    return bool(values) and "answer" not in source and all(_SCORE.fullmatch(str(score)) for score in values)


def _record(source: Any, columns: Mapping[str, str]) -> Record:
    mapped = {field: columns[field] for field in ("id", "question", "ranking") if field in columns}
    record = Record(source, {field: column for field, column in mapped.items() if has_column(source, [column])})
    record.lift("output")  # FlashRAG keeps `retrieval_result` there
    return record


def _list_key(record: Record) -> str | None:
    return next(iter(record.filled(_LISTS)), None)


def _entries(record: Record) -> list[Record]:
    if not (key := _list_key(record)):
        return []
    # A bare value is a text or an id, by the column that lists it.
    field = "text" if key in _PASSAGE_LISTS else "id"
    listed = as_list(decoded(record[key]))
    return [Record(entry if isinstance(entry, dict) else {field: entry}) for entry in listed]


def _ranked(place: str, entry: Record, title_lines: bool) -> Ranked:
    if entry.key_of("passage_text"):
        return Ranked(*passage_row(place, entry, title_lines)[:3])
    if not entry.has("passage_id"):
        raise ValueError(f"a passage has neither a text nor an id, such as `{FIELDS['passage_id'][1]}`")
    return Ranked(as_text(entry.pick("passage_id")))


def spellings_of(name: str) -> Iterator[str]:
    """An id as it stands, and then as it was before `export` percent-encoded its white space."""
    yield from dict.fromkeys((name, unquote(name)))
