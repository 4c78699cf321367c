"""Turns a file's examples into questions, whose gold is passages of the corpus."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from sigmavortex.datasets.corpora.corpus import Corpus
from sigmavortex.datasets.fields import column_key
from sigmavortex.datasets.judgments.gold import GoldFinder
from sigmavortex.datasets.questions.examples import Example, Label
from sigmavortex.datasets.questions.question_files import QuestionFile
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.records import Judgment, Question


class Labelling:
    """Looks up all the file's labels, so that `limit` cannot change how gold is matched."""

    def __init__(self, spec: DatasetSpec, file: QuestionFile, corpus: Corpus) -> None:
        self._spec, self._corpus = spec, corpus
        self.is_separate = isinstance(spec.corpus, Path) or not file.paragraphs
        gold = [label for example in file.examples for label in example.gold]
        if spec.relevance_level and not any(label.grade >= spec.relevance_level for label in gold):
            raise InputError(f"No judgment of data set {spec.name!r} has a grade that reaches its `relevance_level`.")
        hidden = [label for example in file.examples for label in example.hidden]
        names_documents = any("doc" in column_key(column) for column in file.column_use.used)
        listed = [part for label in gold for part in _listed_ids(label)]
        self._finder = GoldFinder(gold + listed, hidden, corpus, self.is_separate, names_documents)
        if listed:
            for example in file.examples:
                example.gold = [part for label in example.gold for part in self._whole_or_listed(label)]
            gold = [label for example in file.examples for label in example.gold]
        is_recut = self.is_separate and self._finder.is_cut_differently()
        self._by_document = bool(gold) and (spec.gold_match == "document" if spec.gold_match else is_recut)
        self._documents = self._find_documents(gold) if self._by_document else None
        self._unmatched = set() if spec.gold_match else self._unmatched_examples(file.examples)
        has_gold = any(example.gold and example.id not in self._unmatched for example in file.examples)
        self.gold_match = ("document" if self._by_document else "passage") if has_gold else None
        self.notes = self._count(file.examples, gold)

    @property
    def caveats(self) -> tuple[str, ...]:
        if not self._unmatched:
            return ()
        return (
            f"The gold text of {len(self._unmatched):,} question(s) has no title and is in no passage of the corpus, "
            "so their retrieval metrics are null. Set `gold_match: passage` to count them as missed.",
        )

    def question(self, example: Example) -> Question:
        gold = [] if example.id in self._unmatched else example.gold
        graded, level = self._judgments(gold), self._spec.relevance_level or 0
        judgments = tuple(judgment for judgment in graded if judgment.grade >= level)
        gold = [label for label in gold if label.grade >= level]
        gold_ids = _distinct(passage_id for judgment in judgments for passage_id in judgment.passage_ids)
        is_plain = judgments == tuple(Judgment(passage_id, (passage_id,)) for passage_id in gold_ids)
        return Question(
            id=example.id,
            text=example.text,
            answers=example.answers,
            gold_ids=gold_ids,
            gold_titles=_distinct(filter(None, map(self._finder.title, gold))) if self._spec.titles else (),
            own_ids=self._paragraph_ids(example),
            hidden_ids=self._hidden_ids(example),
            answerable=example.answerable,
            type=example.type,
            hops=example.hops,
            judgments=() if is_plain else judgments,
            marginal=tuple(judgment for judgment in graded if judgment.grade < level),
        )

    def _whole_or_listed(self, label: Label) -> list[Label]:
        """Only the corpus can tell whether `d1, d2` is one id or two."""
        parts = [] if self._finder.ids(label, by_document=False) else _listed_ids(label)
        return parts if any(self._finder.ids(part, by_document=False) for part in parts) else [label]

    def _find_documents(self, gold: list[Label]) -> GoldFinder | None:
        """A second pass, for the other passages of documents whose titles the labels did not give."""
        if not (self._spec.titles and all(self._finder.title(label) for label in gold)):
            raise InputError(
                f"Data set {self._spec.name!r} matches gold by document, which needs titles on passages and labels. "
                "Keep the titles, or set `gold_match: passage`."
            )
        titles = [Label(self._finder.title(label)) for label in gold if not label.title]
        return GoldFinder(titles, [], self._corpus, is_recut=False) if titles else None

    def _unmatched_examples(self, examples: list[Example]) -> set[str]:
        """The ids of questions whose gold cannot be judged.

        An untitled gold text that is in no passage may be absent, or only worded differently. It is taken for absent
        if the corpus holds at least half of the gold texts as they are.
        """
        texts = {label for example in examples for label in example.gold if label.text and not label.title}
        if not self.is_separate or sum(map(self._finder.is_exact, texts)) >= len(texts) / 2:
            return set()
        return {
            example.id
            for example in examples
            if example.gold and all(label in texts and not self._ids(label) for label in example.gold)
        }

    def _ids(self, label: Label) -> tuple[str, ...]:
        if self._documents and not label.title:
            return self._documents.ids(Label(self._finder.title(label)), by_document=True)
        return self._finder.ids(label, self._by_document)

    def _judgments(self, labels: list[Label]) -> tuple[Judgment, ...]:
        """Labels that come down to the same passages count once, with the highest grade."""
        judgments: dict[object, Judgment] = {}
        for label in labels:
            ids = self._ids(label) or (self._finder.absent_id(label),)
            name = self._finder.title(label) if self._by_document else next(iter(label.references), ids[0])
            key = name if self._by_document else frozenset(ids)
            if key not in judgments or label.grade > judgments[key].grade:
                judgments[key] = Judgment(name, ids, label.grade)
        return tuple(judgments.values())

    def _paragraph_ids(self, example: Example) -> tuple[str, ...]:
        paragraphs = example.paragraphs
        if not self._corpus.titles or self._corpus.chunk_words:
            paragraphs = [part for _, title, text in paragraphs for part in self._corpus.passages_of(title, text)]
        return _distinct(paragraph.id for paragraph in paragraphs)

    def _hidden_ids(self, example: Example) -> tuple[str, ...]:
        """Gold is never hidden, also where it has the question's own id."""
        hidden = [passage_id for label in example.hidden for passage_id in self._finder.ids(label, self._by_document)]
        gold_ids = {passage_id for label in example.gold for passage_id in self._ids(label)} if hidden else set()
        return _distinct(passage_id for passage_id in hidden if passage_id not in gold_ids)

    def _count(self, examples: list[Example], gold: list[Label]) -> Counter[str]:
        if self._spec.corpus == "per_question":
            absent = sum(not label.text for label in gold)
        else:
            absent = sum(not self._ids(label) for label in gold)
        return Counter(
            gold_not_in_corpus=absent if self._corpus.file or self._corpus.held else 0,
            questions_with_unmatched_gold=len(self._unmatched),
            queries_in_corpus=sum(bool(self._hidden_ids(example)) for example in examples if example.answerable),
        )


def _listed_ids(label: Label) -> list[Label]:
    """The labels that an id stands for if it is a list as people type one: `d1, d2` or `[d1; d2]`."""
    if len(label.references) != 1 or not re.search(r"[,;|\n]|^\[", label.references[0]):
        return []
    names = (name.strip() for name in re.split(r"[,;|\n]", label.references[0].strip("[]")))
    return [Label.of_ids([name], label.grade) for name in names if name]


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
