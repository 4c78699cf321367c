"""Finding the passages that another tool ranked in a data set's corpus, and in its gold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sigmavortex.datasets.corpora.corpus import Corpus
from sigmavortex.datasets.loading import Dataset
from sigmavortex.datasets.outputs.rankings import Ranked, spellings_of
from sigmavortex.errors import InputError
from sigmavortex.records import Judgment, Passage, Question
from sigmavortex.text import words

# An id is believed if the corpus's text for it opens with this many of the words that the file gives.
_WORDS_COMPARED = 12


class RankedPassages:
    """It reads the corpus once, and keeps only what the rankings name."""

    def __init__(self, dataset: Dataset, rankings: Iterable[tuple[Question, Sequence[Ranked]]]) -> None:
        self._dataset = dataset
        self._entries_of: dict[str, dict[Ranked, None]] = defaultdict(dict)
        for question, ranking in rankings:
            self._entries_of[question.id].update(dict.fromkeys(ranking))
        entries = dict.fromkeys(entry for listed in self._entries_of.values() for entry in listed)
        # What the corpus holds of the passages that are wanted, under each name that a file may use for one.
        self._by_name: dict[str, tuple[Passage, str]] = {}
        if entries:
            self._read_corpus(entries)
        self._known = {entry: known for entry in entries if (known := self._in_corpus(entry))}
        self._passages = {
            entry: self._known.get(entry) or (self._as_given(entry), entry.source_id) for entry in entries
        }
        self._textless = [entry for entry in entries if entry not in self._known and not entry.text]
        if self._dataset.has_corpus and 2 * len(self._textless) > len(entries):
            raise InputError(
                f"Most of the ranked passages, such as {self._textless[0].source_id!r}, are not in the corpus of data "
                f"set {dataset.name!r}. Give it the `corpus` that the ranking was made from."
            )

    @property
    def lacks_texts(self) -> bool:
        """Whether the passages are known by their ids alone, so that nothing could read them."""
        return 2 * len(self._textless) > len(self._passages)

    def _as_given(self, entry: Ranked) -> Passage:
        return self._dataset.corpus.passage(entry.title, entry.text or f"(not in the corpus: {entry.source_id})")

    def _read_corpus(self, entries: Iterable[Ranked]) -> None:
        corpus = self._dataset.corpus
        wanted = {key for question in self._dataset.questions for key in question.gold_ids}
        for entry in entries:
            wanted.update((*spellings_of(entry.source_id), self._as_given(entry).id))
        by_document = self._dataset.gold_match == "document"
        for source_id, title, text in corpus.rows():
            # `export` may name a passage by its hash or its title.
            for passage in dict.fromkeys([corpus.passage(title, text), *corpus.passages_of(title, text)]):
                for name in (source_id, passage.id, title if by_document else ""):
                    if name and name in wanted:
                        self._by_name.setdefault(name, (passage, source_id))

    def _in_corpus(self, entry: Ranked) -> tuple[Passage, str] | None:
        if entry.text and (same := self._by_name.get(self._as_given(entry).id)):
            return same[0], entry.source_id or same[1]
        named = next(filter(None, map(self._by_name.get, spellings_of(entry.source_id))), None)
        # Another corpus may use the same id for another text.
        if named and entry.text and " ".join(words(named[0].text)[:_WORDS_COMPARED]) not in " ".join(words(entry.text)):
            return None
        return named

    def corpus(self) -> Corpus | None:
        source_ids = {passage.id: source_id for passage, source_id in self._passages.values()}
        held = sorted({passage for passage, _ in self._passages.values()})
        return Corpus(held, held_source_ids=source_ids) if held else None

    def ids_of(self, question: Question, entries: Sequence[Ranked]) -> tuple[str, ...]:
        """A passage that is listed twice counts once, and a query is not its own hit."""
        ids = dict.fromkeys(self._passages[entry][0].id for entry in entries)
        return tuple(passage_id for passage_id in ids if passage_id not in question.hidden_ids)

    def with_their_gold(self, question: Question) -> Question:
        """A ranked passage also meets a judgment that names its id or, if the corpus lacks it, its title."""
        has_titles = not self._dataset.has_corpus and len(question.gold_titles) == len(question.gold)
        titles = question.gold_titles if has_titles else [""] * len(question.gold)
        gold = tuple(self._widened(question, *titled) for titled in zip(question.gold, titles, strict=True))
        marginal = tuple(self._widened(question, judgment, "") for judgment in question.marginal)
        return replace(question, judgments=question.judgments if gold == question.gold else gold, marginal=marginal)

    def _widened(self, question: Question, judgment: Judgment, title: str) -> Judgment:
        titles = {self._by_name[key][0].title for key in judgment.passage_ids if key in self._by_name}
        titles = (titles | {judgment.name if self._dataset.gold_match == "document" else title}) - {""}
        also = [
            self._passages[entry][0].id
            for entry in self._entries_of[question.id]
            if self._meets(entry, judgment.name, titles)
        ]
        return judgment._replace(passage_ids=tuple(dict.fromkeys([*judgment.passage_ids, *also])))

    def _meets(self, entry: Ranked, name: str, titles: set[str]) -> bool:
        passage, source_id = self._passages[entry]
        is_known = entry in self._known
        if (is_known or not self._dataset.has_corpus) and name in (
            *spellings_of(source_id),
            *spellings_of(entry.source_id),
        ):
            return True
        return passage.title in titles and (not is_known or self._dataset.gold_match == "document")

    def notes(self) -> list[str]:
        if not self._dataset.has_corpus or not (count := len(self._passages) - len(self._known)):
            return []
        return [
            f"{count:,} of the {len(self._passages):,} passages that were ranked elsewhere are not in the corpus. They "
            "keep their ranks, and one counts as gold if it has the title of a gold passage."
        ]
