"""From a block's pools to rows of the result tables. This is the only place where labels meet a pool."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sigmavortex.datasets.scorers import has_answer, score_answer
from sigmavortex.index.parts import PASSAGES, semantic_part
from sigmavortex.jobs.configs import Config
from sigmavortex.plugins.metrics import with_own_metrics
from sigmavortex.results import schemas
from sigmavortex.results.curves import z_grid
from sigmavortex.results.ranking import ranking_metrics
from sigmavortex.stages.block import Block
from sigmavortex.stages.paper import sigma, tve
from sigmavortex.stages.pool import Pool, gather
from sigmavortex.stages.reading import passages_at, to_be_read

_MOST_STEPS = 2_000


class Origin(NamedTuple):
    dataset: str
    variant: str
    scorer: str
    gold_match: str | None


def as_table(columns: Mapping[str, Any], schema: pa.Schema, rows: int) -> pa.Table:
    """NaN becomes null, a string stands for a whole column of it, and a column that is not given is null."""

    def column(values: Any, kind: pa.DataType) -> pa.Array:
        if values is None or isinstance(values, str):
            return pa.repeat(pa.scalar(values, kind), rows)
        if isinstance(values, np.ndarray) and values.dtype != object:
            return pa.array(values, from_pandas=True).cast(kind, safe=False)
        return values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True, type=kind)

    return pa.Table.from_arrays([column(columns.get(each.name), each.type) for each in schema], schema=schema)


def _lists(values: pa.Array, counts: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(np.append(0, counts.cumsum()).astype(np.int32), values)


class _Labels(NamedTuple):
    ids: pa.Array
    # By question and column: the place in `ids`, and in the question's gold list or −1.
    places: np.ndarray
    gold: np.ndarray

    def listed(self, columns: np.ndarray, shown: np.ndarray) -> pa.Array:
        return _lists(self.ids.take(gather(self.places, columns)[shown]), shown.sum(axis=1))


class RowWriter:
    def __init__(self, block: Block, origin: Origin) -> None:
        self._block, self._origin = block, origin
        self._by_document = origin.gold_match == "document"
        self._gold = [each.gold_titles if self._by_document else each.gold_ids for each in block.questions]
        self._gold_counts = np.array([len(own) for own in self._gold])
        # Hidden gold cannot be found, so only the original questions have retrieval metrics.
        self._findable = self._gold_counts * (origin.variant == "original")
        self._labelled: tuple[np.ndarray, _Labels] | None = None
        about = {
            "dataset": origin.dataset,
            "variant": origin.variant,
            "gold_match": origin.gold_match,
            "query_id": [each.id for each in block.questions],
            "question": block.texts,
            "question_type": [each.type for each in block.questions],
            "hops": [each.hops for each in block.questions],
            "gold_answers": [each.answers for each in block.questions],
            "gold_ids": self._gold,
        }
        table = as_table(about, schemas.QUERIES, len(block))
        self._about = {name: table[name].combine_chunks() for name in about}

    def _key(self, config: Config) -> dict[str, Any]:
        return self._about | {"system": config.system, "config_id": config.id}

    def _labels(self, pool: Pool) -> _Labels:
        if self._labelled is None or self._labelled[0] is not pool.rows:
            batch, places = self._block.index.take(PASSAGES, ["id", "title"], pool.rows)
            names = batch["title" if self._by_document else "id"].dictionary_encode()
            code_of = {name: code for code, name in enumerate(names.dictionary.to_pylist())}
            codes, gold = names.indices.to_numpy()[places], np.full(pool.rows.shape, -1)
            for number, own in enumerate(self._gold):
                for place, name in enumerate(own):
                    gold[number, codes[number] == code_of.get(name, -1)] = place
            self._labelled = pool.rows, _Labels(batch["id"], places, np.where(pool.rows >= 0, gold, -1))
        return self._labelled[1]

    def queries(self, config: Config, pool: Pool) -> pa.Table:
        labels, ranked = self._labels(pool), pool.order[:, : schemas.RANKED_LENGTH]
        reads = config.settings.reader is not None
        status = np.full(len(pool), "abstained", object)
        status[to_be_read(pool, config.settings)] = "answered" if reads else "selected"
        columns = {**pool.facts, **self._key(config), **self._retrieval(pool, labels), **self._in_context(pool)} | {
            "status": status,
            "ranked_ids": labels.listed(ranked, gather(pool.rows, ranked) >= 0),
            "context_ids": labels.listed(pool.context, pool.filled),
            "context_size": pool.sizes,
        }
        if reads:
            columns["overflow_ids"] = labels.listed(pool.order, gather(pool.dropped_by("budget"), pool.order))
            columns |= self._answer_scores(pool.facts["answer"])
        if config.settings.retriever == "none":
            columns |= dict.fromkeys([*self._retrieval(pool, labels), "answer_in_context"])
        table = as_table(columns, schemas.QUERIES, len(pool))
        if not config.settings.own_metrics:
            return table
        return with_own_metrics(table, config.settings, passages_at(self._block, pool, pool.context))

    def failed(self, config: Config, reasons: list[str]) -> pa.Table:
        scores = self._answer_scores([None] * len(reasons), abstained=False) if config.settings.reader else {}
        columns = self._key(config) | scores | {"status": "failed", "error": reasons}
        return with_own_metrics(as_table(columns, schemas.QUERIES, len(reasons)), config.settings, None)

    def _retrieval(self, pool: Pool, labels: _Labels) -> dict[str, Any]:
        gold = gather(labels.gold, pool.order)
        numbers, ranks = np.nonzero(gold >= 0)
        # Where gold is matched by document, only a document's first passage is a hit.
        starts = np.append(0, self._gold_counts.cumsum())
        found, firsts = np.unique(starts[numbers] + gold[numbers, ranks], return_index=True)
        numbers, ranks = numbers[firsts], ranks[firsts]
        hits = np.zeros(gold.shape, bool)
        hits[numbers, ranks] = True
        fates = np.full(starts[-1], pool.fate_names.index("search"))
        fates[found] = pool.fates[numbers, pool.order[numbers, ranks]]
        width, judged = pool.window.shape[1], np.where(self._findable > 0, 1, np.nan)
        in_context = ((gold[:, :width] >= 0) & pool.filled).sum(axis=1) * judged
        return ranking_metrics(hits[:, : schemas.RANKED_LENGTH], self._findable) | {
            "gold_dropped_by": _lists(pa.array(pool.fate_names).take(fates), self._gold_counts),
            "context_gold": in_context,
            "context_precision": in_context / np.where(pool.sizes > 0, pool.sizes, np.nan),
            "context_recall": (hits[:, :width] & pool.filled).sum(axis=1) * judged / np.maximum(self._findable, 1),
        }

    def _in_context(self, pool: Pool) -> dict[str, np.ndarray]:
        windows = zip(self._block.questions, passages_at(self._block, pool, pool.window), strict=True)
        found = [
            any(has_answer(passage.text, question.answers) for passage in window) if question.answers else np.nan
            for question, window in windows
        ]
        return {"answer_in_context": np.array(found, float)}

    def _answer_scores(self, answers: Any, abstained: bool = True) -> dict[str, np.ndarray]:
        """No answer is wrong, except to a question that has none. A question without labels has no score."""
        scores = np.full((len(answers), 2), np.nan)
        for number, (question, answer) in enumerate(zip(self._block.questions, answers, strict=True)):
            if not question.answerable:
                scores[number] = abstained and not answer
            elif question.answers:
                scores[number] = 0 if answer is None else score_answer(self._origin.scorer, answer, question.answers)
        return {"em": scores[:, 0], "f1": scores[:, 1]}

    def candidates(self, config: Config, pool: Pool) -> pa.Table:
        labels = self._labels(pool)
        numbers, ranks = np.nonzero(gather(pool.rows, pool.order) >= 0)
        cells = numbers, pool.order[numbers, ranks]
        position = np.full(pool.rows.shape, np.nan)
        position[np.nonzero(pool.filled)[0], pool.context[pool.filled]] = np.nonzero(pool.filled)[1] + 1
        columns = {name: self._about[name].take(numbers) for name in ("dataset", "variant", "query_id")} | {
            "system": config.system,
            "config_id": config.id,
            "passage_id": labels.ids.take(labels.places[cells]),
            "rank": ranks + 1,
            "position": position[cells],
            "is_gold": np.where(self._gold_counts[numbers] > 0, labels.gold[cells] >= 0, np.nan),
            "dropped_by": pa.array([None, *pool.fate_names[1:]], pa.string()).take(pool.fates[cells]),
        }
        scores = {name: values[cells] for name, values in pool.scores.items()}
        return as_table(scores | columns, schemas.CANDIDATES, len(numbers))

    def exceedance(self, config: Config) -> pa.Table:
        block, settings = self._block, config.settings
        floor, part = block.calibrations[sigma.floor_key(settings)], semantic_part(settings)
        steps = min(int(((1 - floor.mean) / floor.std - schemas.Z_START) / schemas.Z_STEP) + 2, _MOST_STEPS)
        queries = tve.question_vectors(block, settings)
        counts = block.index.count_over(part, queries, floor.mean + floor.std * z_grid(steps), block.views)
        gold = [
            view.visible(np.array(block.rows_of(each.gold_ids), int))
            for each, view in zip(block.questions, block.views, strict=True)
        ]
        sizes = np.array([len(rows) for rows in gold])
        vectors = block.index.values(part, "vector", np.concatenate(gold))
        z = (np.einsum("gd,gd->g", vectors, np.repeat(queries, sizes, axis=0), dtype=float) - floor.mean) / floor.std
        columns = {"counts": _lists(pa.array(counts[counts > 0], pa.int32()), (counts > 0).sum(axis=1))}
        return as_table(
            self._key(config) | columns | {"gold_z": _lists(pa.array(z), sizes)}, schemas.EXCEEDANCE, len(block)
        )
