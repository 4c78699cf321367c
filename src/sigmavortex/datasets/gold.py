"""Finds the passages that gold labels name, in one pass over a corpus."""

import html
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable

from sigmavortex.datasets.corpus import Corpus
from sigmavortex.datasets.documents import file_of
from sigmavortex.datasets.layouts import Label
from sigmavortex.hashing import fingerprint

# A passage that holds this much of a gold paragraph's start, but is not that paragraph, was cut differently.
_OPENING_CHARS = 40
_RECUT_SHARE = 0.05


def _title_key(title: str) -> str:
    """HotpotQA leaves HTML entities in titles, and SQuAD underscores."""
    return unicodedata.normalize("NFC", html.unescape(title)).replace("_", " ")


def _squeezed(text: str) -> str:
    """Corpora differ in how they join a paragraph's sentences and encode its accents."""
    return unicodedata.normalize("NFC", "".join(text.split()))


class GoldFinder:
    def __init__(self, labels: Iterable[Label], corpus: Corpus) -> None:
        self._corpus = corpus
        self._labels = set(labels)
        self._found: dict[Label, str] = {}
        self._recut: set[Label] = set()
        self._titles: dict[Label, str] = {}
        # For the title of each gold document, its passages' ids.
        self._documents: dict[str, dict[str, None]] = defaultdict(dict)
        if self._labels:
            self._scan()

    def _scan(self) -> None:
        by_reference = {label.reference: label for label in self._labels if label.reference}
        by_title: dict[str, list[tuple[Label, str]]] = defaultdict(list)
        by_text: dict[str, list[Label]] = defaultdict(list)
        for label in self._labels:
            if label.title:
                by_title[_title_key(label.title)].append((label, _squeezed(label.text)))
            if label.text:
                by_text[_squeezed(label.text)].append(label)
        any_untitled = any(label.text and not label.title for label in self._labels)
        for reference, title, text in self._corpus.rows():
            key = _title_key(title)
            if key not in by_title and (file := file_of(key)) in by_title:
                key = str(file)
            if not text or not (key in by_title or reference in by_reference or any_untitled or not title):
                continue
            passage_id, squeezed = self._corpus.passage(title, text).id, _squeezed(text)
            # Where either side has no title, the text alone decides.
            same = [label for label in by_text.get(squeezed, ()) if not title or _title_key(label.title) in ("", key)]
            for label in same + ([by_reference[reference]] if reference in by_reference else []):
                if label not in self._found or (label.title, label.text) == (title, text):
                    self._found[label], self._titles[label] = passage_id, title
            for label, wanted in by_title.get(key, ()):
                self._documents[key][passage_id] = None
                self._titles.setdefault(label, title)
                if wanted and wanted[:_OPENING_CHARS] in squeezed:
                    self._recut.add(label)

    def is_cut_differently(self) -> bool:
        """Whether the corpus has the gold documents, but not as the gold paragraphs."""
        if all(label.title and not label.text for label in self._labels):
            return True
        located = [label for label in self._labels if self._document(label)]
        inexact = {label for label in located if not self._passage(label)}
        recut = [label for label in inexact if label in self._recut or not label.text]
        return len(inexact) > len(located) / 2 or len(recut) > _RECUT_SHARE * len(located)

    def _document(self, label: Label) -> Collection[str]:
        return self._documents.get(_title_key(label.title), ())

    def _passage(self, label: Label) -> str | None:
        document = self._document(label)
        return next(iter(document)) if not label.text and len(document) == 1 else self._found.get(label)

    def ids(self, label: Label, by_document: bool) -> Collection[str]:
        """The corpus's passages for a label; none where the corpus lacks it."""
        passage_id = self._passage(label)
        return (by_document and self._document(label)) or ([passage_id] if passage_id else [])

    def absent_id(self, label: Label) -> str:
        """An id that no passage of the corpus has, so the label counts as missed."""
        return self._corpus.passage(label.title, label.text).id if label.text else fingerprint(*label)[:16]

    def title(self, label: Label) -> str:
        """As the corpus spells it."""
        return self._titles.get(label, label.title)
