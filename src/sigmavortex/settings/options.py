"""The published options beyond the eight stages. All start off."""

from datetime import date
from typing import Annotated

from pydantic import Field

from sigmavortex.settings.base import Fraction, Group, Stage, Weight


class Expand(Group):
    """Which further queries, made from the question, feed the pool."""

    intent: bool = False
    entities: bool = False
    sub_questions: bool = False
    # Of the rank fusion. Small, so that each search's best hits outrank what is middling in all of them.
    k: Weight = 2

    @property
    def parses(self) -> bool:
        return self.entities or self.sub_questions

    @property
    def enabled(self) -> bool:
        return self.intent or self.parses


class Staleness(Stage):
    half_life_days: Annotated[float, Field(gt=0)] = 365
    # The share of its SDS that the oldest passage can lose.
    weight: Fraction = 0.5
    # None: ages count from each question's newest candidate, so that no result depends on the clock.
    as_of: date | None = None


class Citations(Stage):
    instruction: str = "Cite the passages that you use by their numbers, as in [1]."
