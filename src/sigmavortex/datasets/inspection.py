"""What the readers understand of a file, before any job runs on it."""

from collections import Counter
from pathlib import Path
from typing import Any

from sigmavortex.datasets.corpus import Corpus
from sigmavortex.datasets.documents import is_document_source, read_documents
from sigmavortex.datasets.examples import read_judgments, read_question_file
from sigmavortex.datasets.files import first_record
from sigmavortex.datasets.layouts import holds_questions
from sigmavortex.datasets.loading import assemble, build_corpus
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError


def describe(spec: DatasetSpec) -> dict[str, Any]:
    """Always `format`, `questions`, `passages` and `notes`, and what else the kind of file has."""
    spec = spec.resolved(Path.cwd())
    path = spec.path
    if path is None or "question" in spec.columns or (path.is_dir() and any(path.rglob("*.parquet"))):
        return _describe_questions(spec)
    notes: Counter[str] = Counter()
    if is_document_source(path) and not _is_question_table(path):
        return _describe_corpus("documents", Corpus(read_documents(path, notes=notes)), notes)
    if "passage_text" not in spec.columns:
        fields = first_record(path)
        if not fields:
            raise InputError(f"{path} holds no records.")
        if holds_questions(fields):
            return _describe_questions(spec)
        if {"query_id", "corpus_id"} <= fields.keys():
            judged = read_judgments(path)
            counts = {"judged_questions": len(judged), "gold_passages": sum(map(len, judged.values()))}
            return {"format": "qrels", "questions": 0, "passages": 0, **counts, "notes": {}}
    return _describe_corpus("passages", Corpus(file=path, columns=spec.columns), notes)


def _is_question_table(path: Path) -> bool:
    """Spreadsheets save tab-separated tables as .txt."""
    try:
        return path.suffix.lower() == ".txt" and len(fields := first_record(path)) > 1 and holds_questions(fields)
    except InputError:
        return False


def _describe_corpus(format: str, corpus: Corpus, notes: Counter[str]) -> dict[str, Any]:
    passages = (passage for _, passage in corpus.numbered(notes))
    first = next(passages, None)
    count = sum(1 for _ in passages) + bool(first)
    shown = {"first_passage": first._asdict()} if first else {}
    return {"format": format, "questions": 0, "passages": count, **shown, "notes": dict(+notes)}


def _describe_questions(spec: DatasetSpec) -> dict[str, Any]:
    file = read_question_file(spec)
    has_corpus = bool(file.paragraphs or spec.corpus)
    dataset = assemble(spec, file, build_corpus(spec, file) if has_corpus else Corpus())
    passages = sum(1 for _ in dataset.passages())
    first = dataset.questions[0]
    if not has_corpus:
        dataset.notes.pop("gold_not_in_corpus", None)
    return {
        "format": dataset.format,
        "questions": len(dataset.questions),
        "passages": passages,
        "scorer": dataset.scorer,
        "gold_match": dataset.gold_match if has_corpus else None,
        "first_question": {"id": first.id, "question": first.text, "answers": list(first.answers)},
        "notes": dataset.notes,
    }
