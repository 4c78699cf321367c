"""What the readers understand of a file, before any job runs on it."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from sigmavortex.datasets.containers.files import first_records
from sigmavortex.datasets.corpora.chunks import DEFAULT_CHUNK_WORDS
from sigmavortex.datasets.corpora.corpus import Corpus
from sigmavortex.datasets.documents import is_document_source, read_documents
from sigmavortex.datasets.fields import QUESTION_FIELDS, ColumnUse, Record
from sigmavortex.datasets.judgments.qrels import holds_judgments, read_judgments
from sigmavortex.datasets.loading import assemble, build_corpus
from sigmavortex.datasets.questions.layouts import holds_questions, is_id_and_text
from sigmavortex.datasets.questions.question_files import read_question_file
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError

_SAMPLED_RECORDS = 20
_PASSAGES_NAME = re.compile(r"corpus|collection|passage|psgs|doc|chunk", re.IGNORECASE)
_QUERIES_NAME = re.compile(r"quer|question|topic", re.IGNORECASE)


def describe(spec: DatasetSpec) -> dict[str, Any]:
    """Always `format`, `questions`, `passages` and `notes`, and what else the kind of file has."""
    has_card, spec = spec.card is not None, spec.resolved(Path.cwd())
    path = spec.path
    is_named_as_questions = spec.corpus or spec.qrels or any(field in QUESTION_FIELDS for field in spec.columns)
    if path is None or has_card or is_named_as_questions or (path.is_dir() and any(path.rglob("*.parquet"))):
        return _describe_questions(spec)
    if not path.is_dir() and not spec.columns and holds_judgments(path):
        return _describe_judgments(path)
    notes: Counter[str] = Counter()
    if is_document_source(path) and not _is_question_table(path):
        passages = read_documents(path, spec.chunk_words or DEFAULT_CHUNK_WORDS, notes=notes)
        return _describe_corpus("documents", Corpus(passages), notes)
    if "passage_text" not in spec.columns:
        records = first_records(path, _SAMPLED_RECORDS, sheet=spec.sheet)
        if not records:
            raise InputError(f"{path} holds no records.")
        if spec.sheet or _are_questions(records, path):
            return _describe_questions(spec)
    return _describe_corpus("passages", Corpus(file=path, columns=spec.columns, chunk_words=spec.chunk_words), notes)


def _is_question_table(path: Path) -> bool:
    """Spreadsheets save tab-separated tables as .txt."""
    try:
        records = first_records(path, _SAMPLED_RECORDS) if path.suffix.lower() == ".txt" else []
    except InputError:
        return False
    return bool(records) and len(records[0]) > 1 and _are_questions(records, path)


def _are_questions(records: list[Record], path: Path) -> bool:
    """A job says which of its files holds the questions. Here a file of ids and texts goes by its name or its look."""
    if any(map(holds_questions, records)):
        return True
    if not all(map(is_id_and_text, records)):
        return False
    says_queries, says_passages = (bool(name.search(path.name)) for name in (_QUERIES_NAME, _PASSAGES_NAME))
    if says_queries or says_passages:
        return says_queries
    texts = [str(record.peek("text")).strip() for record in records]
    return sum(len(text) < 200 and not text.endswith((".", "!", "。")) for text in texts) > len(texts) / 2


def _columns(column_use: ColumnUse, prefix: str = "") -> dict[str, list[str]]:
    return {f"{prefix}columns_used": column_use.used, f"{prefix}columns_not_used": column_use.unused}


def _describe_judgments(path: Path) -> dict[str, Any]:
    column_use = ColumnUse()
    judged = read_judgments(path, column_use)
    grades = Counter(grade for passages in judged.values() for grade in passages.values())
    return {
        "format": "qrels",
        "questions": 0,
        "passages": 0,
        "judged_questions": len(judged),
        "gold_passages": sum(count for grade, count in grades.items() if grade > 0),
        "grades": {str(grade): grades[grade] for grade in sorted(grades)},
        **_columns(column_use),
        "notes": {},
    }


def _describe_corpus(format: str, corpus: Corpus, notes: Counter[str]) -> dict[str, Any]:
    count, shown = 0, {}
    for batch in corpus.batches(notes):
        if batch.passages and not count:
            source_id = {"source_id": batch.source_ids[0]} if batch.source_ids[0] else {}
            shown = {"first_passage": batch.passages[0]._asdict() | source_id}
        count += len(batch.passages)
    columns = _columns(corpus.passage_file.column_use) if corpus.passage_file else {}
    return {"format": format, "questions": 0, "passages": count, **shown, **columns, "notes": dict(+notes)}


def _describe_questions(spec: DatasetSpec) -> dict[str, Any]:
    file = read_question_file(spec)
    has_corpus = bool(file.paragraphs or spec.corpus)
    dataset = assemble(spec, file, build_corpus(spec, file) if has_corpus else Corpus())
    passages = sum(1 for _ in dataset.passages())
    first, passage_file = dataset.questions[0], dataset.corpus.passage_file
    return {
        "format": dataset.format,
        "questions": len(dataset.questions),
        "passages": passages,
        "gold_passages": sum(len(question.gold_ids) for question in dataset.questions),
        "scorer": dataset.scorer,
        "gold_match": dataset.gold_match if has_corpus else None,
        "first_question": {"id": first.id, "question": first.text, "answers": list(first.answers)},
        **_columns(file.column_use),
        **(_columns(passage_file.column_use, "corpus_") if passage_file else {}),
        "notes": dataset.notes,
        **({"caveats": list(dataset.caveats)} if dataset.caveats else {}),
    }
