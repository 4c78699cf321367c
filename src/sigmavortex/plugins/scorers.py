"""A user's own scorer of answers, which a data set names in the place of a built-in one."""

from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from sigmavortex.errors import InputError
from sigmavortex.plugins.files import with_source
from sigmavortex.settings.plugins import Plugin
from sigmavortex.user_code.loading import opened
from sigmavortex.yaml_files import validated


def load_scorer(scorer: str, folder: Path) -> Plugin:
    """From `module:function` or `FILE.py:function`. It is imported here, so that a mistake shows before the run."""
    module, _, function = scorer.rpartition(":")
    if module.endswith(".py"):
        module, folder = Path(module).stem, Path(module).parent
    named = validated(Plugin, {"name": "scorer", "metric": f"{module}:{function}"}, f"The scorer {scorer}")
    with opened(plugin := with_source(named, folder)):
        return plugin


def own_scores(plugin: Plugin, answer: str, golds: Sequence[str]) -> tuple[float, float]:
    """EM and F1. A scorer that returns one number gives it for both."""
    with opened(plugin) as function:
        given: Any = function(answer, list(golds))
        scores = (given.get("em"), given.get("f1", given.get("em"))) if isinstance(given, Mapping) else given
        scores = scores if isinstance(scores, tuple | list) else (scores, scores)
        if len(scores) != 2 or not all(
            isinstance(score, Real | np.bool_) and 0 <= float(score) <= 1 for score in scores
        ):
            raise InputError(f"A scorer returns a number from 0 to 1, or two as (em, f1), and not {given!r:.80}.")
    return float(scores[0]), float(scores[1])
