"""Finds the queries, corpus and judgments of a folder as BEIR, MS MARCO or AutoRAG lays it out."""

import re
from pathlib import Path
from typing import NamedTuple

from sigmavortex.errors import InputError

# The stem, then perhaps a split, then the suffixes of a data file: `queries.dev.small.tsv.gz`.
_DATA_FILE = r"(?:{})(?:\.[\w-]+)*?\.(?:jsonl?|[ct]sv|parquet|xlsx)(?:\.(?:gz|bz2|xz))?"
_QUERIES = _DATA_FILE.format("queries|qa")
_CORPUS = _DATA_FILE.format("corpus|collection")
_BEIR_QUERIES = r"queries\.jsonl(?:\.(?:gz|bz2|xz))?"
_QRELS = r"(?!.*\.(?:py|md|sh|log|bak)$)(?:.*[._-])?qrels?(?:[._-].*)?"


class Companions(NamedTuple):
    queries: Path
    corpus: Path | None
    qrels: Path | None


def companions_of(path: Path, split: str | None, needs_qrels: bool) -> Companions | None:
    """For such a folder, or for BEIR's `queries.jsonl` in one. None for any other path."""
    if not path.is_dir() and not re.fullmatch(_BEIR_QUERIES, path.name):
        return None
    folder = path if path.is_dir() else path.parent
    corpora = _files(folder, _CORPUS)
    queries = _files(folder, _BEIR_QUERIES)[:1] if path.is_dir() else [path]
    if not queries and corpora:
        queries = _files(folder, _QUERIES)
    if not queries:
        return None
    corpus = min(corpora, key=lambda file: not file.name.startswith("corpus.jsonl"), default=None)
    chosen = queries[0] if len(queries) == 1 else _of_split(queries, split, "path")
    return Companions(chosen, corpus, _qrels(folder, split) if needs_qrels else None)


def _qrels(folder: Path, split: str | None) -> Path | None:
    files = _files(folder / "qrels", r"[^.].*") or _files(folder, _QRELS)
    if not files and (split or (folder / "qrels").is_dir()):
        raise InputError(f"No such file: {folder / 'qrels' / (split or 'test')}.tsv.")
    if not split and len(files) <= 1:
        return files[0] if files else None
    return _of_split(files, split, "qrels")


def _of_split(files: list[Path], split: str | None, option: str) -> Path:
    split = split or "test"
    exact = [file for file in files if file.name == f"{split}.tsv"]
    matching = exact or [file for file in files if re.search(rf"(?:^|[._-]){re.escape(split)}(?:[._-]|$)", file.name)]
    if len(matching) != 1:
        raise InputError(
            f"{files[0].parent} has no single file for the split {split!r}. It has: "
            f"{', '.join(file.name for file in files[:30])}. Choose one with `split` or `{option}`."
        )
    return matching[0]


def _files(folder: Path, pattern: str) -> list[Path]:
    return sorted(file for file in folder.glob("*") if re.fullmatch(pattern, file.name) and file.is_file())
