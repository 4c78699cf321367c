"""From a job's data set entry to its questions and its corpus."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path

from sigmavortex.datasets.corpus import Corpus, passage_rows
from sigmavortex.datasets.documents import is_document_source, read_documents
from sigmavortex.datasets.examples import QuestionFile, read_question_file
from sigmavortex.datasets.fields import pick
from sigmavortex.datasets.files import first_record
from sigmavortex.datasets.gold import GoldFinder
from sigmavortex.datasets.layouts import Example, Label, holds_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.records import Passage, Question


@dataclass(frozen=True)
class Dataset:
    name: str
    format: str
    scorer: str
    questions: list[Question]
    corpus: Corpus
    per_question: bool
    # `passage`, or None without gold. With `document`, a hit is a passage that has one of a question's gold_titles,
    # and its gold_ids are all the passages of those documents.
    gold_match: str | None
    # What was odd about the whole file, counted.
    notes: dict[str, int]

    def passages(self) -> Iterator[Passage]:
        """The distinct passages, always in one order. A corpus file is streamed, and adds to `notes` at its end."""
        oddities: Counter[str] = Counter()
        for _, passage in self.corpus.numbered(oddities):
            yield passage
        self.notes.update(oddities)

    @property
    def corpus_fingerprint(self) -> str:
        return self.corpus.fingerprint

    @cached_property
    def fingerprint(self) -> str:
        questions = [astuple(question) for question in self.questions]
        return fingerprint(self.corpus_fingerprint, self.scorer, self.per_question, self.gold_match, questions)


def load_dataset(spec: DatasetSpec) -> Dataset:
    spec = spec.resolved(Path.cwd())
    file = read_question_file(spec)
    if not file.paragraphs and not isinstance(spec.corpus, Path) and not spec.distractors:
        raise InputError(
            f"{spec.path or spec.hub} has questions but no passages to search. Add `corpus: PATH` to data set "
            f"{spec.name!r}: a passage table (columns `title` and `text`) or a folder of documents."
        )
    return assemble(spec, file, build_corpus(spec, file))


def load_questions(spec: DatasetSpec) -> list[Question]:
    """The questions alone. No corpus is read or needed."""
    spec = spec.resolved(Path.cwd()).model_copy(update={"corpus": None, "gold_match": None, "titles": True})
    file = read_question_file(spec)
    return assemble(spec, file, Corpus(file.paragraphs)).questions


def _is_pool(path: Path) -> bool:
    """Whether the file's passages are the paragraphs of its questions, and not its rows."""
    record = first_record(path)
    return holds_questions(record) and pick(record, "passage_text") is None


def build_corpus(spec: DatasetSpec, file: QuestionFile) -> Corpus:
    corpus = Corpus(titles=spec.titles, columns=spec.columns)
    if not isinstance(spec.corpus, Path):
        corpus = replace(corpus, held=file.paragraphs)
    elif is_document_source(spec.corpus) or ("passage_text" not in spec.columns and _is_pool(spec.corpus)):
        corpus = replace(corpus, held=_passages_of(spec.corpus, file.notes, spec.dates))
    else:
        corpus = replace(corpus, file=spec.corpus)
    if spec.distractors:
        # In the order of their ids, so that data sets which merge the same files share one index.
        merged = {passage for path in spec.distractors for passage in _passages_of(path, file.notes, spec.dates)}
        corpus = replace(corpus, held=sorted(merged.union(corpus.held)))
    if not any(text for _, _, text in corpus.rows()):
        raise InputError(f"The corpus of data set {spec.name!r} holds no passages.")
    return corpus


def _passages_of(path: Path, notes: Counter[str], dates: bool) -> list[Passage]:
    if is_document_source(path):
        return read_documents(path, notes=notes, dates=dates)
    if _is_pool(path):
        return read_question_file(DatasetSpec(name="passages", path=path)).paragraphs
    return [Passage.of(title, text) for _, title, text in passage_rows(path, {})]


def assemble(spec: DatasetSpec, file: QuestionFile, corpus: Corpus) -> Dataset:
    """Looks up the file's labels in the corpus. All of them, so that `limit` cannot change how gold is matched."""
    gold = [label for example in file.examples for label in example.gold]
    finder = GoldFinder(gold + [label for example in file.examples for label in example.hidden], corpus)
    is_separate = isinstance(spec.corpus, Path) or not file.paragraphs
    gold_match = spec.gold_match or ("document" if is_separate and finder.is_cut_differently() else "passage")
    by_document = bool(gold) and gold_match == "document"
    if by_document and not (spec.titles and all(finder.title(label) for label in gold)):
        raise InputError(
            f"Data set {spec.name!r} matches gold by document, which needs titles on passages and labels. "
            "Keep the titles, or set `gold_match: passage`."
        )
    per_question = spec.corpus == "per_question"

    def ids(labels: Iterable[Label]) -> tuple[str, ...]:
        found = (finder.ids(label, by_document) or [finder.absent_id(label)] for label in labels)
        return tuple(dict.fromkeys(passage_id for passage_ids in found for passage_id in passage_ids))

    def question(example: Example) -> Question:
        own = (passage if spec.titles else corpus.passage("", passage.text) for passage in example.paragraphs)
        return Question(
            id=example.id,
            text=example.text,
            answers=example.answers,
            gold_ids=ids(example.gold),
            gold_titles=tuple(dict.fromkeys(filter(None, map(finder.title, example.gold)))) if spec.titles else (),
            own_ids=tuple(dict.fromkeys(passage.id for passage in own)),
            hidden_ids=ids(label for label in example.hidden if finder.ids(label, by_document)),
            answerable=example.answerable,
            type=example.type,
            hops=example.hops,
        )

    notes = file.notes.copy()
    notes["gold_not_in_corpus"] = sum(
        not label.text if per_question else not finder.ids(label, by_document) for label in gold
    )
    if is_separate:
        del notes["questions_without_paragraphs"]
    return Dataset(
        name=spec.name,
        format=file.format,
        scorer=file.scorer,
        questions=[question(example) for example in _chosen(file.examples, spec)],
        corpus=corpus,
        per_question=per_question,
        gold_match=gold_match if gold else None,
        notes=dict(+notes),
    )


def _chosen(examples: list[Example], spec: DatasetSpec) -> list[Example]:
    if not spec.sample:
        return examples[: spec.limit]
    # random() is the one draw that Python keeps the same across versions. A larger sample holds every smaller one.
    draw = random.Random(spec.seed).random
    order = sorted(range(len(examples)), key=lambda _: draw())
    return [examples[index] for index in sorted(order[: spec.sample])]
