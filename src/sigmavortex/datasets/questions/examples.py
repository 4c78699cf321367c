"""A question as its file gives it, before its labels are looked up in a corpus."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sigmavortex.datasets.fields import Record
from sigmavortex.datasets.questions.answers import Choices, answer_key, answers_in, choices_in
from sigmavortex.datasets.values import as_flag, as_text, decoded, id_spellings
from sigmavortex.records import Passage


class Label(NamedTuple):
    """A gold passage as the file names it: by title and text, by one of them, or by the corpus's own id."""

    title: str = ""
    text: str = ""
    # Any one of these ids will do. With a `text`, the row must have that text too.
    references: tuple[str, ...] = ()
    grade: float = 1

    @classmethod
    def of_ids(cls, ids: Iterable[str], grade: float = 1) -> "Label":
        return cls(references=tuple(spelling for name in ids for spelling in id_spellings(name)), grade=grade)


@dataclass(slots=True)
class Example:
    format: str
    id: str
    text: str
    answers: tuple[str, ...]
    answerable: bool
    type: str | None
    hops: int | None
    choices: Choices | None = None
    # The official scorer, where the layout shows which data set this is.
    scorer: str | None = None
    paragraphs: list[Passage] = field(default_factory=list)
    # The file's own ids for its paragraphs.
    paragraphs_by_id: dict[str, Passage] = field(default_factory=dict)
    gold: list[Label] = field(default_factory=list)
    hidden: list[Label] = field(default_factory=list)
    # MuSiQue: the paragraph that supports each single-hop question, or None where it was taken away.
    steps: dict[str, Label | None] = field(default_factory=dict)
    # 2Wiki: the key into its alias file.
    answer_id: str = ""
    # The column that `answers` were read from.
    answer_column: str = ""

    @classmethod
    def of(cls, format: str, record: Record, answers: Any = None) -> "Example":
        """The fields that all layouts share. A layout that keeps its `answers` in a place of its own passes them."""
        column = ""
        if (answers is None or "answers" in record.mapped) and (key := answer_key(record)):
            answers, column = record[key], record.column(key)
        texts = answers_in(answers) + answers_in(record.get("answer_aliases"))
        # SQuAD on the hub marks an unanswerable question by an empty list of texts.
        is_marked = isinstance(members := decoded(answers), dict) and members.get("text") == []
        is_impossible = as_flag(record.get("is_impossible")) or is_marked
        hops = as_text(record.get("hops")).removesuffix(".0")
        if hops and not re.fullmatch(r"\d{1,3}", hops):
            raise ValueError(f"hops is {hops[:40]!r}, not a small whole number")
        return cls(
            format,
            id=as_text(record.pick("id")),
            text=question_text(record.pick("question")),
            answers=tuple(dict.fromkeys(texts)),
            answerable=as_flag(record.get("answerable"), True) and not is_impossible,
            type=as_text(record.pick("type")) or None,
            hops=int(hops) if hops else hops_in_id(record),
            choices=choices_in(record.pick("choices"), answers),
            answer_column=column,
        )

    def add(self, title: Any, text: Any, gold: bool, source_id: str = "") -> Label | None:
        passage = Passage.of(as_text(title), as_text(text))
        if not passage.text:
            return None
        self.paragraphs.append(passage)
        if source_id:
            self.paragraphs_by_id[source_id] = passage
        label = Label(passage.title, passage.text)
        if gold:
            self.gold.append(label)
        return label


def hops_in_id(record: Record) -> int | None:
    """MuSiQue's ids start with the number of hops: `3hop1__...`."""
    match = re.match(r"(\d)hop\d?__", as_text(record.pick("id")))
    return int(match[1]) if match else None


def question_text(value: Any) -> str:
    """A question may be an object with a `text`, or chat messages of which the user's last one counts."""
    if isinstance(messages := decoded(value), list) and messages and all(isinstance(item, dict) for item in messages):
        value = messages
    if isinstance(value, list):
        value = [item for item in value if not isinstance(item, dict) or item.get("role") in ("user", None)]
        if len(value) == 1 or (value and all(isinstance(item, dict) and "role" in item for item in value)):
            value = value[-1]
    if isinstance(value, dict):
        value = value.get("text") or value.get("content") or value
    return as_text(value)
