"""Between the arrays of a block and the data frames, one for each question, that a plug-in takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from sigmavortex.errors import InputError
from sigmavortex.records import Passage
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool, gather

_TEXT_COLUMNS = ("passage_id", "title", "text")
_STRINGS = pd.StringDtype("pyarrow", na_value=np.nan)


class Returned(NamedTuple):
    """The passages that a plug-in gave, in its order. Each call of pandas is slow, so a frame is read only once."""

    rows: Sequence[int] = ()
    # The titles and the texts, where it gave them.
    texts: Mapping[str, list[Any]] = {}
    scores: Mapping[str, np.ndarray] = {}


def frame_of(
    rows: np.ndarray | Sequence[int], passages: Sequence[Passage], scores: Mapping[str, np.ndarray] | None = None
) -> pd.DataFrame:
    columns = list(zip(*passages, strict=True)) or [()] * len(_TEXT_COLUMNS)
    texts = {
        name: pd.arrays.ArrowStringArray(pa.array(values, pa.large_string()), dtype=_STRINGS)
        for name, values in zip(_TEXT_COLUMNS, columns, strict=True)
    }
    return pd.DataFrame(texts | dict(scores or {}), pd.Index(rows, np.int64, name="row"), copy=False)


def window_frames(block: Block, pool: Pool, from_server: bool = False) -> list[pd.DataFrame]:
    """Each question's window in reading order, with a column for each score, and each title as a server wrote it."""
    numbers, columns = np.nonzero(pool.filled)[0], pool.context[pool.filled]
    rows = pool.rows[numbers, columns]
    passages = list(map(pool.rewritten.get, zip(numbers.tolist(), columns.tolist(), strict=True), block.passages(rows)))
    scores = {name: values[numbers, columns].astype(float) for name, values in pool.scores.items()}
    whole = frame_of(rows, passages, scores)
    if from_server:
        whole["heading"] = [block.index.hits[row].heading for row in rows.tolist()]
    return [whole[start:stop] for start, stop in pairwise([0, *pool.sizes.cumsum().tolist()])]


def identified(block: Block, frame: Any) -> Returned:
    """What a plug-in returned for the block's one question, less repeats and what is hidden.

    A passage is known by its id, or else by its title and text. The frame's own index is never trusted.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"It should return a data frame of passages, not {type(frame).__name__}.")
    columns = _columns(frame)
    if "passage_id" in columns:
        ids = list(map(str, columns["passage_id"]))
    elif "text" in columns or not len(frame):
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
    first_places = _first_places([row_of[key] for key in ids])
    rows = block.visible(0, np.fromiter(first_places, np.int64)).tolist()
    kept = {name: [values[first_places[row]] for row in rows] for name, values in columns.items()}
    scores = {
        str(name): np.array([np.nan if value is pd.NA else value for value in kept[name]], float)
        for name, kind in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True)
        if name not in _TEXT_COLUMNS and kind.kind in "biuf"
    }
    return Returned(rows, {name: kept[name] for name in ("title", "text") if name in kept}, scores)


def _columns(frame: pd.DataFrame) -> dict[Any, list[Any]]:
    return dict(zip(frame.columns.tolist(), frame.to_numpy(object).T.tolist(), strict=True))


def _first_places(rows: list[int]) -> dict[int, int]:
    places: dict[int, int] = {}
    for place, row in enumerate(rows):
        places.setdefault(row, place)
    return places


def passages_in(context: pd.DataFrame | Sequence[str] | None) -> tuple[list[int], list[Passage]]:
    """The corpus rows, where they are known, and the passages. A repeated row counts once."""
    if context is None or not len(context):
        return [], []
    if not isinstance(context, pd.DataFrame):
        return [], [Passage("", "", _text(text)) for text in ([context] if isinstance(context, str) else context)]
    if "text" not in (columns := _columns(context)):
        raise InputError("A data frame of passages needs the column `text`.")
    ids, titles, texts = (columns.get(name, [""] * len(context)) for name in _TEXT_COLUMNS)
    by_row = _first_places(context.index.tolist()) if context.index.name == "row" else {}
    places = by_row.values() if by_row else range(len(ids))
    return list(by_row), [Passage(ids[at], _text(titles[at]), _text(texts[at])) for at in places]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"A passage's title and text should be strings, not {value!r}.")
    return value


def with_windows(block: Block, pool: Pool, windows: Mapping[int, Returned], fate: str) -> tuple[Pool, np.ndarray]:
    """The pool with these as their questions' windows, with their texts and scores.

    What one leaves out is dropped under the name `fate`. Also gives [questions, columns]: each candidate's place in
    what was returned, or NaN.
    """
    pool = _with_new_rows(pool, windows)
    scores, rewritten = {name: values.astype(float) for name, values in pool.scores.items()}, dict(pool.rewritten)
    places = np.full(pool.rows.shape, np.nan)
    for number, (rows, texts, given) in windows.items():
        columns = (pool.rows[number] == np.array(rows)[:, None]).argmax(axis=1)
        places[number, columns] = np.arange(len(rows))
        for name, values in given.items():
            if name not in scores:
                scores[name] = np.full(places.shape, np.nan)
            scores[name][number, columns] = values
        for place, (column, stored) in enumerate(zip(columns.tolist(), block.passages(rows), strict=True)):
            edits = {name: _text(values[place]) for name, values in texts.items()}
            if (passage := rewritten.pop((number, column), stored)._replace(**edits)) != stored:
                rewritten[number, column] = passage
    is_kept, added_scores = ~np.isnan(places), scores.keys() - pool.scores.keys()
    pool = replace(pool, scores=scores, plugin_scores=pool.plugin_scores | added_scores, rewritten=rewritten)
    pool = pool.keep(gather(is_kept, pool.window), fate)
    return pool.revived(*np.nonzero(is_kept & ~pool.alive)), places


def _with_new_rows(pool: Pool, windows: Mapping[int, Returned]) -> Pool:
    new = {number: sorted({*window.rows} - {*pool.rows[number].tolist()}) for number, window in windows.items()}
    if not (width := max(map(len, new.values()), default=0)):
        return pool
    rows = np.full((len(pool), width), -1)
    for number, added in new.items():
        rows[number, : len(added)] = added
    return pool.widened(rows)
