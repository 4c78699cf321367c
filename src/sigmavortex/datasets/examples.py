"""Reads a whole question file, and settles what depends on more than one record."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sigmavortex.datasets.fields import QUESTION_FIELDS, Record, as_text, as_texts, blame
from sigmavortex.datasets.files import read_file, read_hub, with_fields
from sigmavortex.datasets.layouts import PLAIN, Example, Label, examples_of, holds_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.records import Passage


@dataclass(frozen=True)
class QuestionFile:
    format: str
    scorer: str
    examples: list[Example]
    # The pool: every distinct paragraph, in the file's order.
    paragraphs: list[Passage]
    notes: Counter[str]


def read_question_file(spec: DatasetSpec) -> QuestionFile:
    notes: Counter[str] = Counter()
    examples: list[Example] = []
    pool: dict[str, Passage] = {}
    for place, record in _records(spec, notes):
        if not examples and not holds_questions(record):
            raise InputError(
                f"{place} has no question column. It has: {', '.join(list(record)[:30])}. Name yours with "
                "`columns: {question: NAME}`. A file of passages belongs under `corpus`."
            )
        with blame(place):
            found = examples_of(record)
        for example in found:
            example.paragraphs = list(dict.fromkeys(pool.setdefault(own.id, own) for own in example.paragraphs))
        examples += found
    if spec.qrels:
        examples = _judged(examples, spec.qrels, notes)
    if not examples:
        raise InputError(f"{spec.path or spec.hub} holds no questions.")
    _add_aliases(examples, spec.aliases)
    _hide_removed_paragraphs(examples)
    _name(examples, notes)
    _count_gaps(examples, notes)
    return QuestionFile(
        format=_commonest(example.format for example in examples if example.format != PLAIN) or PLAIN,
        scorer=spec.scorer or _commonest(example.scorer for example in examples) or "squad",
        examples=examples,
        paragraphs=list(pool.values()),
        notes=notes,
    )


def distinct_ids(ids: Iterable[str]) -> Iterator[str]:
    """A repeated id gets `#2`, `#3`, ... in the file's order."""
    taken: set[str] = set()
    uses: Counter[str] = Counter()
    for given in ids:
        name = given
        while name in taken:
            uses[given] += 1
            name = f"{given}#{uses[given] + 1}"
        taken.add(name)
        yield name


def _records(spec: DatasetSpec, notes: Counter[str]) -> Iterator[tuple[str, Record]]:
    columns = {field: column for field, column in spec.columns.items() if field in QUESTION_FIELDS}
    if spec.path and not spec.path.is_dir():
        return with_fields(read_file(spec.path, columns.values(), notes), columns)
    if spec.path and not any(spec.path.rglob("*.parquet")):
        raise InputError(f"{spec.path} is a folder with neither queries.jsonl nor Parquet files. Name a file in it.")
    return with_fields(read_hub(str(spec.path or spec.hub), spec.config, spec.split), columns)


def _commonest(names: Iterable[str | None]) -> str | None:
    return next((name for name, _ in Counter(filter(None, names)).most_common(1)), None)


def read_judgments(qrels: Path) -> dict[str, list[Label]]:
    """The relevant passages of each judged question, from BEIR's or TREC's qrels."""
    relevant: dict[str, list[Label]] = {}
    for place, row in with_fields(read_file(qrels), {}):
        with blame(place):
            labels = relevant.setdefault(as_text(row["query_id"]), [])
            if float(row.get("score", 1)) > 0:
                labels.append(Label(reference=as_text(row["corpus_id"])))
    return relevant


def _judged(examples: list[Example], qrels: Path, notes: Counter[str]) -> list[Example]:
    """BEIR keeps the queries of all splits in one file, and the judgments say which belong to this one."""
    relevant = read_judgments(qrels)
    judged = [example for example in examples if example.id in relevant]
    if not judged:
        raise InputError(f"{qrels} judges none of the questions: its query ids are not theirs.")
    for example in judged:
        example.gold = relevant[example.id]
    notes["questions_left_out_as_unjudged"] = len(examples) - len(judged)
    notes["judged_ids_without_question"] = len(relevant.keys() - {example.id for example in judged})
    return judged


def _add_aliases(examples: list[Example], path: Path | None) -> None:
    wanted = {example.answer_id for example in examples} - {""}
    if not path or not wanted:
        return
    aliases = {}
    for place, entry in with_fields(read_file(path), {}):
        with blame(place):
            if entry["q_id"] in wanted:
                aliases[entry["q_id"]] = as_texts(entry.get("aliases")) + as_texts(entry.get("demonyms"))
    for example in examples:
        example.answers = tuple(dict.fromkeys(example.answers + aliases.get(example.answer_id, ())))


def _hide_removed_paragraphs(examples: list[Example]) -> None:
    """MuSiQue-Full makes a question unanswerable by taking paragraphs away, and a pool would hand them back.

    They come from its answerable twin, and from any other question that is built on the same single-hop question.
    """
    by_twin: dict[tuple[str, str], list[Label]] = defaultdict(list)
    by_step: dict[str, list[Label]] = defaultdict(list)
    for example in examples:
        if example.answerable and example.id:
            by_twin[example.id, example.text] += example.gold
        for step, label in example.steps.items():
            by_step[step] += [label] if label else []
    for example in examples:
        if not example.answerable:
            removed = [label for step, kept in example.steps.items() if not kept for label in by_step[step]]
            own = {Label(paragraph.title, paragraph.text) for paragraph in example.paragraphs}
            example.hidden = [label for label in by_twin[example.id, example.text] + removed if label not in own]
            example.gold, example.answers = [], ()


def _name(examples: list[Example], notes: Counter[str]) -> None:
    # An id made from the text is the same in any file, order or sample that holds the question.
    given = [example.id or fingerprint(example.text)[:16] for example in examples]
    for example, name in zip(examples, distinct_ids(given), strict=True):
        example.id = name
    notes["repeated_ids"] = len(given) - len(set(given))


def _count_gaps(examples: list[Example], notes: Counter[str]) -> None:
    answerable = [example for example in examples if example.answerable]
    notes["unanswerable_questions"] = len(examples) - len(answerable)
    notes["questions_without_answers"] = sum(not example.answers for example in answerable)
    notes["questions_without_gold"] = sum(not example.gold for example in answerable)
    notes["questions_without_paragraphs"] = sum(not example.paragraphs for example in examples)
