"""The parameters that only the `calibrated` profile has. Its gates use those of the eight stages."""

from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, PrivateAttr

from sigmavortex.records import Question
from sigmavortex.settings.base import Fraction, Group, Stage

CORPUS, BANK = "corpus", "bank"
NULL_VARIANTS = ("foreign", "gold_removed")


class UserFiles(NamedTuple):
    """What the user's files hold. It travels with the settings, as workers cannot see the driver's disk."""

    weights: bytes | None = None
    null_path: Path | None = None
    null_questions: tuple[Question, ...] | None = None


class AnswerCheck(Stage):
    # The `p_answerable` under which a question is refused.
    least: Fraction = 0.7


class Calibrated(Group):
    # A file that `sigmavortex fit` wrote. None: the shipped weights.
    weights: str | None = None
    # The questions that σ is measured against: CORPUS (some made from the corpus, and the shipped bank), BANK (that
    # alone), one of NULL_VARIANTS, or a file of questions.
    null_from: Annotated[str, Field(min_length=1)] = CORPUS
    # How many hops VRC follows beyond the first passage.
    turns: Annotated[int, Field(ge=1, le=3)] = 3
    # A hash of the files above, filled in when a job is planned, so that an edited file is another configuration.
    contents: str | None = None
    _files: UserFiles = PrivateAttr(UserFiles())

    def holding(self, files: UserFiles) -> "Calibrated":
        copy = self.model_copy()
        copy._files = files
        return copy

    @property
    def files(self) -> UserFiles:
        return self._files
