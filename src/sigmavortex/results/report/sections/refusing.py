"""How well systems refuse unanswerable questions, and whether the σ gate has its nominal false-alarm rate."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from sigmavortex.results.curves import auroc_terms, total_at_or_over
from sigmavortex.results.report.analysis import (
    PASSED,
    Cells,
    RunAnalysis,
    as_cells,
    row_labels,
    untested,
)
from sigmavortex.results.report.chart import NO_SYSTEM, Axis, Chart, Line, share_axis
from sigmavortex.results.report.gates import (
    exceedance_dashes,
    exceedance_label,
    gated_configs,
    sigma_marks,
    sigma_meaning,
    sigma_steps,
    variant_dashes,
    variant_words,
)
from sigmavortex.results.report.render.line_charts import line_chart
from sigmavortex.results.report.table import Table
from sigmavortex.results.statistics import Stratum, gold_clusters, means

_TABULATED_THRESHOLDS = (1, 2, 3)
_PASSAGE_SIGMA_NOTE = (
    "Where σ is the best passage's, it is the largest z among the question's candidates, and Φ(−n) is the nominal "
    "rate for one passage, not for a question."
)


class _QuestionSigmas(NamedTuple):
    """One system's σ for the questions of one data set."""

    dataset: str
    system: str
    label: str
    by_variant: dict[str, np.ndarray]

    def share_passed(self, variant: str, thresholds: np.ndarray) -> np.ndarray:
        return total_at_or_over(self.by_variant[variant], thresholds) / len(self.by_variant[variant])

    def line(self, variant: str, x: np.ndarray, y: np.ndarray, **fields: Any) -> Line:
        label = f"{self.label}, {variant_words(variant)}"
        return Line(self.dataset, label, self.system, x, y, variant_dashes(variant), **fields)


def abstention_tables(analysis: RunAnalysis) -> Iterator[Table]:
    if not (unanswerable := _unanswerable_variants(analysis)):
        return
    configs = untested(analysis.systems)
    columns = {
        _passed_heading(variant): analysis.variant_scores(PASSED.name, configs, variant)
        for variant in analysis.grid.variants
    }
    for variant in unanswerable:
        columns[f"σ AUROC, {variant_words(variant)}"] = _sigma_auroc(analysis, configs, variant)
    caption = (
        "Passed is the share of questions that the system did not refuse. The AUROC is of σ, for original questions "
        f"against each unanswerable kind.{_foreign_note(analysis)}"
    )
    yield from analysis.tables("abstention", "Abstention", caption, row_labels(configs), columns)


def false_alarm_tables(analysis: RunAnalysis) -> Iterator[Table]:
    configs = gated_configs(analysis)
    if configs.empty or not _unanswerable_variants(analysis):
        return

    def passes(threshold: int, seed_id: str) -> np.ndarray:
        sigma = analysis.values("sigma", [seed_id])[:, 0]
        return np.where(np.isnan(sigma), np.nan, sigma >= threshold)

    # The table has a row, and this matrix a column, for each configuration at each threshold.
    passed = np.hstack(
        [analysis.mean_over_seeds([key], partial(passes, n)) for key in configs.index for n in _TABULATED_THRESHOLDS]
    )
    labels = pd.DataFrame(
        [
            (system, sigma_meaning(analysis, config_id), f"{n}σ", f"{100 * ndtr(-n):.2f}")
            for config_id, system in configs["shown"].items()
            for n in _TABULATED_THRESHOLDS
        ],
        index=[f"{config_id} {n}" for config_id in configs.index for n in _TABULATED_THRESHOLDS],
        columns=["System", "σ is", "Gate", "Nominal (%)"],
    )
    columns = {}
    for variant in analysis.grid.variants:
        shares = means(passed, analysis.grid.strata(variant), limits=(0, 1))
        columns[_passed_heading(variant)] = analysis.with_overall(as_cells(PASSED, shares, labels.index))
    caption = "The share of questions whose σ reaches the gate, beside the nominal false-alarm rate Φ(−n)."
    caption += _sigma_note(analysis) + _foreign_note(analysis)
    yield from analysis.tables("false_alarms", "False alarms", caption, labels, columns)


def suppression_charts(analysis: RunAnalysis) -> Iterator[Chart]:
    if not _unanswerable_variants(analysis):
        return
    trade_offs, pass_rates = [], []
    for sigmas in _question_sigmas(analysis):
        steps = sigma_steps(np.concatenate(list(sigmas.by_variant.values())))
        for variant in sigmas.by_variant:
            passed = sigmas.share_passed(variant, steps)
            pass_rates.append(sigmas.line(variant, steps, passed))
            if variant != "original" and "original" in sigmas.by_variant:
                coverage = sigmas.share_passed("original", steps)
                trade_offs.append(sigmas.line(variant, coverage, 1 - passed, at=steps, marks=sigma_marks(steps)))
    caption = "The curves follow the gate as it tightens. A perfect gate reaches the top right corner."
    axes = share_axis("Coverage: original questions passed"), share_axis("Unanswerable questions refused")
    yield from line_chart("suppression_coverage", "Suppression against coverage", caption, trade_offs, *axes)
    caption = "The share of each kind of question whose σ reaches the gate." + _sigma_note(analysis)
    axes = Axis("Gate (σ)", words="The gate's threshold in σ"), share_axis("Questions passed")
    yield from line_chart("pass_rate", "Questions passed against σ", caption, pass_rates, *axes)


def false_alarm_charts(analysis: RunAnalysis) -> Iterator[Chart]:
    steps = np.arange(41) / 10
    per_question = [
        sigmas.line(variant, ndtr(-steps), sigmas.share_passed(variant, steps), at=steps)
        for sigmas in _question_sigmas(analysis)
        for variant in sigmas.by_variant
        if variant != "original"
    ]
    per_passage = list(_false_alarms_per_passage(analysis, steps))
    lines = [line.positive_part() for line in (*per_question, *per_passage)]
    lines.sort(key=lambda line: analysis.grid.datasets.index(line.dataset))
    kinds = {"unanswerable questions": per_question, "answerable questions' non-gold passages": per_passage}
    caption = (
        f"The share of {' and of '.join(kind for kind, drawn in kinds.items() if drawn)} that passes the gate. A gate "
        "that means what it says lies on or under the diagonal. A line ends where no false alarm is left in the sample."
    ) + (_sigma_note(analysis) if per_question else "")
    ticks = {ndtr(-n): f"{ndtr(-n):.1g}\n{n}σ" for n in (2, 3, 4)} | {0.5: "0.5\n0σ"}
    x = Axis("Nominal false-alarm rate, Φ(−n)", (2e-5, 0.6), log=True, ticks=ticks)
    y = Axis("Measured rate", (2e-5, 1.5), log=True)
    title = "Measured against nominal false-alarm rate"
    yield from line_chart("false_alarm_rate", title, caption, lines, x, y, diagonal="measured = nominal")


def _unanswerable_variants(analysis: RunAnalysis) -> list[str]:
    return [variant for variant in analysis.grid.variants if variant != "original"]


def _sigma_note(analysis: RunAnalysis) -> str:
    profiles = [analysis.profiles[config_id] for config_id in gated_configs(analysis).index]
    return "" if all(profile.gate_judges_questions for profile in profiles) else f" {_PASSAGE_SIGMA_NOTE}"


def _foreign_note(analysis: RunAnalysis) -> str:
    note = " Foreign questions are pooled, and each counts once with its mean over the corpora that were asked it."
    return note if len(analysis.grid.strata("foreign")) > 1 else ""


def _passed_heading(variant: str) -> str:
    return f"{PASSED.title}, {variant_words(variant)} (%)"


def _sigma_auroc(analysis: RunAnalysis, configs: pd.DataFrame, variant: str) -> Cells:
    """How well σ tells the original questions from those of this variant."""
    original_rows = {stratum.name: stratum.rows for stratum in analysis.strata}
    strata = []
    for dataset, variant_rows, _, identities in analysis.grid.strata(variant):
        if dataset not in original_rows:
            continue
        rows = np.concatenate([original_rows[dataset], variant_rows])
        # A question and its gold-removed copy share their gold, and so a cluster.
        clusters = gold_clusters(analysis.grid.questions["gold_ids"][rows].tolist())
        if identities is not None:  # each original question is in one data set only
            identities = np.concatenate([-1 - original_rows[dataset], identities])
        strata.append(Stratum(dataset, rows, clusters, identities))
    is_original = (analysis.grid.questions["variant"] == "original").to_numpy()

    def pseudo_values(seed_id: str) -> np.ndarray:
        sigma, values = analysis.values("sigma", [seed_id])[:, 0], np.full(len(is_original), np.nan)
        for stratum in strata:
            values[stratum.rows] = auroc_terms(sigma[stratum.rows], is_original[stratum.rows])
        return values

    return analysis.areas(analysis.mean_over_seeds(configs.index, pseudo_values), strata, configs)


def _question_sigmas(analysis: RunAnalysis) -> Iterator[_QuestionSigmas]:
    """The values of a system's seeds stand together, so a share of them is the mean of the seeds' shares."""
    grid, configs = analysis.grid, gated_configs(analysis)
    strata = [(variant, stratum) for variant in grid.variants for stratum in grid.strata(variant)]
    for dataset in grid.datasets:
        for config_id, config in configs.iterrows():
            sigma = analysis.values("sigma", analysis.seeds_of(config_id))
            values = {variant: sigma[stratum.rows] for variant, stratum in strata if stratum.name == dataset}
            known = {variant: each[~np.isnan(each)] for variant, each in values.items() if not np.isnan(each).all()}
            if known:
                label = f"{config['system_shown']} ({sigma_meaning(analysis, config_id)} σ)"
                yield _QuestionSigmas(dataset, config["system"], label, known)


def _false_alarms_per_passage(analysis: RunAnalysis, steps: np.ndarray) -> Iterator[Line]:
    for (dataset, config_id, variant), totals in analysis.exceedance.items():
        if variant != "original" or not len(totals.z):
            continue
        non_gold, is_drawn = totals.passages - totals.gold, np.isin(totals.z, steps)
        # The count at the lowest z stands for all the non-gold passages.
        if non_gold[0]:
            label = f"{exceedance_label(analysis, config_id)}, per non-gold passage"
            dashes, z = exceedance_dashes(analysis, config_id), totals.z[is_drawn]
            yield Line(dataset, label, NO_SYSTEM, ndtr(-z), non_gold[is_drawn] / non_gold[0], dashes, at=z)
