"""Finds the passages that gold labels name, in one pass over a corpus."""

import html
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from sigmavortex.datasets.corpora.chunks import without_headings
from sigmavortex.datasets.corpora.corpus import Corpus
from sigmavortex.datasets.corpora.passage_files import Rows
from sigmavortex.datasets.documents import file_of
from sigmavortex.datasets.judgments.overlap import Overlap, TextSearch, letters, overlap
from sigmavortex.datasets.questions.examples import Label
from sigmavortex.file_notes import noted
from sigmavortex.hashing import fingerprint

# A passage that holds this much of a gold paragraph's start, but is not that paragraph, was cut differently.
_OPENING_CHARS = 40
_RECUT_SHARE = 0.05
# Up to this many labels of one document are compared with each of its rows directly.
_FEW_LABELS = 8
# A passage that is the gold text outranks any that overlaps it.
_SAME = max(Overlap) + 1


def _title_key(title: str) -> str:
    """HotpotQA leaves HTML entities in titles, and SQuAD underscores."""
    return unicodedata.normalize("NFC", html.unescape(title)).replace("_", " ")


def _squeezed(text: str) -> str:
    """Corpora differ in how they join a paragraph's sentences and encode its accents."""
    return unicodedata.normalize("NFC", "".join(text.split()))


def _fit(gold: bytes, text: str) -> Overlap:
    """A chunk's headings would hide that it goes on where a gold text left off."""
    return max(overlap(gold, letters(each)) for each in {text, without_headings(text)})


@dataclass(slots=True)
class _Match:
    """Passages of the corpus, with the title of the first, and how well they fit a label."""

    title: str
    fit: int = _SAME
    ids: dict[str, None] = field(default_factory=dict)
    rows: int = 0

    def add(self, passage_ids: Iterable[str]) -> None:
        self.ids |= dict.fromkeys(passage_ids)
        self.rows += 1


class GoldFinder:
    """With `is_recut`, the corpus may hold a gold text inside other passages, and is searched for it.

    A corpus can have ids for both its chunks and their documents. Labels are taken for the kind that knows more of
    them, and `names_documents` breaks a tie.
    """

    def __init__(
        self,
        gold: Iterable[Label],
        hidden: Iterable[Label],
        corpus: Corpus,
        is_recut: bool,
        names_documents: bool = False,
    ) -> None:
        self._corpus, self._is_recut, self._gold = corpus, is_recut, set(gold)
        self._by_reference: dict[str, list[Label]] = defaultdict(list)
        self._by_title: dict[str, list[Label]] = defaultdict(list)
        self._by_letters: dict[bytes, list[Label]] = defaultdict(list)
        self._openings: dict[str, list[tuple[Label, str]]] = defaultdict(list)
        for label in (labels := self._gold.union(hidden)):
            for reference in label.references:
                self._by_reference[reference].append(label)
            if label.title:
                self._by_title[_title_key(label.title)].append(label)
            if label.title and label.text and is_recut:
                self._openings[_title_key(label.title)].append((label, _squeezed(label.text)[:_OPENING_CHARS]))
            if label.text and not label.references:
                self._by_letters[letters(label.text)].append(label)
        self._untitled = [text for text, labels in self._by_letters.items() if not all(label.title for label in labels)]
        self._matches: dict[Label, _Match] = {}
        self._documents: dict[str, _Match] = {}
        self._recut: set[Label] = set()
        self._searches_by_title: dict[str, TextSearch] = {}
        if self._by_reference or self._by_title or self._by_letters:
            asked = sorted(self._gold), sorted(labels), is_recut, names_documents
            question = "gold", corpus.file and corpus.fingerprint, dict(corpus.held_source_ids), asked
            self._matches, self._documents, self._recut = noted(
                corpus.file, question, lambda: self._scan(names_documents)
            )

    def _scan(self, names_documents: bool) -> tuple[dict[Label, _Match], dict[str, _Match], set[Label]]:
        by_passage_id: dict[Label, _Match] = {}
        by_document_id: dict[Label, _Match] = {}
        for rows in self._corpus.row_batches():
            if self._by_reference:
                self._match_references(rows, rows.ids, by_passage_id)
                self._match_references(rows, rows.document_ids, by_document_id)
            if self._by_title or self._by_letters:
                self._match_contents(rows)
        kinds = [by_document_id, by_passage_id] if names_documents else [by_passage_id, by_document_id]
        self._matches |= max(kinds, key=lambda matches: len(self._gold.intersection(matches)))
        return self._matches, self._documents, self._recut

    def _match_references(self, rows: Rows, ids: Collection[str], matches: dict[Label, _Match]) -> None:
        if self._by_reference.keys().isdisjoint(ids):
            return
        for reference, title, text in zip(ids, rows.titles, rows.texts, strict=True):
            for label in self._by_reference.get(reference, ()):
                passage_ids = self._passage_ids(title, text)
                if passage_ids and (not label.text or letters(label.text) == letters(text)):
                    matches.setdefault(label, _Match(title)).add(passage_ids)

    def _match_contents(self, rows: Rows) -> None:
        # Where either side has no title, the text alone decides. A file's title is made up, so it counts as none.
        titled: list[tuple[str, str]] = []
        untitled: list[tuple[str, str]] = []
        previous, key, is_file = None, "", False
        for row in zip(rows.titles, rows.texts, strict=True):
            if row[0] != previous:
                previous, (key, is_file) = row[0], self._document_key(row[0])
            if key in self._by_title:
                self._match_document(key, *row)
            (titled if key and not is_file else untitled).append(row)
        if self._untitled and titled:
            self._match_anywhere(titled, any_label=False)
        if self._by_letters and untitled:
            self._match_anywhere(untitled, any_label=True)

    def _document_key(self, title: str) -> tuple[str, bool]:
        """How labels would name the document, and whether it is a file. A file goes by its path or by its heading."""
        key = _title_key(title)
        if key in self._by_title or not key.endswith(")") or not (file := file_of(key)):
            return key, False
        heading = key.partition(" (")[0]
        is_free = heading not in self._documents or self._documents[heading].title == title
        is_named = any(not label.text for label in self._by_title.get(heading, ()))
        return heading if file not in self._by_title and is_named and is_free else file, True

    def _match_document(self, key: str, title: str, text: str) -> None:
        if not (passage_ids := self._passage_ids(title, text)):
            return
        self._documents.setdefault(key, _Match(title)).add(passage_ids)
        for label in self._labels_near(key, text):
            self._match_text(label, title, text)
        if self._is_recut:
            squeezed = _squeezed(text)
            self._recut.update(label for label, opening in self._openings.get(key, ()) if opening in squeezed)

    def _labels_near(self, key: str, text: str) -> list[Label]:
        """The document's labels whose text may be in this row. Under one title for a manual, there are thousands."""
        labels = self._by_title[key]
        if len(labels) <= _FEW_LABELS:
            return [label for label in labels if label.text]
        passage = letters(text)
        golds = {passage}
        if self._is_recut:
            if key not in self._searches_by_title:
                self._searches_by_title[key] = TextSearch({letters(label.text) for label in labels})
            golds.update(self._searches_by_title[key].candidates([passage]).get(0, ()))
        return [label for gold in golds for label in self._by_letters.get(gold, ()) if _title_key(label.title) == key]

    def _match_anywhere(self, rows: list[tuple[str, str]], any_label: bool) -> None:
        passages = [letters(text) for _, text in rows]
        candidates = {}
        if self._is_recut:
            candidates = (self._search_of_all if any_label else self._search_of_untitled).candidates(passages)
        for position, passage in enumerate(passages):
            golds = [gold for gold in candidates.get(position, ()) if gold != passage and _fit(gold, rows[position][1])]
            if passage in self._by_letters:
                golds.append(passage)
            for gold in golds:
                for label in self._by_letters[gold]:
                    if any_label or not label.title:
                        self._match_text(label, *rows[position])

    @cached_property
    def _search_of_all(self) -> TextSearch:
        is_same = len(self._untitled) == len(self._by_letters)
        return self._search_of_untitled if is_same else TextSearch(self._by_letters)

    @cached_property
    def _search_of_untitled(self) -> TextSearch:
        return TextSearch(self._untitled)

    def _match_text(self, label: Label, title: str, text: str) -> None:
        """Keeps the passages that fit the label best."""
        best = self._matches.get(label)
        has_same = best is not None and best.fit == _SAME
        if (label.title, label.text) == (title, text) or (not has_same and _squeezed(label.text) == _squeezed(text)):
            self._matches[label] = _Match(title, _SAME, dict.fromkeys(self._passage_ids(title, text)))
        elif self._is_recut and not has_same:
            gold = letters(label.text)
            for passage in self._corpus.passages_of(title, text):
                fit = _fit(gold, passage.text)
                if fit > (best.fit if best else Overlap.NONE):
                    best = self._matches[label] = _Match(title, fit)
                if best and fit == best.fit:
                    best.add([passage.id])

    def _passage_ids(self, title: str, text: str) -> list[str]:
        return [passage.id for passage in self._corpus.passages_of(title, text)]

    def _document(self, label: Label) -> _Match | None:
        return self._documents.get(_title_key(label.title))

    def is_exact(self, label: Label) -> bool:
        """Whether the label is one whole row of the corpus."""
        if not label.text and (document := self._document(label)):
            return document.rows == 1 or len(document.ids) == 1
        return label in self._matches and self._matches[label].fit == _SAME

    def is_cut_differently(self) -> bool:
        """Whether the corpus has the gold documents, but not as the gold paragraphs."""
        if all(label.title and not label.text for label in self._gold):
            return True
        located = [label for label in self._gold if self._document(label)]
        inexact = [label for label in located if not self.is_exact(label)]
        recut = [label for label in inexact if label in self._recut or not label.text]
        return len(inexact) > len(located) / 2 or len(recut) > _RECUT_SHARE * len(located)

    def ids(self, label: Label, by_document: bool) -> tuple[str, ...]:
        """The corpus's passages for a label; none where the corpus lacks it."""
        document = self._document(label) if by_document or not label.text else None
        match = document or self._matches.get(label)
        return tuple(match.ids) if match else ()

    def absent_id(self, label: Label) -> str:
        """An id that no passage of the corpus has, so the label counts as missed."""
        if label.text:
            return self._corpus.passage(label.title, label.text).id
        return fingerprint(label.title, "", *label.references or [""])[:16]

    def title(self, label: Label) -> str:
        """As the corpus spells it."""
        match = self._matches.get(label)
        if not (match and match.fit == _SAME):
            match = self._document(label) or match
        return match.title if match else label.title
