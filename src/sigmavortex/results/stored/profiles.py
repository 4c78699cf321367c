"""What the readers of a run need to know about a configuration's profile. Nothing else here tests its name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ProfileTraits:
    # The σ gate passes or refuses a whole question. Otherwise it judges each passage by its z.
    gate_judges_questions: bool = False
    # The published formulas made the stages' scores, so those can be taken apart and given the published categories.
    has_published_scores: bool = False
    # The headline table measures this profile against the best other system, so it cannot be that system itself.
    is_headline_subject: bool = False


_TRAITS = {
    "paper": ProfileTraits(has_published_scores=True),
    "calibrated": ProfileTraits(gate_judges_questions=True, is_headline_subject=True),
}


def profile_traits(config: Mapping[str, Any]) -> ProfileTraits:
    """For a row of `configs`. A profile that this release does not know has none of the traits."""
    return _TRAITS.get(config.get("profile", ""), ProfileTraits())
