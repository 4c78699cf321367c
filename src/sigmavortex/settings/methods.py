"""The parameters of the built-in methods. Each group holds the keyword arguments of one function in `methods/`."""

from typing import Annotated, ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from sigmavortex.settings.base import Count, Fraction, Group, Stage, Weight

# The tokens of a prompt with two worked examples.
_FEW_SHOT = 200


class ExpectedCalls(NamedTuple):
    """Some reader calls of one question, for the estimate of a dry run."""

    number: float
    # In each prompt.
    passages: float
    # None: the reader's own `max_new_tokens`.
    new_tokens: int | None = None
    instruction_tokens: int = 30


class Method(Stage):
    """A function of the same name as the group, which is called as a plug-in of this `kind` would be."""

    kind: ClassVar[str] = "method"
    needs_reader: ClassVar[bool] = True
    needs_vectors: ClassVar[bool] = False
    # Its paper trains a model, and here the reader is prompted instead.
    is_prompted: ClassVar[bool] = False

    def most_calls(self, window: int) -> list[ExpectedCalls]:
        """The most that it asks of the reader, where the system chooses `window` passages."""
        return [ExpectedCalls(1, window)]


class Hyde(Group):
    max_new_tokens: Count = 64


class Crag(Method):
    kind = "stage"
    needs_vectors = True
    is_prompted = True

    upper: Fraction = 0.7
    lower: Fraction = 0.3
    strip_sentences: Count = 2
    strips: Count = 5

    def most_calls(self, window: int) -> list[ExpectedCalls]:
        return [ExpectedCalls(window, 1, 1), ExpectedCalls(1, 0, 24), ExpectedCalls(5 * window, 0.4, 1)]


class SelfRag(Method):
    is_prompted = True

    retrieve_above: Fraction = 0.2
    relevance: Weight = 1.0
    support: Weight = 1.0
    utility: Weight = 0.5

    def most_calls(self, window: int) -> list[ExpectedCalls]:
        return [ExpectedCalls(1 + window, 0, 1), ExpectedCalls(window, 1), ExpectedCalls(2 * window, 1, 1)]


class Ircot(Method):
    steps: Count = 4
    k: Count = 3
    most_passages: Count = 15
    max_new_tokens: Count = 64

    def most_calls(self, window: int) -> list[ExpectedCalls]:
        sizes = [min(window + step * self.k, self.most_passages) for step in range(self.steps + 1)]
        return [
            *(ExpectedCalls(1, size, self.max_new_tokens, _FEW_SHOT) for size in sizes[:-1]),
            ExpectedCalls(1, sizes[-1]),
        ]


class IterRetgen(Method):
    rounds: Count = 3
    max_new_tokens: Count = 128

    def most_calls(self, window: int) -> list[ExpectedCalls]:
        return [ExpectedCalls(self.rounds, window, self.max_new_tokens, _FEW_SHOT)]


class Flare(Method):
    threshold: Fraction = 0.8
    mask_under: Fraction = 0.4
    most_sentences: Count = 4
    max_new_tokens: Count = 64

    def most_calls(self, window: int) -> list[ExpectedCalls]:
        drafts = ExpectedCalls(self.most_sentences - 1, 0, self.max_new_tokens, _FEW_SHOT)
        return [
            ExpectedCalls(self.most_sentences, window, self.max_new_tokens, _FEW_SHOT),
            drafts,
            ExpectedCalls(1, 2 * window),
        ]


class SelfAsk(Method):
    follow_ups: Count = 4
    k: Count = 3
    max_new_tokens: Count = 48

    def most_calls(self, window: int) -> list[ExpectedCalls]:
        return [
            ExpectedCalls(self.follow_ups + 2, 0, self.max_new_tokens, _FEW_SHOT),
            ExpectedCalls(self.follow_ups, self.k),
        ]


class Compress(Method):
    needs_reader = False
    needs_vectors = True

    keep: Count = 5


class Agent(Method):
    """The reader searches for itself, for at most `turns` searches of `k` passages, and then has one turn to answer."""

    turns: Count = 4
    k: Count = 3
    # Dialogues for each question. The most frequent answer wins.
    samples: Count = 1
    # None: the reader's own, or 0.7 where that is 0 and there are several samples.
    temperature: Weight | None = None
    max_new_tokens: Count = 500
    # In place of the method's own wording. It needs `{question}`.
    prompt: Annotated[str, Field(pattern=r"\{question\}")] | None = None

    @model_validator(mode="after")
    def _samples_differ(self) -> Self:
        if self.samples > 1 and self.temperature == 0:
            raise ValueError("several samples need a temperature over 0")
        return self

    def most_calls(self, window: int) -> list[ExpectedCalls]:
        said = self.max_new_tokens
        return [ExpectedCalls(self.samples, turn * self.k, said, 150 + turn * said) for turn in range(self.turns + 1)]


class SearchR1(Agent):
    # The budget of each search's results.
    result_tokens: Count = 500
    # What follows a turn that neither searches nor answers.
    reminder: str | None = None


class SearchAgent(Agent):
    pass
