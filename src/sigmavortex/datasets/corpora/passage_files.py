"""The rows of a passage file, in batches."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, filterfalse, islice, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from sigmavortex.datasets.containers.batch import Batch
from sigmavortex.datasets.containers.files import columns_for, read_batches, with_fields
from sigmavortex.datasets.fields import DOCUMENT_ID_COLUMNS, FIELDS, PASSAGE_FIELDS, ColumnUse, Record, blame
from sigmavortex.datasets.values import as_text
from sigmavortex.errors import InputError

# How many rows decide whether `contents` starts with a title.
_SAMPLED_ROWS = 200
# How many rows `special_rules` looks at, so that naming the index of a huge corpus takes seconds.
_SURVEYED_ROWS = 1_000_000
_SENTENCE_END = re.compile(r"[.!?,;:。！？，；：][\"'”’)]?$")


class Rows(NamedTuple):
    """Consecutive rows, column by column. What a row lacks is empty."""

    ids: Sequence[str]
    titles: Sequence[str]
    texts: Sequence[str]
    # Where a corpus names both a chunk and the document that it was cut from.
    document_ids: Sequence[str]


class PassageFile:
    def __init__(self, path: Path, columns: Mapping[str, str]) -> None:
        self.path = path
        self.mapping = {field: column for field, column in columns.items() if field in PASSAGE_FIELDS}
        # Of the rows that have been read so far.
        self.column_use = ColumnUse()
        self._special_rules: list[str] | None = None

    def batches(self) -> Iterator[Rows]:
        rules: set[str] = set()
        count = 0
        with closing(read_batches(self.path, columns_for("passage_text", self.mapping))) as batches:
            head = _take_rows(batches, _SAMPLED_ROWS)
            sample = with_fields(chain.from_iterable(batch.placed() for batch in head), self.mapping)
            title_lines = has_title_lines(record for _, record in sample)
            for batch in chain(head, batches):
                rows = self._uniform_rows(batch, title_lines) or self._mixed_rows(batch, title_lines)
                if count < _SURVEYED_ROWS:
                    rules |= _rules_applied(batch, rows, title_lines or "passage_text" in self.mapping)
                count += len(rows.ids)
                if count >= _SURVEYED_ROWS:
                    self._special_rules = sorted(rules)
                yield rows
        self._special_rules = sorted(rules)
        if count:
            self.column_use.check_mapping(self.path, self.mapping)

    def special_rules(self) -> list[str]:
        """The rules by which this file has other passages than a plain reading of it gives.

        They are part of a corpus's fingerprint, so that an index made from the plain reading is not taken for its own.
        """
        batches = self.batches()
        while self._special_rules is None:
            next(batches, None)
        return self._special_rules

    def _mixed_rows(self, batch: Batch, title_lines: bool) -> Rows:
        rows = []
        for place, record in with_fields(batch.placed(), self.mapping):
            rows.append(passage_row(place, record, title_lines))
            self.column_use.add(record)
        return Rows(*zip(*rows, strict=True))

    def _uniform_rows(self, batch: Batch, title_lines: bool) -> Rows | None:
        """The same as `_mixed_rows`, a column at a time. None unless all records hold each field in the same column."""
        first = batch.records[0]
        if type(first) is not dict or any(column not in first for column in self.mapping.values()):
            return None
        if not all(type(source) is dict and source.keys() == first.keys() for source in batch.records):
            return None
        record = Record(first, self.mapping)
        passage_row(batch.place(0), record, title_lines)
        keys = [*map(record.key_of, PASSAGE_FIELDS), _document_key(record)]
        try:
            columns = [_texts(batch.records, record.column(key) if key else None) for key in keys]
        except ValueError:
            return None
        for field, column in zip(PASSAGE_FIELDS, columns, strict=False):
            # A blank value may have to be filled from another column, and a blank mapped one has to be noticed.
            needs_care = field in self.mapping or sum(name in record for name in FIELDS[field]) > 1
            if needs_care and "" in column:
                return None
        self.column_use.add(record)
        ids, titles, texts, document_ids = columns
        if keys[2] == "contents":
            contents = map(itemgetter(record.column("contents")), batch.records)
            pairs = list(map(_title_and_text, titles, texts, contents, repeat(title_lines)))
            titles, texts = [title for title, _ in pairs], [text for _, text in pairs]
        return Rows(ids, titles, texts, document_ids)


def passage_row(place: str, record: Record, title_lines: bool) -> tuple[str, str, str, str]:
    """The id, title, text and document id of one record. See `has_title_lines`."""
    if record.mapped.get("passage_text") in record.absent_columns:
        raise InputError(f"{place} has no column {record.mapped['passage_text']!r}. {record.listing()}")
    if not record.key_of("passage_text") and not (record.has("passage_title") and _is_bare(record)):
        raise InputError(
            f"{place} has no text column. {record.listing()} "
            "Name yours with `columns: {passage_text: NAME}`, or for questions `columns: {question: NAME}`."
        )
    with blame(place):
        passage_id, title, text = (as_text(record.pick(field)) for field in PASSAGE_FIELDS)
        if record.key_of("passage_text") == "contents":
            title, text = _title_and_text(title, text, record["contents"], title_lines)
        return passage_id, title, text, as_text(record[key]) if (key := _document_key(record)) else ""


def _is_bare(record: Record) -> bool:
    """Whether the record has nothing but an id and a title, so that no text can be hiding under another name."""
    return set(record.filled(record)) <= {*FIELDS["passage_id"], *FIELDS["passage_title"]}


def _document_key(record: Record) -> str | None:
    if "passage_id" in record.mapped:
        return None
    return next((key for key in DOCUMENT_ID_COLUMNS if key in record and key != record.key_of("passage_id")), None)


def has_title_lines(records: Iterable[Record]) -> bool:
    """Whether the first line of `contents` is a title, as in FlashRAG's corpora. In AutoRAG's it is text."""
    sample = islice(records, _SAMPLED_ROWS)
    texts = [contents.strip() for record in sample if isinstance(contents := record.peek("contents"), str)]
    votes = [_is_title(*text.split("\n", 1)) for text in texts if "\n" in text]
    return sum(votes) > len(votes) / 2


def _is_title(line: str, rest: str) -> bool:
    line, word_count = line.strip(), len(line.split())
    if _is_in_quotes(line):
        return True
    # A short title may end in a mark, as `Acme Inc.` and `Airplane!` do.
    is_sentence = _SENTENCE_END.search(line) and not (word_count <= 4 and line.istitle())
    is_wrapped = word_count > 6 and rest.lstrip()[:1].islower()
    return len(line) <= 200 and not is_sentence and not is_wrapped


def _is_in_quotes(line: str) -> bool:
    return len(line) > 1 and line[0] == line[-1] == '"'


def _title_and_text(title: str, text: str, contents: Any, title_lines: bool) -> tuple[str, str]:
    """Takes the first line off the text where it is the title."""
    first, _, rest = text.partition("\n")
    if not rest or contents[0] == "\n":
        return title, text
    first = first.strip()
    if _is_in_quotes(first):
        first = first[1:-1].replace('""', '"')
    return (first, rest.lstrip()) if (title == first if title else title_lines) else (title, text)


def _texts(records: Sequence[Any], column: str | None) -> list[str]:
    """`as_text` for a whole column."""
    if column is None:
        return [""] * len(records)
    texts = [value.strip() if type(value) is str else as_text(value) for value in map(itemgetter(column), records)]
    for text in filterfalse(str.isascii, texts):
        text.encode()  # JSON can spell half a surrogate pair, which is no text
    return texts


def _take_rows(batches: Iterator[Batch], count: int) -> list[Batch]:
    """The first batches, until they hold `count` rows. Eight are enough where rows are very long."""
    taken: list[Batch] = []
    while count > 0 and len(taken) < 8 and (batch := next(batches, None)):
        taken.append(batch)
        count -= len(batch.records)
    return taken


def _rules_applied(batch: Batch, rows: Rows, title_lines: bool) -> set[str]:
    rules = {"unquoted"} if batch.is_unquoted else set()
    if "" in rows.texts and any(title and not text for title, text in zip(rows.titles, rows.texts, strict=True)):
        rules.add("title_only")
    first = batch.records[0]
    if not title_lines and isinstance(first, dict) and Record(first).key_of("passage_text") == "contents":
        untitled = (text for title, text in zip(rows.titles, rows.texts, strict=True) if not title)
        rules |= {"first_line_is_text"} if any("\n" in text for text in untitled) else set()
    return rules
