"""From a block's pools to rows of the result tables. This is where labels meet a pool."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sigmavortex.datasets.scorers import has_answer
from sigmavortex.index.parts import PASSAGES, vectors_part
from sigmavortex.jobs.configs import Config
from sigmavortex.plugins import metrics
from sigmavortex.records import Question
from sigmavortex.results import columns as declared
from sigmavortex.results import schemas
from sigmavortex.results.curves import z_grid
from sigmavortex.results.ranking import ranking_metrics
from sigmavortex.running import answer_scores
from sigmavortex.running.tables import as_lists, as_table
from sigmavortex.stages import reading
from sigmavortex.stages.block import Block
from sigmavortex.stages.corpus import IndexedCorpus
from sigmavortex.stages.ledger import Trace
from sigmavortex.stages.paper import sigma
from sigmavortex.stages.pool import ALIVE, Pool, gather
from sigmavortex.stages.retrieval import question_directions

_MOST_STEPS = 2_000


class Origin(NamedTuple):
    dataset: str
    variant: str
    scorer: str
    gold_match: str | None


class _Labels(NamedTuple):
    ids: pa.Array
    # Both are [questions, columns]: each candidate's place in `ids`, and its place in the question's gold list or −1.
    places: np.ndarray
    gold: np.ndarray

    def listed(self, columns: np.ndarray, shown: np.ndarray) -> pa.Array:
        return as_lists(self.ids.take(gather(self.places, columns)[shown]), shown.sum(axis=1))


class RowWriter:
    def __init__(self, block: Block, questions: Sequence[Question], origin: Origin) -> None:
        self._block, self._questions, self._origin = block, questions, origin
        self._by_document = origin.gold_match == "document"
        self._gold = [question.gold_titles if self._by_document else question.gold_ids for question in questions]
        self._gold_counts = np.array(list(map(len, self._gold)))
        # Hidden gold cannot be found, so only the original questions have retrieval metrics.
        self._findable = self._gold_counts if origin.variant == "original" else np.zeros(len(questions), int)
        self._labelled: tuple[np.ndarray, _Labels] | None = None
        about = {
            "dataset": origin.dataset,
            "variant": origin.variant,
            "gold_match": origin.gold_match,
            "query_id": block.ids,
            "question": block.texts,
            "question_type": [question.type for question in questions],
            "hops": [question.hops for question in questions],
            "gold_answers": [question.answers for question in questions],
            "gold_ids": self._gold,
        }
        table = as_table(about, schemas.QUERIES, len(block))
        self._about = {name: table[name].combine_chunks() for name in about}

    def _key(self, config: Config, numbers: np.ndarray) -> dict[str, Any]:
        """The key columns of rows that belong to these questions."""
        about = {name: self._about[name].take(numbers) for name in ("dataset", "variant", "query_id")}
        return about | {"system": config.system, "config_id": config.id}

    def _labels(self, pool: Pool) -> _Labels:
        if self._labelled is None or self._labelled[0] is not pool.rows:
            batch, places = self._block.index.take(PASSAGES, ["id", "title"], pool.rows)
            names = batch["title" if self._by_document else "id"].dictionary_encode()
            code_of = {name: code for code, name in enumerate(names.dictionary.to_pylist())}
            codes, gold = names.indices.to_numpy()[places], np.full(pool.rows.shape, -1)
            for number, gold_names in enumerate(self._gold):
                for place, name in enumerate(gold_names):
                    gold[number, codes[number] == code_of.get(name, -1)] = place
            self._labelled = pool.rows, _Labels(batch["id"], places, np.where(pool.rows >= 0, gold, -1))
        return self._labelled[1]

    def queries(self, config: Config, pool: Pool) -> pa.Table:
        """It may call the grader, and the models that a user's metric asks."""
        settings, labels, ranked = config.settings, self._labels(pool), pool.ranking[:, : schemas.RANKED_LENGTH]
        is_answered, windows = reading.answered(pool), reading.passages_at(self._block, pool, pool.context)
        is_selected = (pool.sizes > 0) & (settings.reader is None)
        columns = {**pool.facts, **self._about, "system": config.system, "config_id": config.id} | {
            "status": np.select([is_answered, is_selected], ["answered", "selected"], "abstained").astype(object),
            "ranked_ids": labels.listed(ranked, gather(pool.rows, ranked) >= 0),
            "context_ids": labels.listed(pool.context, pool.filled),
            "context_size": pool.sizes,
        }
        if settings.retriever != "none" or config.recipe.has_method:
            columns |= self._retrieval(pool, labels)
            columns["answer_in_context"] = [
                float(any(has_answer(passage.text, question.answers) for passage in window))
                if question.answers
                else None
                for question, window in zip(self._questions, windows, strict=True)
            ]
        errors: dict[int, str] = {}
        if settings.reader or is_answered.any():
            answers = pool.facts["answer"].tolist()
            columns["overflow_ids"] = labels.listed(pool.order, gather(pool.dropped_by("budget"), pool.order))
            columns |= answer_scores.official_scores(self._origin.scorer, self._questions, answers)
            if settings.grader:
                graded = settings.grader, settings.prompt.grading, self._questions, answers, columns["em"]
                columns["judged_correct"], errors = answer_scores.grade(self._block, *graded)
        table = as_table(columns, schemas.QUERIES, len(pool))
        if settings.metric_plugins:
            rows = [row | {"context": window} for row, window in zip(table.to_pylist(), windows, strict=True)]
        for plugin in settings.metric_plugins:
            measured = (
                metrics.measure(plugin, self._block, config.recipe.all_settings, rows) if plugin.enabled else None
            )
            table = _with_metric(table, plugin.name, measured and measured[0])
            errors |= measured[1] if measured else {}
        return _with_errors(table, errors)

    def failed(self, config: Config, reasons: list[str]) -> pa.Table:
        columns = self._about | {"system": config.system, "config_id": config.id, "status": "failed", "error": reasons}
        if config.settings.reader:
            columns |= answer_scores.official_scores(self._origin.scorer, self._questions, [None] * len(reasons), True)
            columns["judged_correct"] = columns["em"] if config.settings.grader else None
        table = as_table(columns, schemas.QUERIES, len(reasons))
        for plugin in config.settings.metric_plugins:
            table = _with_metric(table, plugin.name, None)
        return table

    def _retrieval(self, pool: Pool, labels: _Labels) -> dict[str, Any]:
        gold = gather(labels.gold, pool.ranking)
        numbers, ranks = np.nonzero(gold >= 0)
        # Each gold id has a slot in one flat list. Where gold is matched by document, several passages share a slot.
        starts = np.append(0, self._gold_counts.cumsum())
        slots, columns = starts[numbers] + gold[numbers, ranks], pool.ranking[numbers, ranks]
        found, firsts = np.unique(slots, return_index=True)
        hits = np.zeros(gold.shape, bool)
        hits[numbers[firsts], ranks[firsts]] = True
        fates = np.full(starts[-1], pool.fate_names.index("search"))
        fates[found] = pool.fates[numbers[firsts], columns[firsts]]
        fates[slots[pool.alive[numbers, columns]]] = ALIVE
        kept = np.bincount(np.repeat(np.arange(len(pool)), self._gold_counts), fates == ALIVE, len(pool))
        is_judged = np.where(self._findable > 0, 1, np.nan)
        in_context = ((labels.gold >= 0) & pool.alive).sum(axis=1) * is_judged
        return ranking_metrics(hits[:, : schemas.RANKED_LENGTH], self._findable) | {
            "gold_dropped_by": as_lists(pa.array(pool.fate_names).take(fates), self._gold_counts),
            "context_gold": in_context,
            "context_precision": in_context / np.where(pool.sizes > 0, pool.sizes, np.nan),
            "context_recall": kept * is_judged / np.maximum(self._findable, 1),
        }

    def candidates(self, config: Config, pool: Pool) -> pa.Table:
        labels = self._labels(pool)
        numbers, ranks = np.nonzero(gather(pool.rows, pool.ranking) >= 0)
        cells = numbers, pool.ranking[numbers, ranks]
        position = np.full(pool.rows.shape, np.nan)
        position[np.nonzero(pool.filled)[0], pool.context[pool.filled]] = np.nonzero(pool.filled)[1] + 1
        columns = self._key(config, numbers) | {
            "passage_id": labels.ids.take(labels.places[cells]),
            "rank": ranks + 1,
            "position": position[cells],
            "is_gold": np.where(self._gold_counts[numbers] > 0, labels.gold[cells] >= 0, np.nan),
            "dropped_by": pa.array([None, *pool.fate_names[1:]], pa.string()).take(pool.fates[cells]),
        }
        schema, scores = schemas.CANDIDATES, {}
        for name, values in pool.scores.items():
            # A plug-in's score may have the name of a column that is not a score, such as `rank`.
            stored_as = f"plugin_{name}" if name in columns else name
            scores[stored_as] = values[cells]
            if name in pool.plugin_scores and stored_as not in schema.names:
                schema = schema.append(pa.field(stored_as, declared.SCORE))
        return as_table(scores | columns, schema, len(numbers))

    def traces(self, config: Config, traces: list[tuple[int, Trace]]) -> pa.Table:
        ordered = sorted(traces, key=lambda owned: owned[0])
        numbers, steps = np.array([number for number, _ in ordered], int), [trace for _, trace in ordered]
        rows = [row for trace in steps for row in trace.rows]
        ids = pa.array([passage.id for passage in self._block.passages(rows)], pa.string())
        replies = [trace.reply for trace in steps]
        columns = self._key(config, numbers) | {
            "step": np.arange(len(numbers)) - np.searchsorted(numbers, numbers) + 1,
            "kind": [trace.kind for trace in steps],
            "query": [None if trace.reply else trace.text for trace in steps],
            "prompt": [trace.text if trace.reply else None for trace in steps],
            "passage_ids": as_lists(ids, np.array([len(trace.rows) for trace in steps], int)),
            "reply": [reply and reply.text for reply in replies],
            "reasoning": [(reply and reply.reasoning) or None for reply in replies],
            "truncated": [reply and reply.truncated for reply in replies],
            "prompt_tokens": [reply and reply.prompt_tokens for reply in replies],
            "answer_tokens": [reply and reply.answer_tokens for reply in replies],
        }
        return as_table(columns, schemas.TRACES, len(steps))

    def exceedance(self, config: Config, corpus: IndexedCorpus) -> pa.Table:
        block, encoder = self._block, config.settings.encoder
        floor, views = block.calibrations[sigma.floor_key(config.settings)], corpus.views(self._questions)
        steps = min(int(((1 - floor.mean) / floor.std - schemas.Z_START) / schemas.Z_STEP) + 2, _MOST_STEPS)
        queries = question_directions(block, encoder)
        counts = block.index.count_over(vectors_part(encoder), queries, floor.mean + floor.std * z_grid(steps), views)
        gold_rows = corpus.rows_of(question.gold_ids for question in self._questions)
        gold = [view.visible(np.array(rows, int)) for rows, view in zip(gold_rows, views, strict=True)]
        sizes = np.array(list(map(len, gold)))
        vectors = block.index.unit_vectors(encoder, np.concatenate(gold))
        z = (np.einsum("gd,gd->g", vectors, np.repeat(queries, sizes, axis=0), dtype=float) - floor.mean) / floor.std
        columns = self._key(config, np.arange(len(block))) | {
            "counts": as_lists(pa.array(counts[counts > 0], pa.int32()), (counts > 0).sum(axis=1)),
            "gold_z": as_lists(pa.array(z), sizes),
        }
        return as_table(columns, schemas.EXCEEDANCE, len(block))


def _with_metric(table: pa.Table, name: str, values: Sequence[float | None] | None) -> pa.Table:
    return table.append_column(name, pa.array(values or [None] * len(table), pa.float64(), from_pandas=True))


def _with_errors(table: pa.Table, errors: dict[int, str]) -> pa.Table:
    if not errors:
        return table
    merged = [errors.get(number, error) for number, error in enumerate(table["error"].to_pylist())]
    return table.set_column(table.schema.get_field_index("error"), "error", pa.array(merged, pa.string()))
