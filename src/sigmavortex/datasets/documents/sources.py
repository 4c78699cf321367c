"""From a folder, files, texts or a data frame to titled passages."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from numbers import Integral
from pathlib import Path
from typing import Any

from sigmavortex.datasets.containers.batch import Placed
from sigmavortex.datasets.containers.files import DATA_SUFFIXES, read_file, with_fields
from sigmavortex.datasets.corpora.chunks import DEFAULT_CHUNK_WORDS, WORD, TextBlock, cut, marked_blocks
from sigmavortex.datasets.corpora.passage_files import has_title_lines, passage_row
from sigmavortex.datasets.documents.formats import SUFFIXES, read_blocks
from sigmavortex.datasets.fields import FIELDS, blame
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.records import Passage

_NAME_WORDS = 12
_DAY = r"\d{4}-\d\d-\d\d"
_DATE_NAMES = ("date", "updated", "last_updated", "modified", "last_modified")
_DATE_LINE = re.compile(rf"^:?(?:{'|'.join(_DATE_NAMES).replace('_', '.')}): *[\"']?({_DAY})", re.I | re.M)
_HEAD_CHARACTERS = 2_000
_MOST_FILES_NAMED = 50
# Title, text, and the date or nothing.
_Document = tuple[str, list[TextBlock], str]


def is_document_source(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def file_of(title: str) -> str | None:
    """The file that a passage came from: `notes/lake.md` for the title `Lake Orvane (notes/lake.md)`."""
    inside = re.sub(f"^{_DAY}, ", "", title.partition(" (")[2].removesuffix(")"))
    return inside if inside.lower().endswith(SUFFIXES) else None


def read_documents(
    source: Any,
    chunk_words: int = DEFAULT_CHUNK_WORDS,
    overlap_sentences: int = 1,
    notes: Counter[str] | None = None,
    dates: bool = False,
) -> list[Passage]:
    """Passages from a folder, a file, a data frame, or a list of files, texts, passages or `title`/`text` mappings.

    A file's passages are titled `Heading (relative/path.md)`. Rows keep their own title. A text without one gets its
    opening words and a hash, unless it fits one passage: an untitled passage is its own document.
    `notes` counts the files that were skipped and the documents that were empty. With `dates`, a title also gets
    the date of a column, or of a line near the top of the file, such as `date: 2024-03-01`.
    """
    if not all(isinstance(each, Integral) for each in (chunk_words, overlap_sentences)):
        raise InputError("chunk_words and overlap_sentences must be whole numbers.")
    if chunk_words < 1 or overlap_sentences < 0:
        raise InputError("chunk_words must be at least 1, and overlap_sentences at least 0.")
    notes = Counter() if notes is None else notes
    passages: list[Passage] = []
    for title, blocks, day in _documents(_items(source), notes):
        day = day if dates else ""
        pieces = list(cut(f"{title} {day}", blocks, chunk_words, overlap_sentences))
        if not pieces:
            notes["documents_without_text"] += 1
            continue
        if not title and (len(pieces) > 1 or day):
            title = f"{_shortened(pieces[0])} ({fingerprint(*(block.text for block in blocks))[:8]})"
            pieces = list(cut(f"{title} {day}", blocks, chunk_words, overlap_sentences))
        if day:
            title = title.replace(" (", f" ({day}, ", 1) if " (" in title else f"{title} ({day})"
        passages += [Passage.of(title, piece) for piece in pieces]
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
    has_suffix = item.lower().endswith(SUFFIXES + DATA_SUFFIXES)
    return (has_suffix and len(item.split()) == 1) or ((has_suffix or os.sep in item) and os.access(item, os.F_OK))


def _documents(items: list[Any], notes: Counter[str]) -> Iterator[_Document]:
    paths = [item.expanduser() for item in items if isinstance(item, Path)]
    yield from _files(paths, notes)
    yield from _rows(
        (f"Item {number} of the corpus", item._asdict() if isinstance(item, Passage) else item)
        for number, item in enumerate(items, 1)
        if not isinstance(item, Path)
    )


def _rows(placed: Iterable[Placed]) -> Iterator[_Document]:
    records = list(with_fields(placed, {}))
    title_lines = has_title_lines(record for _, record in records)
    for place, record in records:
        _, title, text, _ = passage_row(place, record, title_lines)
        days = (day for name in _DATE_NAMES for day in re.findall(_DAY, str(record.get(name))))
        yield title, marked_blocks(text), max(days, default="")


def _files(paths: list[Path], notes: Counter[str]) -> Iterator[_Document]:
    for path in paths:
        if not os.access(path, os.F_OK):
            raise InputError(f"No such file or folder: {str(path)[:200]}. To pass texts, put them in a list.")
    paths = [path.resolve() if path.is_dir() else path.parent.resolve() / path.name for path in paths]
    root = paths and os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    unreadable = []
    for path in paths:
        if not is_document_source(path):
            yield from _rows(read_file(path, FIELDS["passage_text"]))
            continue
        for file in _documents_under(path, notes) if path.is_dir() else [path]:
            try:
                heading, blocks = read_blocks(file)
            except InputError as error:
                unreadable.append(str(error))
                continue
            if len(blocks) > 1 and blocks[0].level and blocks[0].text == _shortened(heading):
                del blocks[0]  # every chunk has it in its title
            name = heading or Path(file.stem if file.suffixes[-2:-1] == [".rst"] else file.name).stem.replace("_", " ")
            # The brackets of the name would be taken for those around the path.
            name = _shortened(re.sub(r"[()]", "", name)) or "Untitled"
            title = f"{name} ({file.relative_to(str(root)).as_posix()})".encode(errors="backslashreplace").decode()
            yield title, blocks, _date_line(file)
    if len(unreadable) > 1:
        more = [f"... and {len(unreadable) - _MOST_FILES_NAMED:,} more."] if unreadable[_MOST_FILES_NAMED:] else []
        opening = f"{len(unreadable):,} files cannot be read. Mend them, or move them out of the corpus."
        raise InputError("\n  ".join([opening, *unreadable[:_MOST_FILES_NAMED], *more]))
    if unreadable:
        raise InputError(unreadable[0])


def _date_line(file: Path) -> str:
    with file.open(encoding="utf-8-sig", errors="replace") as head:
        return max(_DATE_LINE.findall(head.read(_HEAD_CHARACTERS)), default="")


def _documents_under(folder: Path, notes: Counter[str]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        # Word keeps a `~$` file beside a document that is open.
        for file in (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))):
            if file.suffix.lower() in SUFFIXES and file.is_file():
                yield file
            else:
                notes["files_of_other_types"] += 1


def _shortened(text: str) -> str:
    return " ".join(WORD.findall(text)[:_NAME_WORDS])
