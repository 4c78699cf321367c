"""From a job's data set entry to its questions and its corpus."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

from sigmavortex.datasets.containers.files import first_records
from sigmavortex.datasets.corpora.chunks import DEFAULT_CHUNK_WORDS
from sigmavortex.datasets.corpora.corpus import Corpus
from sigmavortex.datasets.documents import is_document_source, read_documents
from sigmavortex.datasets.fields import FIELDS, PASSAGE_FIELDS
from sigmavortex.datasets.judgments.labelling import Labelling
from sigmavortex.datasets.questions.examples import Example
from sigmavortex.datasets.questions.layouts import holds_questions
from sigmavortex.datasets.questions.question_files import QuestionFile, read_question_file
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.records import Passage, Question

Asked = TypeVar("Asked", Example, Question)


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
    # Sentences for the user on why its scores are missing, or cannot be compared with published ones.
    caveats: tuple[str, ...] = ()
    # The commit that was read, for a data set from the hub.
    revision: str | None = None
    # Where stored runs stand in for a corpus: the `corpus_fingerprint` that their records agree on.
    stored_corpus: str | None = None

    def passages(self) -> Iterator[Passage]:
        """The distinct passages, always in one order. A corpus file is streamed, and adds to `notes` at its end."""
        oddities: Counter[str] = Counter()
        for batch in self.corpus.batches(oddities):
            yield from batch.passages
        self.notes.update(oddities)

    @property
    def has_corpus(self) -> bool:
        return bool(self.corpus.file or self.corpus.held)

    @property
    def corpus_fingerprint(self) -> str:
        return self.corpus.fingerprint

    @cached_property
    def fingerprint(self) -> str:
        questions = list(map(attrgetter(*(field.name for field in fields(Question))), self.questions))
        return fingerprint(self.corpus_fingerprint, self.scorer, self.per_question, self.gold_match, questions)


def load_dataset(spec: DatasetSpec, needs_corpus: bool = True) -> Dataset:
    spec = spec.resolved(Path.cwd())
    file = read_question_file(spec)
    if not file.paragraphs and not isinstance(spec.corpus, Path) and not spec.distractors:
        if not needs_corpus:
            return assemble(spec, file, Corpus(titles=spec.titles))
        raise InputError(
            f"{spec.path or spec.hub} has questions but no passages to search. Add `corpus: PATH` to data set "
            f"{spec.name!r}: a passage table (columns `title` and `text`) or a folder of documents. If a server has "
            "the corpus, set `retriever.url`."
        )
    return assemble(spec, file, build_corpus(spec, file))


def load_questions(spec: DatasetSpec, corpus: Corpus | None = None) -> list[Question]:
    """The questions alone. Their gold is looked for in the `corpus` of another data set, or else in their own file."""
    spec = spec.resolved(Path.cwd()).model_copy(update={"corpus": None, "gold_match": None, "titles": True})
    file = read_question_file(spec)
    if corpus is None:
        return assemble(spec, file, Corpus(file.paragraphs, held_source_ids=file.source_ids)).questions
    # Any path marks the corpus as one that did not come with the questions. Without titles, gold is its passages.
    separate = {"corpus": Path(), "titles": corpus.titles, "gold_match": None if corpus.titles else "passage"}
    return assemble(spec.model_copy(update=separate), file, corpus).questions


def build_corpus(spec: DatasetSpec, file: QuestionFile) -> Corpus:
    corpus = Corpus(titles=spec.titles, columns=spec.columns, chunk_words=spec.chunk_words)
    if not isinstance(spec.corpus, Path):
        corpus = replace(corpus, held=file.paragraphs, held_source_ids=file.source_ids)
    elif is_document_source(spec.corpus):
        corpus = replace(corpus, held=_passages_of(spec.corpus, spec, file.notes))
    elif "passage_text" not in spec.columns and _is_pool(spec.corpus):
        other = read_question_file(DatasetSpec(name="passages", path=spec.corpus))
        corpus = replace(corpus, held=other.paragraphs, held_source_ids=other.source_ids)
    else:
        corpus = replace(corpus, file=spec.corpus)
    if not corpus.file and (idle := [field for field in spec.columns if field in PASSAGE_FIELDS]):
        raise InputError(f"Data set {spec.name!r} maps `{idle[0]}`, but its `corpus` is not a passage file.")
    if spec.distractors:
        # In the order of their ids, so that data sets which merge the same files share one index.
        merged = {passage for path in spec.distractors for passage in _passages_of(path, spec, file.notes)}
        corpus = replace(corpus, held=sorted(merged.union(corpus.held)))
    if not any(corpus.passages_of(title, text) for _, title, text in corpus.rows()):
        raise InputError(f"The corpus of data set {spec.name!r} holds no passages.")
    return corpus


def _is_pool(path: Path) -> bool:
    """Whether the file's passages are the paragraphs of its questions, and not its rows."""
    records = first_records(path, 20, FIELDS["passage_text"])
    return any(map(holds_questions, records)) and not any(record.has("passage_text") for record in records)


def _passages_of(path: Path, spec: DatasetSpec, notes: Counter[str]) -> list[Passage]:
    if is_document_source(path):
        return read_documents(path, spec.chunk_words or DEFAULT_CHUNK_WORDS, notes=notes, dates=spec.dates)
    if _is_pool(path):
        return read_question_file(DatasetSpec(name="passages", path=path)).paragraphs
    return [Passage.of(title, text) for _, title, text in Corpus(file=path).rows()]


def assemble(spec: DatasetSpec, file: QuestionFile, corpus: Corpus) -> Dataset:
    labelling = Labelling(spec, file, corpus)
    notes = file.notes + labelling.notes
    if labelling.is_separate:
        del notes["questions_without_paragraphs"]
    return Dataset(
        name=spec.name,
        format=file.format,
        scorer=file.scorer,
        questions=[labelling.question(example) for example in chosen(file.examples, spec)],
        corpus=corpus,
        per_question=spec.corpus == "per_question",
        gold_match=labelling.gold_match,
        notes=dict(notes),
        caveats=file.caveats + labelling.caveats,
        revision=file.revision,
    )


def chosen(examples: list[Asked], spec: DatasetSpec) -> list[Asked]:
    """Those that its `limit` or its `sample` takes."""
    if not spec.sample:
        return examples[: spec.limit]
    # random() is the one draw that Python keeps the same across versions. A larger sample holds every smaller one.
    draw = random.Random(spec.seed).random
    order = sorted(range(len(examples)), key=lambda _: draw())
    return [examples[index] for index in sorted(order[: spec.sample])]
