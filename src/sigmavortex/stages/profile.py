"""A profile: one way of doing the eight stages."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from sigmavortex.records import Question
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.runtime.step import Step, StepSettings
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.fv import Verifier

# A data set's questions, by variant.
Questions = Mapping[str, Sequence[Question]]


class Profile(ABC):
    # The steps that choose the context, and then those that answer from it.
    choosing: tuple[Step, ...]
    answering: tuple[Step, ...]
    verifier: Verifier
    # Whether σ compares each passage with the noise floor, so that passages over any σ can be counted.
    gates_passages: bool

    @abstractmethod
    def check(self, settings: Settings) -> None:
        """Raises InputError for settings that it cannot honour."""

    @abstractmethod
    def has_sds(self, settings: Settings) -> bool: ...

    def with_files(self, settings: Settings, folder: Path) -> Settings:
        """The settings with what the files that they name hold. Relative names start from `folder`."""
        return settings

    @abstractmethod
    def calibrate(self, settings: StepSettings, corpus: IndexedCorpus, questions: Questions) -> list[str]:
        """Adds what the configuration needs to the corpus's calibrations. Gives notes for the run."""
