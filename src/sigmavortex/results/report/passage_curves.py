"""Precision against recall where passages are kept by one score alone: their z, their SDS, or their rank by cosine."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sigmavortex.results.curves import Counts, total_at_or_over
from sigmavortex.results.grid import QUESTION_KEY
from sigmavortex.results.report.analysis import RunAnalysis
from sigmavortex.results.report.chart import NO_SYSTEM, Line
from sigmavortex.results.report.gates import encoder_suffix, exceedance_dashes, exceedance_label, sigma_marks
from sigmavortex.results.stored.judgments import judgments_met, judgments_of

_TOP_K = np.array([1, 2, 3, 5, 10, 20])
# Finer at both ends, where most candidates lie.
_SDS_STEPS = np.union1d(np.arange(101) * 10, [1, 2, 5, 995, 998, 999]) / 1000
_SDS_MARKED = (0.5, 0.1, 0.9, 0.01)
# Turning one of these on leaves the ranking as it is.
_SWITCHES_THAT_KEEP_THE_ORDER = ("sigma.enabled", "citations.enabled")


def uncapped_lines(analysis: RunAnalysis) -> Iterator[Line]:
    """Every passage of the corpus that is at or over the threshold."""
    for config_id in dict.fromkeys(config_id for _, config_id, _ in analysis.exceedance):
        best_z = _best_z_of_judgments(analysis, config_id)
        for stratum in analysis.strata:
            totals = analysis.exceedance.get((stratum.name, config_id, "original"))
            by_question = [best_z[row] for row in stratum.rows if row in best_z]
            if totals is None or not by_question or any(z is None for z in by_question):
                continue
            z = np.concatenate([z for z in by_question if z is not None])
            x, y = np.minimum(total_at_or_over(z, totals.z), totals.gold) / len(z), totals.gold / totals.passages
            label, dashes = f"{exceedance_label(analysis, config_id)}, uncapped", exceedance_dashes(analysis, config_id)
            yield Line(stratum.name, label, NO_SYSTEM, x, y, dashes, at=totals.z, marks=sigma_marks(totals.z))


def sds_lines(analysis: RunAnalysis) -> Iterator[Line]:
    """Every candidate whose SDS is at or over the threshold, for the systems that have SDC and stored candidates."""
    configs = analysis.systems[analysis.setting("sdc.enabled").eq(True)[analysis.systems.index]]
    marks = {int(np.searchsorted(_SDS_STEPS, step)): f"SDS≥{step}" for step in _SDS_MARKED}
    for config_id, (label, system) in zip(configs.index, configs[["shown", "system"]].values, strict=True):
        by_seed = list(filter(None, (_sds_counts(analysis, seed_id) for seed_id in analysis.seeds_of(config_id))))
        for dataset in analysis.datasets if by_seed else ():
            x, y = Counts._make(map(sum, zip(*(each[dataset] for each in by_seed), strict=True))).recall_and_precision()
            yield Line(dataset, f"{label} candidates", system, x, y, at=_SDS_STEPS, marks=marks)


def cosine_top_k_points(analysis: RunAnalysis) -> list[Line]:
    """From the first configuration whose settings rank by cosine alone."""
    by_cosine = _ranked_by_cosine(analysis)
    if by_cosine.empty:
        return []
    counts = Counts._make(np.zeros((len(analysis.grid.questions), len(_TOP_K))) for _ in Counts._fields)
    for row, _, met, judgment_count in analysis.labelled_passages("ranked_ids", by_cosine[0]):
        tops = [met[:k] for k in _TOP_K]
        counts.gold_found[row] = [len(set().union(*top)) for top in tops]
        counts.gold_wanted[row] = judgment_count
        counts.gold_passages[row] = [sum(map(bool, top)) for top in tops]
        counts.passages[row] = [len(top) for top in tops]
    label = f"cosine top-k{encoder_suffix(analysis, by_cosine[0])}"
    marks = {index: f"k={k}" for index, k in enumerate(_TOP_K)}
    lines = []
    for stratum in analysis.strata:
        x, y = counts.summed_over(stratum.rows).recall_and_precision()
        lines.append(Line(stratum.name, label, NO_SYSTEM, x, y, "none", marker="s", at=_TOP_K, marks=marks))
    return lines


def _ranked_by_cosine(analysis: RunAnalysis) -> pd.Index:
    configs = analysis.lineup.all.loc[analysis.run.configs.index]
    switches = [
        name
        for name in configs
        if (name.endswith(".enabled") or name in ("expand.intent", "expand.entities", "expand.sub_questions"))
        and name not in _SWITCHES_THAT_KEEP_THE_ORDER
        and f"{name.removesuffix('.enabled')}.metric" not in configs
    ]
    is_dense = analysis.setting("retriever").eq("dense") & analysis.setting("profile").eq("paper")
    is_plain = is_dense[configs.index] & ~configs[switches].eq(True).any(axis="columns") & ~configs["is_outside"]
    return configs.index[is_plain]


def _best_z_of_judgments(analysis: RunAnalysis, config_id: str) -> dict[int, np.ndarray | None]:
    """By grid row: the z of each judgment's best passage, or None where the run does not tell."""
    rows = analysis.run.read("exceedance", [*QUESTION_KEY, "gold_z"], config_id=config_id, variant="original")
    gold_z = dict(zip(analysis.grid.rows_of(rows), rows["gold_z"], strict=True))
    return {
        grid_row: _best_z(analysis, row, gold_z[grid_row])
        for grid_row, row in analysis.gold_rows(config_id)
        if grid_row in gold_z
    }


def _best_z(analysis: RunAnalysis, row: Mapping[str, Any], gold_z: Sequence[float]) -> np.ndarray | None:
    """`gold_z` follows the judgments' passages, less those that the corpus lacks. Such a judgment is never found."""
    judgments = judgments_of(row)
    if row["judgments"] is None and row["gold_match"] != "document":
        return np.append(gold_z, np.full(max(len(judgments) - len(gold_z), 0), -np.inf))
    passage_ids = list(dict.fromkeys(passage_id for judgment in judgments for passage_id in judgment.passage_ids))
    if len(passage_ids) != len(gold_z):
        passage_ids = [passage_id for passage_id in passage_ids if passage_id in analysis.run.titles]
    if row["judgments"] is None or len(passage_ids) != len(gold_z):
        return None
    z_of = dict(zip(passage_ids, gold_z, strict=True))
    return np.array([max(z_of.get(key, -np.inf) for key in judgment.passage_ids) for judgment in judgments])


def _sds_counts(analysis: RunAnalysis, config_id: str) -> dict[str, Counts]:
    """By data set, at each of `_SDS_STEPS`. Only questions that have gold and stored candidates count."""
    passages = {dataset: np.zeros(len(_SDS_STEPS)) for dataset in analysis.datasets}
    gold_pieces = []
    columns = [*QUESTION_KEY, "passage_id", "is_gold", "sds"]
    for batch in analysis.run.batches("candidates", columns, config_id=config_id, variant="original"):
        batch = batch.filter(pc.field("is_gold").is_valid() & pc.field("sds").is_valid())
        # Rounded, as float32 stores 0.9 just under 0.9.
        batch = batch.set_column(columns.index("sds"), "sds", pc.round(batch["sds"].cast("float64"), 6))
        for dataset, counts in passages.items():
            counts += total_at_or_over(batch.filter(pc.field("dataset") == dataset)["sds"].to_numpy(), _SDS_STEPS)
        gold_pieces.append(batch.filter(pc.field("is_gold")).to_pandas())
    if not any(counts.any() for counts in passages.values()):
        return {}
    gold = pd.concat(gold_pieces)
    scored: dict[int, dict[str, float]] = {}
    for grid_row, passage_id, sds in zip(analysis.grid.rows_of(gold), gold["passage_id"], gold["sds"], strict=True):
        scored.setdefault(grid_row, {})[passage_id] = sds
    best: dict[str, list[float]] = {dataset: [] for dataset in analysis.run.record.datasets}
    for grid_row, row in analysis.gold_rows(config_id, ["dataset", "status"]):
        sds_of = scored.get(grid_row, {})
        if row["status"] != "failed":  # a failed question has no stored candidates
            titles = analysis.run.titles if row["gold_match"] == "document" else {}
            met = list(zip(judgments_met(row, sds_of, titles), sds_of.values(), strict=True))
            places = range(len(judgments_of(row)))
            best[row["dataset"]] += [
                max((sds for slots, sds in met if place in slots), default=-np.inf) for place in places
            ]
    return {
        dataset: Counts(
            gold_found=total_at_or_over(np.array(best[dataset]), _SDS_STEPS),
            gold_wanted=np.array(len(best[dataset])),
            gold_passages=total_at_or_over(gold["sds"][gold["dataset"] == dataset].to_numpy(), _SDS_STEPS),
            passages=counts,
        )
        for dataset, counts in passages.items()
    }
