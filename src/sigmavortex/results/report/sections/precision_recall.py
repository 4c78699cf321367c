"""The context's precision against its recall, as a threshold moves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sigmavortex.results.curves import total_at_or_over
from sigmavortex.results.report.analysis import Analysis, ConfigIds, setting_text
from sigmavortex.results.report.chart import DASHES, Chart, Line, evenly_spaced, share_axis
from sigmavortex.results.report.gates import exceedance_label, loosest_question_gates, sigma_marks, sigma_steps
from sigmavortex.results.report.render.line_charts import line_chart
from sigmavortex.results.report.sections.sweeps import sweep_series

_TOP_K = np.array([1, 2, 3, 5, 10, 20])
# The parameters that trace a curve, each with its name in the figure's name and its symbol.
_THRESHOLDS = {"sigma.n": ("sigma", "σ"), "sdc.delta": ("delta", "δ"), "cpg.theta": ("theta", "θ")}


class _Counts(NamedTuple):
    """What micro-averaged recall and precision are made of. The four arrays have one shape."""

    gold_found: np.ndarray
    gold_wanted: np.ndarray
    # It exceeds `gold_found` where gold is matched by document, and a document has several passages.
    gold_passages: np.ndarray
    passages: np.ndarray

    def summed_over(self, rows: np.ndarray) -> "_Counts":
        """From [questions, points] to [points]."""
        return _Counts._make(counts[rows].sum(axis=0) for counts in self)

    def recall_and_precision(self) -> tuple[np.ndarray, np.ndarray]:
        return _ratio(self.gold_found, self.gold_wanted), _ratio(self.gold_passages, self.passages)


def charts(analysis: Analysis) -> Iterator[Chart]:
    top_k = None
    for parameter, (name, symbol) in _THRESHOLDS.items():
        lines, left_out_note = _swept_lines(analysis, parameter, symbol)
        caption = "Micro-averaged over the original questions."
        if parameter == "sigma.n":
            lines = [*_uncapped_lines(analysis), *_question_gate_lines(analysis), *lines]
            caption += " An uncapped curve counts every passage of the corpus at or over σ, up to the largest z seen."
        if lines:
            top_k = _top_k_points(analysis) if top_k is None else top_k
            lines = sorted([*lines, *top_k], key=lambda line: analysis.datasets.index(line.dataset))
            title = f"Precision against recall, traced by {symbol}"
            axes = share_axis("Recall"), share_axis("Precision")
            yield from line_chart(f"precision_recall_{name}", title, caption + left_out_note, lines, *axes)


def _uncapped_lines(analysis: Analysis) -> Iterator[Line]:
    """Every passage of the corpus that is at or over the threshold."""
    systems = analysis.configs["system"]
    with_curves = list(dict.fromkeys(config_id for _, config_id, _ in analysis.exceedance))
    for stratum in analysis.strata:
        # With gold matched by document, the passages over a threshold do not tell how many documents were found.
        if analysis.run.record.datasets[stratum.name].gold_match == "document":
            continue
        for config_id in with_curves:
            totals = analysis.exceedance.get((stratum.name, config_id, "original"))
            if totals is None or analysis.profiles[config_id].gate_judges_questions:
                continue
            if gold_wanted := _gold_of_served_questions(analysis, config_id, stratum.rows):
                of_this_system = [other for other in with_curves if systems[other] == systems[config_id]]
                yield Line(
                    stratum.name,
                    f"{exceedance_label(analysis, config_id)} uncapped",
                    systems[config_id],
                    x=totals.gold / gold_wanted,
                    y=totals.gold / totals.passages,
                    dashes=DASHES[of_this_system.index(config_id) % len(DASHES)],
                    at=totals.z,
                    marks=sigma_marks(totals.z),
                )


def _gold_of_served_questions(analysis: Analysis, config_id: str, rows: np.ndarray) -> float:
    is_served = analysis.values("failed", [config_id])[rows, 0] == 0
    return analysis.grid.questions["gold_count"].to_numpy()[rows][is_served].sum()


def _question_gate_lines(analysis: Analysis) -> Iterator[Line]:
    """Under such a gate a question keeps its whole context or none of it, so one configuration gives the curve."""
    for gate in loosest_question_gates(analysis):
        counts, sigmas = _context_counts(analysis, [gate.config_id]), analysis.values("sigma", [gate.config_id])
        for stratum in analysis.strata:
            sigma = sigmas[stratum.rows, 0]
            steps = sigma_steps(sigma, gate.threshold)
            passing = _Counts._make(total_at_or_over(sigma, steps, matrix[stratum.rows, 0]) for matrix in counts)
            # The gold of a refused question is still wanted.
            x, y = passing._replace(gold_wanted=counts.gold_wanted[stratum.rows].sum()).recall_and_precision()
            yield Line(stratum.name, f"{gate.system} context", gate.system, x, y, at=steps, marks=sigma_marks(steps))


def _swept_lines(analysis: Analysis, parameter: str, symbol: str) -> tuple[list[Line], str]:
    """The curves through a sweep's points, and a sentence for the caption if some are left out."""
    all_series, left_out_note = sweep_series(analysis, parameter)
    is_sigma = parameter == "sigma.n"
    lines = []
    for series in all_series:
        config_ids = series.points.index
        judges_questions = all(analysis.profiles[config_id].gate_judges_questions for config_id in config_ids)
        if is_sigma and judges_questions and len(all_series) < 5:
            continue  # its exact curve is drawn from the questions' σ
        counts, values = _context_counts(analysis, config_ids), series.points[parameter].to_numpy(float)
        # The ends come first, as a mark that would overprint an earlier one is left out.
        marked = [] if is_sigma else [0, len(values) - 1, *evenly_spaced(len(values), 5)]
        marks = {index: f"{symbol}={setting_text(values[index])}" for index in marked}
        # On the figure for σ, solid lines are the exact curves.
        dashes = ":" if is_sigma and series.dashes == "-" else series.dashes
        for stratum in analysis.strata:
            x, y = counts.summed_over(stratum.rows).recall_and_precision()
            label = f"{series.name} context"
            lines.append(Line(stratum.name, label, series.system, x, y, dashes, marker=".", at=values, marks=marks))
    return lines, left_out_note


def _top_k_points(analysis: Analysis) -> list[Line]:
    """From the first configuration whose ranking is plain cosine."""
    configs = analysis.configs
    by_cosine = [*configs.index[configs["system"] == "naive"], *configs.index[configs["system"] == "sigma_rag"]]
    if not by_cosine:
        return []
    counts = _Counts._make(np.zeros((len(analysis.grid.questions), len(_TOP_K))) for _ in _Counts._fields)
    for row, _, match_keys, gold in analysis.labelled_passages("ranked_ids", by_cosine[0]):
        tops = [match_keys[:k] for k in _TOP_K]
        counts.gold_found[row] = [len(gold.intersection(top)) for top in tops]
        counts.gold_wanted[row] = len(gold)
        counts.gold_passages[row] = [sum(key in gold for key in top) for top in tops]
        counts.passages[row] = [len(top) for top in tops]
    marks = {index: f"k={k}" for index, k in enumerate(_TOP_K)}
    lines = []
    for stratum in analysis.strata:
        x, y = counts.summed_over(stratum.rows).recall_and_precision()
        lines.append(Line(stratum.name, "cosine top-k", "naive", x, y, "none", marker="s", at=_TOP_K, marks=marks))
    return lines


def _context_counts(analysis: Analysis, config_ids: ConfigIds) -> _Counts:
    """As [questions, these configurations]. A question without labels counts 0 in all four."""
    recall, gold_passages, passages = (
        analysis.values(name, config_ids) for name in ("context_recall", "context_gold", "context_size")
    )
    gold_wanted = analysis.grid.questions["gold_count"].to_numpy()[:, None]
    return _Counts._make(
        np.nan_to_num(np.where(np.isnan(recall), 0, counts))
        for counts in (recall * gold_wanted, gold_wanted, gold_passages, passages)
    )


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)
