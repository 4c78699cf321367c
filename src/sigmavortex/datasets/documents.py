"""A user's own documents, cut into passages at sentence boundaries."""

from pathlib import Path
from typing import Any

from sigmavortex.errors import InputError
from sigmavortex.records import Passage

SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst", ".pdf")


def is_document_source(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def read_documents(source: Any, chunk_words: int = 120, overlap_sentences: int = 1) -> list[Passage]:
    raise InputError("Folders of documents cannot be read yet.")
