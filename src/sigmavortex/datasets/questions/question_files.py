"""Reads a whole question file, and settles what depends on more than one record."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from sigmavortex.alphabets import is_unspaced
from sigmavortex.datasets.containers.batch import Placed
from sigmavortex.datasets.containers.files import columns_for, read_file, with_fields
from sigmavortex.datasets.containers.hub import read_hub
from sigmavortex.datasets.fields import QUESTION_FIELDS, ColumnUse, Record, blame
from sigmavortex.datasets.judgments.qrels import read_judgments
from sigmavortex.datasets.limits import check_question_count
from sigmavortex.datasets.questions.aliases import add_aliases, alias_caveat
from sigmavortex.datasets.questions.answers import check_gold_is_sure
from sigmavortex.datasets.questions.examples import Example, Label
from sigmavortex.datasets.questions.layouts import (
    PLAIN,
    examples_of,
    holds_questions,
    is_id_and_text,
    shared_paragraphs,
)
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.datasets.survey import RECORDS_SURVEYED, named_as_gold, survey
from sigmavortex.datasets.values import id_spellings
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.records import Passage


@dataclass
class ParagraphPool:
    """Every distinct paragraph of a question file, in the file's order."""

    paragraphs: dict[str, Passage] = field(default_factory=dict)
    _by_source_id: dict[str, str] = field(default_factory=dict)
    _ids_are_positions: bool = False

    def add(self, paragraphs: Iterable[Passage], by_source_id: dict[str, Passage]) -> list[Passage]:
        """The pool's copies of the paragraphs, so that one which many questions share is held once."""
        for source_id, paragraph in by_source_id.items():
            if self._by_source_id.setdefault(source_id, paragraph.id) != paragraph.id:
                self._ids_are_positions = True
        return list(dict.fromkeys(self.paragraphs.setdefault(paragraph.id, paragraph) for paragraph in paragraphs))

    @property
    def source_ids(self) -> dict[str, str]:
        """The file's id for each paragraph. Ids that start again with each question name nothing, and are dropped."""
        if self._ids_are_positions:
            return {}
        return {passage_id: source_id for source_id, passage_id in reversed(self._by_source_id.items())}


@dataclass(frozen=True)
class QuestionFile:
    format: str
    scorer: str
    examples: list[Example]
    paragraphs: list[Passage]
    source_ids: dict[str, str]
    notes: Counter[str]
    column_use: ColumnUse
    # Sentences on why its scores cannot be compared with published ones.
    caveats: tuple[str, ...]
    # The commit of the hub's repository.
    revision: str | None


def read_question_file(spec: DatasetSpec) -> QuestionFile:
    notes: Counter[str] = Counter()
    pool, column_use = ParagraphPool(), ColumnUse()
    mapping = {field: column for field, column in spec.columns.items() if field in QUESTION_FIELDS}
    records, revision = _open(spec, mapping, notes)
    examples = _read_examples(records, mapping, spec, pool, column_use, notes)
    gave_no_context = not pool.paragraphs and not any(example.gold for example in examples)
    column_use.check_mapping(spec.path or spec.hub, mapping, ["context"] if gave_no_context else [])
    if spec.qrels:
        examples = _judged(examples, spec.qrels, notes)
    resolve_choices(examples)
    scorer = spec.scorer or scorer_for(examples, _commonest(example.scorer for example in examples) or "general")
    if spec.aliases and (scorer == "2wiki" or any(example.answer_id for example in examples)):
        add_aliases(examples, spec.aliases)
    caveat = alias_caveat(examples, spec.aliases) if scorer == "2wiki" else None
    _hide_removed_paragraphs(examples)
    _name(examples, notes)
    _count_gaps(examples, notes)
    return QuestionFile(
        format=_commonest(example.format for example in examples if example.format != PLAIN) or PLAIN,
        scorer=scorer,
        examples=examples,
        paragraphs=list(pool.paragraphs.values()),
        source_ids=pool.source_ids,
        notes=notes,
        column_use=column_use,
        caveats=(caveat,) if caveat else (),
        revision=revision,
    )


def scorer_for(examples: list[Example], default: str) -> str:
    """Scoring by words means nothing in a script without spaces."""
    sample = examples[:: max(1, len(examples) // 1000)]
    texts = (text for example in sample for text in (example.text, *example.answers))
    return "characters" if is_unspaced(" ".join(texts)) else default


def resolve_choices(examples: list[Example]) -> None:
    """Replaces positions and letters by the choices that they name.

    The whole file decides, because one answer of `2` among the choices 1, 2 and 4 could be either.
    """
    asked = [(example, example.choices) for example in examples if example.choices]
    answers = [(answer, choices) for example, choices in asked for answer in example.answers]
    are_texts = all(answer in choices.by_key.values() for answer, choices in answers)
    are_keys = all(answer.upper() in choices.by_key for answer, choices in answers)
    if are_texts and not (are_keys and any(choices.answer_is_number for _, choices in asked)):
        return
    # Answers in words stay, also where the choices word them differently.
    if not all(answer.isdecimal() or answer.upper() in choices.by_key for answer, choices in answers):
        return
    for example, choices in asked:
        if unnamed := [answer for answer in example.answers if answer.upper() not in choices.by_key]:
            raise InputError(
                f"The answer {unnamed[0]!r} to {(example.text or example.id)[:80]!r} is neither one of its choices "
                "nor the position of one. Positions count from 0."
            )
        example.answers = tuple(dict.fromkeys(choices.by_key[answer.upper()] for answer in example.answers))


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


def _open(spec: DatasetSpec, mapping: dict[str, str], notes: Counter[str]) -> tuple[Iterator[Placed], str | None]:
    """The records, and the hub's commit if that is where they come from."""
    if spec.path and not spec.path.is_dir():
        return read_file(spec.path, columns_for("question", mapping), notes, spec.sheet), None
    if spec.path and not any(spec.path.rglob("*.parquet")):
        raise InputError(f"{spec.path} is a folder with neither queries.jsonl nor Parquet files. Name a file in it.")
    return read_hub(str(spec.path or spec.hub), spec.config, spec.split, spec.revision)


def _read_examples(
    records: Iterator[Placed],
    mapping: dict[str, str],
    spec: DatasetSpec,
    pool: ParagraphPool,
    column_use: ColumnUse,
    notes: Counter[str],
) -> list[Example]:
    head = list(islice(records, RECORDS_SURVEYED))
    if not head:
        raise InputError(f"{spec.path or spec.hub} holds no questions.")
    first_place, first = next(with_fields(head, mapping))
    query_format = _query_format(first, first_place, is_judged=bool(spec.qrels))
    if query_format:
        mapping = mapping | {"question": first.column("text")}
    rivals = named_as_gold(survey(source for _, source in head))
    examples: list[Example] = []
    for place, record in with_fields(chain(head, records), mapping):
        with blame(place):
            shared = shared_paragraphs(record)
            given = examples_of(record)
            if not holds_questions(record) and not record.key_of("question"):
                raise ValueError("it has no question")
            for example in given if rivals else ():
                check_gold_is_sure(record, example.answer_column, example.answers, rivals)
        pool.add(shared.values(), shared)
        for example in given:
            example.format = query_format or example.format
            example.paragraphs = pool.add(example.paragraphs, example.paragraphs_by_id)
            example.paragraphs_by_id = {}
        examples += given
        column_use.add(record)
        check_question_count(len(examples), place)
    asked = [example for example in examples if example.text]
    if not asked:
        raise InputError(f"{first_place} holds no question, and nor does any record after it.")
    notes["blank_questions"] = len(examples) - len(asked)
    return asked


def _query_format(first: Record, place: str, is_judged: bool) -> str | None:
    """The format of a file whose questions stand under `text`, as BEIR's and MS MARCO's do. None for any other."""
    if first.mapped.get("question") in first.absent_columns:
        raise InputError(f"{place} has no column {first.mapped['question']!r}. {first.listing()}")
    if holds_questions(first) or "question" in first.mapped:
        return None
    if is_id_and_text(first) or (is_judged and "text" in first):
        return "beir" if "_id" in first else "queries"
    if not first.key_of("question"):
        raise InputError(
            f"{place} has no question column. {first.listing()} Name yours with `columns: {{question: NAME}}`. "
            "A file of passages belongs under `corpus`."
        )
    return None


def _commonest(names: Iterable[str | None]) -> str | None:
    return next((name for name, _ in Counter(filter(None, names)).most_common(1)), None)


def _judged(examples: list[Example], qrels: Path, notes: Counter[str]) -> list[Example]:
    """BEIR keeps the queries of all splits in one file, and the judgments say which belong to this one."""
    ids = {example.id for example in examples}
    grades = {name if name in ids else id_spellings(name)[0]: graded for name, graded in read_judgments(qrels).items()}
    judged = [example for example in examples if example.id in grades]
    if not judged:
        raise InputError(f"{qrels} judges none of the questions: its query ids are not theirs.")
    for example in judged:
        example.gold = [Label.of_ids([name], grade) for name, grade in grades[example.id].items() if grade > 0]
        # BEIR leaves out the passage that has the query's id. Elsewhere ids collide by chance, so the text must agree.
        example.hidden = [Label(text="" if example.format == "beir" else example.text, references=(example.id,))]
    notes["questions_left_out_as_unjudged"] = len(examples) - len(judged)
    notes["judged_ids_without_question"] = len(grades.keys() - ids)
    return judged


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
            removed = [label for step, support in example.steps.items() if not support for label in by_step[step]]
            kept = {Label(paragraph.title, paragraph.text) for paragraph in example.paragraphs}
            example.hidden = [label for label in by_twin[example.id, example.text] + removed if label not in kept]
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
