"""How the reader is asked, and how the answer is taken from its reply."""

import re
from collections.abc import Callable
from typing import Self

from pydantic import ValidationInfo, field_validator, model_validator

from sigmavortex.chat.answers import REFUSAL, answer_in, is_refusal
from sigmavortex.chat.messages import PASSAGE_SEPARATOR
from sigmavortex.settings.base import Group

# By template: the slots that it needs, in words and as a test.
_SLOTS: dict[str, tuple[str, Callable[[str], bool]]] = {
    "closed_book": ("{question}, and no {context}", lambda text: "{question}" in text and "{context}" not in text),
    "passage": ("{text} once", lambda text: text.count("{text}") == 1),
    "support": ("{context} and {answer}", lambda text: "{context}" in text and "{answer}" in text),
    "grading": ("{gold} and {answer}", lambda text: "{gold}" in text and "{answer}" in text),
}


class Prompt(Group):
    # A system message. It may hold `{context}` in place of `with_context`, and is then left out where there is none.
    system: str | None = None
    with_context: str = (
        "Answer the question from the passages, in a few words.\n\n{context}\n\nQuestion: {question}\nAnswer:"
    )
    closed_book: str = "Answer the question in a few words.\n\nQuestion: {question}\nAnswer:"
    # How one passage is written, with `{number}`, `{title}` and `{text}`. None: its title, a newline and its text.
    passage: str | None = None
    separator: str = PASSAGE_SEPARATOR
    # `auto` takes what the reply marks or labels as its answer. Of a pattern, the last match's group is the answer.
    extract: str | None = "auto"
    # An answer whose first sentence matches this as a whole, such as "I don't know", is an abstention.
    refusal: str | None = REFUSAL
    grading: str = (
        "Question: {question}\nReference answer: {gold}\nGiven answer: {answer}\n\n"
        "Does the given answer mean the same as the reference answer? Reply yes or no."
    )
    # For `judge: grader`. The context comes first, so that a server can share it among an answer's sentences.
    support: str = (
        "{context}\n\nQuestion: {question}\nSaid in answer: {answer}\n\n"
        "Do the passages above bear out what was said, with each of its numbers and names? Reply yes or no."
    )

    @model_validator(mode="after")
    def _has_both_slots(self) -> Self:
        if f"{self.system}{self.with_context}".count("{context}") != 1 or "{question}" not in self.with_context:
            raise ValueError("`with_context` needs {question}, and {context} must stand once in it or in `system`")
        return self

    @field_validator(*_SLOTS)
    @classmethod
    def _has_its_slots(cls, template: str | None, field: ValidationInfo) -> str | None:
        wanted, is_met = _SLOTS[str(field.field_name)]
        if template is not None and not is_met(template):
            raise ValueError(f"needs {wanted}")
        return template

    @field_validator("extract", "refusal")
    @classmethod
    def _is_pattern(cls, pattern: str | None) -> str | None:
        try:
            groups = re.compile(pattern or "").groups
        except re.error as error:
            raise ValueError(f"is not a regular expression ({error})") from None
        if groups > 1:
            raise ValueError("can have one group at most. Write the others as (?:...)")
        return pattern

    def answer_in(self, reply: str) -> str:
        """With no match, the answer is the whole reply."""
        if self.extract == "auto":
            return answer_in(reply)
        matches = re.findall(self.extract, reply) if self.extract else []
        return matches[-1].strip() if matches else reply

    def is_refusal(self, answer: str) -> bool:
        return bool(self.refusal and is_refusal(answer, self.refusal))


def fill(template: str, **values: object) -> str:
    """Replaces each `{name}` in one pass. Other braces, and braces in the values, stay text."""
    return re.sub(r"\{(\w+)\}", lambda slot: str(values.get(slot[1], slot[0])), template)
