"""From a block's pools to rows of the result tables. This is where labels meet a pool."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sigmavortex.chat.messages import as_transcript
from sigmavortex.datasets.scorers import has_answer
from sigmavortex.errors import InputError
from sigmavortex.index.parts import vectors_part
from sigmavortex.jobs.configs import Config
from sigmavortex.plugins import metrics
from sigmavortex.plugins.steps import OWN_METRICS
from sigmavortex.recipes.outside import Outputs
from sigmavortex.records import Question
from sigmavortex.results.curves import z_grid
from sigmavortex.results.stored import columns as declared
from sigmavortex.results.stored import schemas
from sigmavortex.running import answer_scores
from sigmavortex.running.gold import Gold
from sigmavortex.running.stored_rows import with_stored_columns
from sigmavortex.running.tables import as_lists, as_table
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.runtime.ledger import Trace
from sigmavortex.runtime.pool import Pool, gather
from sigmavortex.settings.plugins import Plugin
from sigmavortex.stages import reading
from sigmavortex.stages.paper import sigma
from sigmavortex.stages.retrieval import question_directions

_MOST_STEPS = 2_000


class Origin(NamedTuple):
    dataset: str
    variant: str
    scorer: str
    gold_match: str | None
    own_scorer: Plugin | None = None


class RowWriter:
    def __init__(
        self, block: Block, questions: Sequence[Question], origin: Origin, outputs: Mapping[str, Outputs] | None = None
    ) -> None:
        self._block, self._questions, self._outputs = block, questions, outputs or {}
        self._scorer = origin.own_scorer or origin.scorer
        self._gold = Gold(block.index, questions, origin.variant == "original")
        by_document = origin.gold_match == "document"
        about = {
            "dataset": origin.dataset,
            "variant": origin.variant,
            "gold_match": origin.gold_match,
            "query_id": block.ids,
            "question": block.texts,
            "question_type": [question.type for question in questions],
            "hops": [question.hops for question in questions],
            "gold_answers": [question.answers for question in questions],
            "gold_ids": [question.gold_titles if by_document else question.gold_ids for question in questions],
            "judgments": [
                [judgment._asdict() for judgment in question.gold] if question.judgments else None
                for question in questions
            ],
        }
        table = as_table(about, schemas.QUERIES, len(block))
        self._about = {name: table[name].combine_chunks() for name in about}

    def _key(self, config: Config, numbers: np.ndarray) -> dict[str, Any]:
        """The key columns of rows that belong to these questions."""
        about = {name: self._about[name].take(numbers) for name in ("dataset", "variant", "query_id")}
        return about | {"system": config.system, "config_id": config.id}

    def _chosen(self, config: Config, pool: Pool) -> dict[str, Any]:
        """The columns that need no answer."""
        columns = {**pool.facts, **self._about, "system": config.system, "config_id": config.id}
        columns.pop(OWN_METRICS, None)
        if (outside := config.settings.outside) and (outside.system or not outside.takes_rankings):
            return columns
        labels, ranked = self._gold.labels(pool), pool.ranking[:, : schemas.RANKED_LENGTH]
        columns |= {
            "ranked_ids": labels.listed(ranked, gather(pool.rows, ranked) >= 0),
            "context_ids": labels.listed(pool.context, pool.filled),
            "context_size": pool.sizes,
        }
        if config.settings.retriever == "none" and not config.recipe.has_method:
            return columns
        if outside and not self._outputs[outside.digest].has_texts:
            return columns | self._gold.metrics(pool)
        windows = reading.passages_at(self._block, pool, pool.context)
        holds_answer = [
            float(any(has_answer(passage.text, question.answers) for passage in window)) if question.answers else None
            for question, window in zip(self._questions, windows, strict=True)
        ]
        return columns | self._gold.metrics(pool) | {"answer_in_context": holds_answer}

    def queries(self, config: Config, pool: Pool) -> pa.Table:
        """It may call the grader, and the models that a user's metric asks."""
        settings, columns, is_answered = config.settings, self._chosen(config, pool), reading.answered(pool)
        is_selected = (pool.sizes > 0) & (not settings.gives_answers)
        if settings.outside and settings.outside.takes_answers and not config.is_stored:
            is_answered = pool.facts["answer"].astype(bool)  # a blank prediction is an abstention
        answers = answer_scores.unless_refused(self._scorer, settings.prompt, self._questions, pool)
        is_answered &= np.array([answer is not None for answer in answers])
        columns["status"] = np.select([is_answered, is_selected], ["answered", "selected"], "abstained").astype(object)
        errors: dict[int, str] = {}
        if settings.gives_answers or is_answered.any():
            columns["answer"], overflowed = answers, gather(pool.dropped_by("budget"), pool.order)
            columns["overflow_ids"] = self._gold.labels(pool).listed(pool.order, overflowed)
            columns |= answer_scores.official_scores(self._scorer, self._questions, answers)
            if settings.grader:
                graded = settings.grader, settings.prompt.grading, self._questions, answers, columns["em"]
                columns["judged_correct"], errors = answer_scores.grade(self._block, *graded)
        table = self._with_stored(as_table(columns, schemas.QUERIES, len(pool)), config)
        own = pool.facts.get(OWN_METRICS, ())
        for name in dict.fromkeys(name for values in own for name in values):
            if name in table.column_names or name in (plugin.name for plugin in settings.metric_plugins):
                raise InputError(f"The method of {config.label!r} has a metric {name!r}, which is a column already.")
            table = _with_metric(table, name, [values.get(name) for values in own])
        if settings.metric_plugins:
            windows = reading.passages_at(self._block, pool, pool.context)
            rows = [row | {"context": window} for row, window in zip(table.to_pylist(), windows, strict=True)]
        for plugin in settings.metric_plugins:
            measured = (
                metrics.measure(plugin, self._block, config.recipe.all_settings, rows) if plugin.enabled else None
            )
            table = _with_metric(table, plugin.name, measured and measured[0])
            errors |= measured[1] if measured else {}
        return _with_errors(table, errors)

    def failed(self, config: Config, reasons: list[str], chosen: Pool | None) -> pa.Table:
        """`chosen` is their pool, if it was only the answers that failed. Its retrieval is then scored as ever."""
        columns = self._about if chosen is None else self._chosen(config, chosen)
        columns = columns | {"system": config.system, "config_id": config.id, "status": "failed", "error": reasons}
        if config.settings.gives_answers:
            columns |= answer_scores.official_scores(self._scorer, self._questions, [None] * len(reasons), True)
            columns["judged_correct"] = columns["em"] if config.settings.grader else None
        table = self._with_stored(as_table(columns, schemas.QUERIES, len(reasons)), config)
        for plugin in config.settings.metric_plugins:
            table = _with_metric(table, plugin.name, None)
        return table

    def _with_stored(self, table: pa.Table, config: Config) -> pa.Table:
        outside = config.settings.outside
        return with_stored_columns(table, self._outputs[outside.digest], config.settings) if outside else table

    def candidates(self, config: Config, pool: Pool) -> pa.Table:
        labels = self._gold.labels(pool)
        numbers, ranks = np.nonzero(gather(pool.rows, pool.ranking) >= 0)
        cells = numbers, pool.ranking[numbers, ranks]
        position = np.full(pool.rows.shape, np.nan)
        position[np.nonzero(pool.filled)[0], pool.context[pool.filled]] = np.nonzero(pool.filled)[1] + 1
        columns = self._key(config, numbers) | {
            "passage_id": labels.ids.take(labels.places[cells]),
            "rank": ranks + 1,
            "position": position[cells],
            "is_gold": np.where(self._gold.counts[numbers] > 0, labels.is_gold[cells], np.nan),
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
        replies, requests = [trace.reply for trace in steps], [trace.request for trace in steps]
        answers = {
            at: config.settings.prompt.answer_in(trace.text) for at, trace in enumerate(steps) if trace.kind == "answer"
        }
        scores = np.full((2, len(steps)), np.nan)
        if answers:
            questions = [self._questions[numbers[at]] for at in answers]
            official = answer_scores.official_scores(
                self._scorer, questions, [text or None for text in answers.values()]
            )
            scores[:, list(answers)] = official["em"], official["f1"]
        columns = self._key(config, numbers) | {
            "step": np.arange(len(numbers)) - np.searchsorted(numbers, numbers) + 1,
            "kind": [trace.kind for trace in steps],
            "query": [trace.text if trace.kind == "search" else None for trace in steps],
            "branch": [".".join(map(str, trace.branch)) for trace in steps],
            "messages": [_as_json(trace.request.messages if trace.request else trace.messages) for trace in steps],
            "tools": [_as_json(request and request.tools) for request in requests],
            "tool_calls": [_as_json(reply and reply.message.get("tool_calls")) for reply in replies],
            "em": scores[0],
            "f1": scores[1],
            "prompt": [trace.request and as_transcript(trace.request.messages) for trace in steps],
            "passage_ids": as_lists(ids, np.array([len(trace.rows) for trace in steps], int)),
            "reply": [reply.text if reply else answers.get(at) or None for at, reply in enumerate(replies)],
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


def _as_json(value: Any) -> str | None:
    return json.dumps(value, ensure_ascii=False) if value else None


def _with_metric(table: pa.Table, name: str, values: Sequence[float | None] | None) -> pa.Table:
    return table.append_column(name, pa.array(values or [None] * len(table), pa.float64(), from_pandas=True))


def _with_errors(table: pa.Table, errors: dict[int, str]) -> pa.Table:
    if not errors:
        return table
    merged = [errors.get(number, error) for number, error in enumerate(table["error"].to_pylist())]
    return table.set_column(table.schema.get_field_index("error"), "error", pa.array(merged, pa.string()))
