"""Between the arrays of a block and the data frames, one for each question, that a plug-in takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sigmavortex.errors import InputError
from sigmavortex.records import Passage
from sigmavortex.stages.block import Block
from sigmavortex.stages.pool import Pool, gather

_TEXT_COLUMNS = ("passage_id", "title", "text")


def frame_of(
    rows: np.ndarray, passages: Sequence[Passage], scores: Mapping[str, np.ndarray] | None = None
) -> pd.DataFrame:
    columns = list(zip(*passages, strict=True)) or [()] * len(_TEXT_COLUMNS)
    texts = {name: pd.array(values, "str") for name, values in zip(_TEXT_COLUMNS, columns, strict=True)}
    return pd.DataFrame(texts | dict(scores or {}), pd.Index(rows, np.int64, name="row"))


def window_frame(block: Block, pool: Pool, number: int) -> pd.DataFrame:
    """A question's window in reading order, with a column for each score."""
    columns = pool.context[number, : pool.sizes[number]]
    rows = pool.rows[number, columns]
    stored = zip(columns.tolist(), block.passages(rows), strict=True)
    passages = [pool.rewritten.get((number, column), passage) for column, passage in stored]
    return frame_of(
        rows, passages, {name: values[number, columns].astype(float) for name, values in pool.scores.items()}
    )


def checked(frame: Any) -> pd.DataFrame:
    """What a plug-in returned as passages of the corpus, less repeats."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"It should return a data frame of passages, not {type(frame).__name__}.")
    if len(frame) and frame.index.name != "row":
        raise InputError("The data frame has lost its index, `row`, which says what passages it holds.")
    return frame if frame.index.is_unique else frame[~frame.index.duplicated()]


def passages_in(context: pd.DataFrame | Sequence[str] | None) -> tuple[list[int], list[Passage]]:
    """The corpus rows, where they are known, and the passages. A repeated row counts once."""
    if context is None or not len(context):
        return [], []
    if not isinstance(context, pd.DataFrame):
        return [], [Passage("", "", _text(text)) for text in ([context] if isinstance(context, str) else context)]
    if "text" not in context:
        raise InputError("A data frame of passages needs the column `text`.")
    has_rows = context.index.name == "row"
    frame = checked(context) if has_rows else context
    ids, titles, texts = (frame[name].tolist() if name in frame else [""] * len(frame) for name in _TEXT_COLUMNS)
    return frame.index.tolist() if has_rows else [], list(map(Passage, ids, map(_text, titles), map(_text, texts)))


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"A passage's title and text should be strings, not {value!r}.")
    return value


def with_windows(block: Block, pool: Pool, frames: Mapping[int, pd.DataFrame], fate: str) -> tuple[Pool, np.ndarray]:
    """The pool with each frame as its question's window, with that frame's texts and scores.

    What a frame leaves out is dropped under the name `fate`. Also gives [questions, columns]: each candidate's place in
    its frame, or NaN.
    """
    pool = _with_new_rows(pool, frames)
    scores, rewritten = {name: values.astype(float) for name, values in pool.scores.items()}, dict(pool.rewritten)
    places = np.full(pool.rows.shape, np.nan)
    for number, frame in frames.items():
        rows = frame.index.to_numpy(np.int64)
        columns = (pool.rows[number] == rows[:, None]).argmax(axis=1)
        places[number, columns] = np.arange(len(rows))
        for name, values in frame.select_dtypes(["number", "bool"]).items():
            scores.setdefault(str(name), np.full(places.shape, np.nan))[number, columns] = values.astype(float)
        edits = {name: list(map(_text, frame[name].tolist())) for name in ("title", "text") if name in frame}
        for place, (column, stored) in enumerate(zip(columns.tolist(), block.passages(rows), strict=True)):
            passage = rewritten.pop((number, column), stored)._replace(**{name: edits[name][place] for name in edits})
            if passage != stored:
                rewritten[number, column] = passage
    is_kept, added_scores = ~np.isnan(places), scores.keys() - pool.scores.keys()
    pool = replace(pool, scores=scores, plugin_scores=pool.plugin_scores | added_scores, rewritten=rewritten)
    pool = pool.keep(gather(is_kept, pool.window), fate)
    return pool.revived(*np.nonzero(is_kept & ~pool.alive)), places


def _with_new_rows(pool: Pool, frames: Mapping[int, pd.DataFrame]) -> Pool:
    new = {number: np.setdiff1d(frame.index.to_numpy(np.int64), pool.rows[number]) for number, frame in frames.items()}
    if not (width := max(map(len, new.values()), default=0)):
        return pool
    rows = np.full((len(pool), width), -1)
    for number, added in new.items():
        rows[number, : len(added)] = added
    return pool.widened(rows)
