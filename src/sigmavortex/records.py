"""Questions and passages, whatever file they came from."""

from dataclasses import dataclass
from json.encoder import encode_basestring_ascii
from typing import NamedTuple

import xxhash


class Passage(NamedTuple):
    id: str
    title: str
    text: str

    @classmethod
    def of(cls, title: str, text: str) -> "Passage":
        """A passage is identified by title plus text, so the same paragraph has one id in every file."""
        # This is `fingerprint(title, text)[:16]` at a third of its cost, which counts over millions of passages.
        as_json = f"[{encode_basestring_ascii(title)}, {encode_basestring_ascii(text)}]"
        return cls(xxhash.xxh3_128_hexdigest(as_json.encode())[:16], title, text)

    @property
    def content(self) -> str:
        """What models see."""
        return f"{self.title}\n{self.text}" if self.title else self.text

    @property
    def document(self) -> str:
        """Passages with one title form a document; an untitled passage is its own."""
        return self.title or self.id


class Judgment(NamedTuple):
    """One thing that retrieval should find. It is found, once, at the first of its passages in a ranking."""

    # What the labels call it: the corpus's own id, or a document's title, or else the id of its first passage.
    name: str
    # The chunks of one document, the passages that hold one gold text, or alternatives.
    passage_ids: tuple[str, ...]
    # Its gain in nDCG. Always over 0.
    grade: float = 1


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    text: str
    answers: tuple[str, ...] = ()
    # Gold passages, including any that the corpus lacks: those count as missed.
    gold_ids: tuple[str, ...] = ()
    # Titles of the gold documents, for corpora that are cut differently from the gold paragraphs.
    gold_titles: tuple[str, ...] = ()
    # The paragraphs that came with the question, in the file's order: its corpus in the distractor setting.
    own_ids: tuple[str, ...] = ()
    # Passages that this question must never see, such as the paragraph that MuSiQue-Full took away from it.
    hidden_ids: tuple[str, ...] = ()
    answerable: bool = True
    type: str | None = None
    hops: int | None = None
    # How `gold_ids` are grouped, named and graded. Empty where each simply counts once. Read it through `gold`.
    judgments: tuple[Judgment, ...] = ()
    # Those graded under the data set's `relevance_level`. They are not gold, and count only in nDCG.
    marginal: tuple[Judgment, ...] = ()

    @property
    def gold(self) -> tuple[Judgment, ...]:
        """What recall counts and nDCG grades, whether gold is matched by passage or by document."""
        if self.gold_ids and self.judgments:
            return self.judgments
        return tuple(Judgment(passage_id, (passage_id,)) for passage_id in self.gold_ids)


class Output(NamedTuple):
    """What a system that was run elsewhere, or earlier, has for one question."""

    # The ids of its passages, best first.
    ranking: tuple[str, ...] = ()
    answer: str | None = None
    # Why no row can be made for it.
    failure: str | None = None
    # What the answer was taken from, and whether that holds citation marks.
    reply: str | None = None
    cites: bool = False
    # Whether the system's file lacks the question.
    is_absent: bool = False
