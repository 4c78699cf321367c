"""The parameters that only the `calibrated` profile has. Its gates use those of the eight stages."""

from typing import Annotated

from pydantic import Field, PrivateAttr

from sigmavortex.records import Question
from sigmavortex.settings.base import Group

BANK = "bank"
NULL_VARIANTS = ("foreign", "gold_removed")


class Calibrated(Group):
    # A file that `sigmavortex fit` wrote. None: the shipped weights.
    weights: str | None = None
    # The questions that σ is measured against: the shipped bank, one of NULL_VARIANTS, or a file of questions.
    null_from: Annotated[str, Field(min_length=1)] = BANK
    # How many hops VRC follows beyond the first passage.
    turns: Annotated[int, Field(ge=1, le=3)] = 3
    # A hash of the files above, filled in when a job is planned, so that an edited file is another configuration.
    contents: str | None = None
    # What the user's files hold. It travels with the settings, as workers cannot see the driver's disk.
    _weights: bytes | None = PrivateAttr(None)
    _null_questions: tuple[Question, ...] | None = PrivateAttr(None)

    def holding(self, weights: bytes | None, null_questions: tuple[Question, ...] | None) -> "Calibrated":
        copy = self.model_copy()
        copy._weights, copy._null_questions = weights, null_questions
        return copy

    @property
    def own_weights(self) -> bytes | None:
        return self._weights

    @property
    def own_null_questions(self) -> tuple[Question, ...] | None:
        return self._null_questions
