"""Between the arrays of a block and the data frames, one for each question, that a plug-in takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sigmavortex.errors import InputError
from sigmavortex.records import Passage
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool, gather

_TEXT_COLUMNS = ("passage_id", "title", "text")
_STRINGS = pd.StringDtype("pyarrow", na_value=np.nan)


def frame_of(
    rows: np.ndarray | Sequence[int], passages: Sequence[Passage], scores: Mapping[str, np.ndarray] | None = None
) -> pd.DataFrame:
    columns = list(zip(*passages, strict=True)) or [()] * len(_TEXT_COLUMNS)
    texts = {
        name: pd.arrays.ArrowStringArray(pa.array(values, pa.large_string()), dtype=_STRINGS)
        for name, values in zip(_TEXT_COLUMNS, columns, strict=True)
    }
    return pd.DataFrame(texts | dict(scores or {}), pd.Index(rows, np.int64, name="row"), copy=False)


def window_frame(block: Block, pool: Pool, number: int, from_server: bool = False) -> pd.DataFrame:
    """A question's window in reading order, with a column for each score, and each title as a server wrote it."""
    columns = pool.context[number, : pool.sizes[number]]
    rows = pool.rows[number, columns]
    stored = zip(columns.tolist(), block.passages(rows), strict=True)
    passages = [pool.rewritten.get((number, column), passage) for column, passage in stored]
    scores = {name: values[number, columns].astype(float) for name, values in pool.scores.items()}
    frame, hits = frame_of(rows, passages, scores), block.index.hits
    return frame.assign(heading=[hits[row].heading for row in rows.tolist()]) if from_server else frame


def identified(block: Block, frame: Any) -> pd.DataFrame:
    """What a plug-in returned for the block's one question, indexed by corpus row, less repeats and what is hidden.

    A passage is known by its id, or else by its title and text. The frame's own index is never trusted.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"It should return a data frame of passages, not {type(frame).__name__}.")
    if "passage_id" in frame:
        ids = list(map(str, frame["passage_id"].tolist()))
    elif "text" in frame or not len(frame):
        ids = [Passage.of(title, text).id for _, title, text in passages_in(frame.reset_index(drop=True))[1]]
    else:
        raise InputError("The data frame has lost its column `passage_id`, which says what passages it holds.")
    row_of = block.locate(ids)
    if unknown := next((key for key in ids if key not in row_of), None):
        what = f"the passage_id {unknown!r}" if "passage_id" in frame else "no `passage_id`, and a title and text"
        raise InputError(
            f"It returned a passage with {what} that this corpus lacks. Was its index built on another corpus? The "
            "ids are those of `query.passages()`. For a corpus that is elsewhere, see `retriever: {url: ...}`."
        )
    rows = [row_of[key] for key in ids]
    if frame.index.name != "row" or frame.index.tolist() != rows:
        frame = frame.set_axis(pd.Index(rows, np.int64, name="row"))
    frame = _without_repeats(frame)
    visible = block.visible(0, frame.index.to_numpy())
    return frame if len(visible) == len(frame) else frame.loc[visible]


def _without_repeats(frame: pd.DataFrame) -> pd.DataFrame:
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
    frame = _without_repeats(context) if has_rows else context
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
        for name in (name for name in frame.columns.tolist() if name not in _TEXT_COLUMNS):
            if pd.api.types.is_numeric_dtype(values := frame[name]):
                if str(name) not in scores:
                    scores[str(name)] = np.full(places.shape, np.nan)
                scores[str(name)][number, columns] = values.to_numpy(float, na_value=np.nan)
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
