"""The rankings that another tool wrote: as a list in each record, or as a row for each passage, as in a TREC run."""

import math
import re
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from sigmavortex.datasets.containers.files import read_lines
from sigmavortex.datasets.corpora.passage_files import passage_row
from sigmavortex.datasets.fields import FIELDS, Record, blame
from sigmavortex.datasets.survey import RECORDS_SURVEYED
from sigmavortex.datasets.values import as_list, as_text, decoded, id_spellings
from sigmavortex.errors import InputError

# Passages ranked below this are left out, as trec_eval's usual depth does.
DEEPEST = 1000
# FlashRAG's, DPR's, RAGAS's, DeepEval's and Pyserini's columns, and those that hold nothing but ids.
TEXT_LISTS = ("retrieval_result", "ctxs", "retrieved_contexts", "retrieval_context", "contexts")
LISTS = ("ranking", *TEXT_LISTS, "ranked_ids", "retrieved_ids", "retrieved_context_ids")
_SCORE = re.compile(r"-?\d+(\.\d*)?([eE][-+]?\d+)?")
_RANK = re.compile(r"\d+(\.0)?")


class Ranked(NamedTuple):
    """A passage as the file gives it: by the corpus's own id, by its text, or both."""

    source_id: str
    title: str = ""
    text: str = ""


class RankedPassage(NamedTuple):
    """A row of a file that has one for each passage."""

    passage: Ranked
    score: float | None = None
    rank: float | None = None

    @classmethod
    def of(cls, passage: Ranked, score: Any, rank: Any = None) -> "RankedPassage":
        numbers = [float(text) if (text := as_text(value)) else None for value in (score, rank)]
        if not all(number is None or math.isfinite(number) for number in numbers):
            raise ValueError("a score is not finite")
        return cls(passage, *numbers)


def in_order(hits: list[RankedPassage]) -> tuple[Ranked, ...]:
    """As trec_eval orders them: by falling score, and ties by falling id. Without scores, by rank or as listed."""
    if all(hit.score is not None for hit in hits):
        hits = sorted(hits, key=lambda hit: (hit.score, hit.passage), reverse=True)
    elif all(hit.rank is not None for hit in hits):
        hits = sorted(hits, key=lambda hit: hit.rank or 0)
    return tuple(dict.fromkeys(hit.passage for hit in hits))[:DEEPEST]


def scores_contradict_ranks(hits: list[RankedPassage]) -> bool:
    """Whether a later rank has a higher score, as with distances, or the scores are one constant."""
    ranked = sorted((hit.rank, -hit.score) for hit in hits if hit.rank is not None and hit.score is not None)
    steps = [later[1] - earlier[1] for earlier, later in pairwise(ranked) if later[0] > earlier[0]]
    return bool(steps) and (min(steps) < 0 or not any(steps))


def is_trec_run(path: Path) -> bool:
    """TREC's `query Q0 passage rank score tag`, or MS MARCO's `query passage rank`."""
    with suppress(InputError), closing(_rows(path)) as rows:
        first = [cells for _, cells in islice(rows, RECORDS_SURVEYED)]
        return bool(first) and all(map(_is_trec_line, first[:1] if len(first[0]) == 6 else first))
    return False


def trec_hits(path: Path) -> Iterator[tuple[str, RankedPassage]]:
    """Each line's question and passage."""
    for place, cells in _rows(path):
        if not _is_trec_line(cells):
            raise InputError(f"{place} is not a line of a TREC run: `query Q0 passage rank score tag`.")
        passage_id, rank, score = cells[2:5] if len(cells) == 6 else (*cells[1:], "")
        with blame(place):
            yield cells[0], RankedPassage.of(Ranked(passage_id), score, rank)


def _is_trec_line(cells: list[str]) -> bool:
    rank = cells[3] if len(cells) == 6 else cells[2] if len(cells) == 3 else ""
    return bool(_RANK.fullmatch(rank)) and cells[0][0] not in "{["


def _rows(path: Path) -> Generator[tuple[str, list[str]], None, None]:
    """Each line's cells. A `Q0` shows where a run's columns are, so a header and an index before them are left out."""
    with closing(read_lines(path)) as lines:
        rows = ((place, cells) for place, line in lines if (cells := _cells(line.lstrip("\ufeff"))))
        head = list(islice(rows, 2))
        has_header = len(head) == 2 and head[1][1][1:2] == ["Q0"] and not _is_run_line(head[0][1])
        yield from chain(head[has_header:], rows)


def _is_run_line(cells: list[str]) -> bool:
    return cells[1:2] == ["Q0"] and _is_trec_line(cells)


def _cells(line: str) -> list[str]:
    cells = line.strip().split(",") if ",Q0," in line else line.split()
    return cells[1:] if len(cells) == 7 and cells[2] == "Q0" else cells


def is_by_query(source: Any) -> bool:
    """BEIR and pytrec_eval hold a run as `{query: {passage: score}}`."""
    if not isinstance(source, dict) or not all(isinstance(scores, dict) for scores in source.values()):
        return False
    values = [score for scores in source.values() for score in scores.values()]
    return bool(values) and "answer" not in source and all(_SCORE.fullmatch(str(score)) for score in values)


def by_score(scores: dict[str, Any]) -> tuple[Ranked, ...]:
    return in_order([RankedPassage.of(Ranked(passage_id), score) for passage_id, score in scores.items()])


def listed_passages(value: Any, are_texts: bool) -> list[Record]:
    """The passages of a record's list, of its lists of several searches, or of its object of ids and scores."""
    if is_by_query({"": (value := decoded(value))}):
        return [Record({"id": passage.source_id}) for passage in by_score(value)]
    entries = list(islice(_entries(value), DEEPEST))
    field = "text" if are_texts or any(map(is_prose, entries)) else "id"
    return [Record(entry if isinstance(entry, dict) else {field: entry}) for entry in entries]


def _entries(value: Any) -> Iterator[Any]:
    for item in as_list(value):
        if not isinstance(item, list):
            yield item
        elif len(item) == 2 and _is_score(item[1]):  # a passage with its score
            yield item[0]
        else:
            yield from _entries(item)


def _is_score(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, str) and "." in value and bool(_SCORE.fullmatch(value)))


def is_prose(value: Any) -> bool:
    """Whether a bare value is a passage's text. An id may be a title, which is shorter and is no sentence."""
    count = len(value.split()) if isinstance(value, str) else 0
    return count > 12 or (count > 3 and value.rstrip().endswith(".")) or (count > 0 and "。" in value)


def ranked_passage(place: str, entry: Record, title_lines: bool) -> Ranked:
    if entry.key_of("passage_text"):
        return Ranked(*passage_row(place, entry, title_lines)[:3])
    if not entry.has("passage_id"):
        raise ValueError(f"a passage has neither a text nor an id, such as `{FIELDS['passage_id'][1]}`")
    return Ranked(as_text(entry.pick("passage_id")))


def spellings_of(name: str) -> Iterator[str]:
    """An id as it stands, as it was before `export` percent-encoded its white space, and before pandas added `.0`."""
    yield from dict.fromkeys((name, unquote(name), *id_spellings(name)))
