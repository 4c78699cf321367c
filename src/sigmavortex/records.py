"""Questions and passages, whatever file they came from."""

from dataclasses import dataclass
from typing import NamedTuple

from sigmavortex.hashing import fingerprint


class Passage(NamedTuple):
    id: str
    title: str
    text: str

    @classmethod
    def of(cls, title: str, text: str) -> "Passage":
        """A passage is identified by title plus text, so the same paragraph has one id in every file."""
        return cls(fingerprint(title, text)[:16], title, text)

    @property
    def content(self) -> str:
        """What models see."""
        return f"{self.title}\n{self.text}" if self.title else self.text

    @property
    def document(self) -> str:
        """Passages with one title form a document; an untitled passage is its own."""
        return self.title or self.id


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
