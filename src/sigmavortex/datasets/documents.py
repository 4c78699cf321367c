"""A user's own documents, cut into passages at sentence boundaries."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sigmavortex.datasets.corpus import passage_row, passage_rows
from sigmavortex.datasets.fields import blame, keyed
from sigmavortex.datasets.markup import SUFFIXES, read_prose
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.records import Passage
from sigmavortex.text import sentences

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".gz")
# A run without spaces counts as several words, so that no passage is unbounded.
_WORD = re.compile(r"\S{1,30}")
_NAME_WORDS = 12


def is_document_source(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def file_of(title: str) -> str | None:
    """The file that a passage came from: `notes/lake.md` for the title `Lake Orvane (notes/lake.md)`."""
    inside = title.partition(" (")[2].removesuffix(")")
    return inside if inside.lower().endswith(SUFFIXES) else None


def read_documents(
    source: Any, chunk_words: int = 120, overlap_sentences: int = 1, notes: Counter[str] | None = None
) -> list[Passage]:
    """Passages from a folder, a file, a data frame, or a list of files, texts, passages or `title`/`text` mappings.

    A file's passages are titled `Heading (relative/path.md)`. Rows keep their own title. A text without one gets its
    opening words and a hash, unless it fits one passage: an untitled passage is its own document.
    `notes` counts the files that were skipped and the documents that were empty.
    """
    if chunk_words < 1 or overlap_sentences < 0:
        raise InputError("chunk_words must be at least 1, and overlap_sentences at least 0.")
    notes = Counter() if notes is None else notes
    passages: list[Passage] = []
    for title, text in _documents(_items(source), notes):
        chunks = list(_chunks(text, chunk_words, overlap_sentences))
        if not chunks:
            notes["documents_without_text"] += 1
        if not title and len(chunks) > 1:
            title = f"{_shortened(chunks[0])} ({fingerprint(text)[:8]})"
        passages += [Passage.of(title, chunk) for chunk in chunks]
    if not passages:
        where = source if isinstance(source, str | os.PathLike) else "The corpus"
        raise InputError(f"{where} holds no text. Documents are {', '.join(SUFFIXES)} files; scans need OCR first.")
    return list(dict.fromkeys(passages))


def _items(source: Any) -> list[Any]:
    if isinstance(source, str | os.PathLike):
        return [Path(source)]
    if hasattr(source, "to_pylist"):  # Arrow
        return source.to_pylist()
    if hasattr(source, "iterrows"):  # pandas
        return source.astype(object).where(source.notna(), None).rename(columns=str).to_dict("records")
    if isinstance(source, dict):
        return [{"title": title, "text": text} for title, text in source.items()]
    with blame("The corpus"):
        return [Path(item) if _names_a_file(item) else item for item in source]


def _names_a_file(item: Any) -> bool:
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    has_suffix = item.lower().endswith(SUFFIXES + _TABLE_SUFFIXES)
    return (has_suffix and len(item.split()) == 1) or ((has_suffix or os.sep in item) and os.access(item, os.F_OK))


def _documents(items: list[Any], notes: Counter[str]) -> Iterator[tuple[str, str]]:
    paths = [item.expanduser() for item in items if isinstance(item, Path)]
    yield from _files(paths, notes)
    for number, item in enumerate(items, 1):
        if isinstance(item, Path):
            continue
        record = item._asdict() if isinstance(item, Passage) else {"text": item} if isinstance(item, str) else item
        with blame(place := f"Item {number} of the corpus"):
            _, title, text = passage_row(place, keyed(record, {}))
        yield title, text


def _files(paths: list[Path], notes: Counter[str]) -> Iterator[tuple[str, str]]:
    for path in paths:
        if not os.access(path, os.F_OK):
            raise InputError(f"No such file or folder: {str(path)[:200]}. To pass texts, put them in a list.")
    paths = [path.resolve() if path.is_dir() else path.parent.resolve() / path.name for path in paths]
    root = paths and os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    for path in paths:
        if not is_document_source(path):
            yield from ((title, text) for _, title, text in passage_rows(path, {}))
            continue
        for file in _documents_under(path, notes) if path.is_dir() else [path]:
            heading, text = read_prose(file)
            name = heading or Path(file.stem if file.suffixes[-2:-1] == [".rst"] else file.name).stem.replace("_", " ")
            # The brackets of the name would be taken for those around the path.
            name = _shortened(re.sub(r"[()]", "", name)) or "Untitled"
            yield f"{name} ({file.relative_to(str(root)).as_posix()})".encode(errors="backslashreplace").decode(), text


def _documents_under(folder: Path, notes: Counter[str]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if file.suffix.lower() in SUFFIXES and file.is_file():
                yield file
            else:
                notes["files_of_other_types"] += 1


def _shortened(text: str) -> str:
    return " ".join(_WORD.findall(text)[:_NAME_WORDS])


def _chunks(text: str, chunk_words: int, overlap_sentences: int) -> Iterator[str]:
    chunk: list[tuple[str, int]] = []
    for piece, length in _pieces(text, chunk_words):
        if sum(words for _, words in chunk) + length > chunk_words:
            yield " ".join(sentence for sentence, _ in chunk)
            chunk = chunk[max(0, len(chunk) - overlap_sentences) :]
            while sum(words for _, words in chunk) + length > chunk_words:
                del chunk[0]
        chunk.append((piece, length))
    if chunk:
        yield " ".join(sentence for sentence, _ in chunk)


def _pieces(text: str, chunk_words: int) -> Iterator[tuple[str, int]]:
    """The sentences, each with its length in words. One that is longer than a chunk is cut between words."""
    for sentence in sentences(text):
        spans = [word.span() for word in _WORD.finditer(sentence)]
        for start in range(0, len(spans), chunk_words):
            part = spans[start : start + chunk_words]
            yield " ".join(sentence[part[0][0] : part[-1][1]].split()), len(part)
