"""Everything that `sigmavortex fit` learns, and its form as JSON."""

import json
from collections.abc import Hashable
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal

from pydantic import ValidationError

from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.runtime.calibrations import CalibrationKey
from sigmavortex.settings.base import Group
from sigmavortex.settings.configuration import Settings


class SearchTrees(Group):
    """LightGBM's text of each model. Without VRC there are no chains, and so no `step` and no `final`."""

    # P(a passage is evidence | the question); the same given a chain; the same given the whole search.
    first: str
    step: str | None = None
    final: str | None = None
    # The log-odds that the corpus holds the question's evidence.
    evidence: str

    @cached_property
    def key(self) -> str:
        return fingerprint(self.model_dump())


class Weights(Group):
    # Raised whenever a feature changes its meaning.
    format: Literal[3] = 3
    # What they were fitted on, and how they did in cross-validation.
    about: dict[str, Any] = {}
    # By `switches`.
    trees: dict[str, SearchTrees]
    # By the signals that an answer has, a logistic regression's coefficient for each of its features.
    confidence: dict[str, dict[str, float]]

    def as_text(self) -> str:
        content = self.model_dump(exclude_none=True)
        return json.dumps(content | {"checksum": fingerprint(content)}, indent=1) + "\n"

    @classmethod
    def from_text(cls, text: bytes, place: str) -> "Weights":
        """LightGBM can end the process on a damaged model, so the checksum is tested before it sees one."""
        try:
            content = json.loads(text)
            if isinstance(content, dict) and content.pop("checksum", None) == fingerprint(content):
                return cls.model_validate(content)
        except ValidationError as error:
            raise InputError(f"{place} holds the weights of another release. Fit them again.") from error
        except (ValueError, RecursionError):
            pass
        raise InputError(f"{place} is not a file that `sigmavortex fit` wrote, or it was changed since.")


def switches(settings: Settings) -> str:
    """Which features there are. Each choice has trees of its own."""
    return "+".join(["cosine", *(name for name in ("tve", "vrc") if getattr(settings, name).enabled)])


def turns(settings: Settings) -> int:
    return settings.calibrated.turns if settings.vrc.enabled else 0


# All that decides the candidates and their scores.
SEARCH_READS = (
    "encoder",
    "relevance",
    "search",
    "tve.enabled",
    "vrc.enabled",
    "sdc.enabled",
    "calibrated.turns",
    "calibrated.contents",
)


def search_key(settings: Settings) -> Hashable:
    return attrgetter(*SEARCH_READS)(settings)


def trees_key(settings: Settings) -> CalibrationKey[SearchTrees]:
    return CalibrationKey("trees", (settings.calibrated.contents, switches(settings)))


def confidence_key(settings: Settings) -> CalibrationKey[dict[str, dict[str, float]]]:
    return CalibrationKey("confidence", settings.calibrated.contents)
