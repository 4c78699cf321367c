"""Where a block's gold stands in a pool, and the retrieval metrics that follow from that."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sigmavortex.index.brought import IndexWithBrought
from sigmavortex.index.parts import PASSAGES
from sigmavortex.records import Question
from sigmavortex.results.ranking import ranking_metrics
from sigmavortex.results.stored.schemas import RANKED_LENGTH
from sigmavortex.running.tables import as_lists
from sigmavortex.runtime.pool import ALIVE, Pool, gather


class Labels(NamedTuple):
    """The ids of a pool's candidates, and which of them are gold."""

    ids: pa.Array
    # Both are [questions, columns]: each candidate's place in `ids`, and whether it is gold.
    places: np.ndarray
    is_gold: np.ndarray
    # [3, matches]: a question's number, a column, and the place of a judgment that the candidate there meets.
    matches: np.ndarray

    def listed(self, columns: np.ndarray, shown: np.ndarray) -> pa.Array:
        return as_lists(self.ids.take(gather(self.places, columns)[shown]), shown.sum(axis=1))


class Gold:
    def __init__(self, index: IndexWithBrought, questions: Sequence[Question], can_be_found: bool) -> None:
        """Hidden gold cannot be found, and then there are no retrieval metrics."""
        self._index, self._can_be_found = index, can_be_found
        self._judgments = [question.gold for question in questions]
        self.counts = np.array(list(map(len, self._judgments)))
        # [questions, judgments], padded with 0.
        self._grades = np.zeros((len(questions), max(self.counts.max(), 1)))
        for number, judgments in enumerate(self._judgments):
            self._grades[number, : len(judgments)] = [judgment.grade for judgment in judgments]
        self._last: tuple[np.ndarray, Labels] | None = None
        has_marginal = any(question.marginal for question in questions)
        self._for_ndcg = Gold(index, list(map(_marginal_as_gold, questions)), can_be_found) if has_marginal else None

    def labels(self, pool: Pool) -> Labels:
        """The configurations of a sweep mostly share their candidates, so the last ones' labels are kept."""
        if self._last is None or self._last[0] is not pool.rows:
            self._last = pool.rows, self._label(pool.rows)
        return self._last[1]

    def _label(self, rows: np.ndarray) -> Labels:
        batch, places = self._index.take(PASSAGES, ["id"], rows)
        place_of = {passage_id: place for place, passage_id in enumerate(batch["id"].to_pylist())}
        stand_ins = self._brought_by_title(rows, places)
        matches: list[tuple[int, int, int]] = []
        for number, judgments in enumerate(self._judgments):
            met_by: dict[int, list[int]] = defaultdict(list)
            for slot, judgment in enumerate(judgments):
                for passage_id in place_of.keys() & judgment.passage_ids:
                    met_by[place_of[passage_id]].append(slot)
                for place in {place for key in judgment.passage_ids for place in stand_ins.get(key, ())}:
                    met_by[place].append(slot)
            for place, slots in met_by.items():
                columns = np.flatnonzero((places[number] == place) & (rows[number] >= 0)).tolist()
                matches += [(number, column, slot) for column in columns for slot in slots]
        triples, is_gold = np.array(matches, int).reshape(-1, 3).T, np.zeros(rows.shape, bool)
        is_gold[triples[0], triples[1]] = True
        return Labels(batch["id"], places, is_gold, triples)

    def _brought_by_title(self, rows: np.ndarray, places: np.ndarray) -> dict[str, set[int]]:
        """By gold passage, the places of a server's passages of its title, since a server cuts in its own way."""
        index, is_brought = self._index, rows >= self._index.size
        if not is_brought.any():
            return {}
        by_title: dict[str, set[int]] = defaultdict(set)
        for row, place in zip(rows[is_brought].tolist(), places[is_brought].tolist(), strict=True):
            by_title[index.brought[row - index.size].title].add(place)
        gold = index.locate(key for judgments in self._judgments for each in judgments for key in each.passage_ids)
        passages = index.passages(np.array(list(gold.values()), int))
        return {passage.id: by_title[passage.title] for passage in passages if passage.title}

    def metrics(self, pool: Pool) -> dict[str, Any]:
        """A judgment is found at its best-ranked passage, and is kept if the context has any of its passages."""
        labels = self.labels(pool)
        numbers, columns, slots = labels.matches
        rank_of = np.full(pool.rows.shape, np.inf)
        ranked_numbers, ranked_places = np.nonzero(gather(pool.rows, pool.ranking) >= 0)
        rank_of[ranked_numbers, pool.ranking[ranked_numbers, ranked_places]] = ranked_places + 1
        match_ranks, ranks = rank_of[numbers, columns], np.full(self._grades.shape, np.inf)
        np.minimum.at(ranks, (numbers, slots), match_ranks)

        fates = np.full(ranks.shape, pool.fate_names.index("search"))
        is_first = np.isfinite(match_ranks) & (match_ranks == ranks[numbers, slots])
        fates[numbers[is_first], slots[is_first]] = pool.fates[numbers[is_first], columns[is_first]]
        is_kept = pool.alive[numbers, columns]
        fates[numbers[is_kept], slots[is_kept]] = ALIVE

        grades = self._grades if self._can_be_found else np.zeros_like(self._grades)
        counts = np.where(grades.any(axis=1), self.counts, np.nan)
        in_context = np.where(grades.any(axis=1), (labels.is_gold & pool.alive).sum(axis=1), np.nan)
        of_ranking = ranking_metrics(np.where(ranks <= RANKED_LENGTH, ranks, np.inf), grades)
        if self._for_ndcg:
            of_ranking["ndcg_at_10"] = self._for_ndcg.metrics(pool)["ndcg_at_10"]
        return of_ranking | {
            "gold_dropped_by": as_lists(pa.array(pool.fate_names).take(fates[self._grades > 0]), self.counts),
            "context_gold": in_context,
            "context_precision": in_context / np.where(pool.sizes > 0, pool.sizes, np.nan),
            "context_recall": (fates == ALIVE).sum(axis=1) / counts,
        }


def _marginal_as_gold(question: Question) -> Question:
    judgments = question.gold + question.marginal
    passage_ids = tuple(passage_id for judgment in judgments for passage_id in judgment.passage_ids)
    return replace(question, gold_ids=passage_ids, judgments=judgments, marginal=())
