"""A penalty on the SDS of stale passages, where their titles carry dates."""

import re
from contextlib import suppress
from datetime import date

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool, gather
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.settings.options import Staleness

_DATE = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)")


def date_of(title: str) -> date | None:
    """The first date in the title, which for a file includes its path."""
    for text in _DATE.findall(title):
        with suppress(ValueError):
            return date.fromisoformat(text)
    return None


def freshness(days: np.ndarray, staleness: Staleness) -> np.ndarray:
    """1 − weight · (1 − 2^(−age / half-life)), from [questions, places] day numbers. Without a date it is 1."""
    now = staleness.as_of.toordinal() if staleness.as_of else np.fmax.reduce(days, axis=1, keepdims=True)
    age = np.nan_to_num(np.maximum(now - days, 0))
    return 1 - staleness.weight * (1 - np.exp2(-age / staleness.half_life_days))


@step("staleness", reads=["staleness"])
def score_freshness(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """Records the factor that SDC then multiplies SDS by."""
    if not settings.staleness.enabled:
        return pool
    dates = [date_of(passage.title) for passage in block.passages(gather(pool.rows, pool.window)[pool.filled])]
    days = np.full(pool.filled.shape, np.nan)
    days[pool.filled] = [day.toordinal() if day else np.nan for day in dates]
    return pool.with_window_scores(freshness=freshness(days, settings.staleness))
