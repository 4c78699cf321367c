"""The context's precision against its recall, as a parameter or a threshold moves."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from sigmavortex.results.curves import Counts, total_at_or_over
from sigmavortex.results.report.analysis import ConfigIds, RunAnalysis
from sigmavortex.results.report.chart import Chart, Line, share_axis
from sigmavortex.results.report.gates import loosest_question_gates, sigma_marks, sigma_steps
from sigmavortex.results.report.passage_curves import cosine_top_k_points, sds_lines, uncapped_lines
from sigmavortex.results.report.render.line_charts import line_chart
from sigmavortex.results.report.series import (
    parameter_words,
    sweep_series,
    swept_parameters,
    system_points,
    traced_lines,
)

# What these parameters are called in the names of their figures.
_SHORT_NAMES = {"sigma.n": "sigma", "sdc.delta": "delta", "cpg.theta": "theta"}
_CAPTION = "Passages are counted over all of a data set's original questions together."
_AXES = (
    share_axis("Recall", "Recall: share of the gold that is kept"),
    share_axis("Precision", "Precision: share of the kept passages that is gold"),
)


def charts(analysis: RunAnalysis) -> Iterator[Chart]:
    top_k = None
    for name, traced_by, note, lines in _curves(analysis):
        if lines := [line for line in lines if np.isfinite(line.x).any()]:
            top_k = cosine_top_k_points(analysis) if top_k is None else top_k
            points = [point for point in _system_points(analysis, lines) if np.isfinite(point.x).any()]
            note += " A lone point is a system as it was run." if points else ""
            note += " The squares are the first k passages by cosine." if top_k else ""
            lines += [*top_k, *points]
            lines.sort(key=lambda line: analysis.datasets.index(line.dataset))
            title = f"Precision against recall, traced by {traced_by}"
            yield from line_chart(f"precision_recall_{name}", title, _CAPTION + note, lines, *_AXES)


def _curves(analysis: RunAnalysis) -> Iterator[tuple[str, str, str, list[Line]]]:
    """For each figure: the end of its name, what traces it, the end of its caption, and its curves."""
    for parameter in dict.fromkeys(["sigma.n", *swept_parameters(analysis)]):
        lines, note = _swept_lines(analysis, parameter)
        if parameter == "sigma.n":
            if uncapped := list(uncapped_lines(analysis)):
                note += " The uncapped curve keeps every passage of the corpus whose z reaches σ, with no other stage."
            lines = [*uncapped, *_question_gate_lines(analysis), *lines]
        yield _SHORT_NAMES.get(parameter, parameter), f"the {parameter_words(parameter)}", note, lines
    note = " A curve keeps every candidate whose SDS reaches the threshold, whatever the other stages did with it."
    yield "sds", "each candidate's SDS", note, list(sds_lines(analysis))


def _question_gate_lines(analysis: RunAnalysis) -> Iterator[Line]:
    """Under such a gate a question keeps its whole context or none of it, so one configuration gives the curve."""
    for gate in loosest_question_gates(analysis):
        seeds = analysis.seeds_of(gate.config_id)
        counts, sigmas = _context_counts(analysis, seeds), analysis.values("sigma", seeds)
        for stratum in analysis.strata:
            sigma = sigmas[stratum.rows].ravel()
            steps = sigma_steps(sigma, gate.threshold)
            passing = Counts._make(total_at_or_over(sigma, steps, matrix[stratum.rows].ravel()) for matrix in counts)
            # The gold of a refused question is still wanted.
            x, y = passing._replace(gold_wanted=counts.gold_wanted[stratum.rows].sum()).recall_and_precision()
            yield Line(stratum.name, f"{gate.name} context", gate.system, x, y, at=steps, marks=sigma_marks(steps))


def _swept_lines(analysis: RunAnalysis, parameter: str) -> tuple[list[Line], str]:
    """The curves through a sweep's points, and a sentence for the caption if some are left out."""
    all_series, left_out_note = sweep_series(analysis, parameter)
    is_sigma = parameter == "sigma.n"
    lines: list[Line] = []
    for series in all_series:
        judges_questions = all(analysis.profiles[config_id].gate_judges_questions for config_id in series.points.index)
        if is_sigma and judges_questions and len(all_series) < 5:
            continue  # its exact curve is drawn from the questions' σ
        # On the figure for σ, solid lines are the exact curves.
        dashes = ":" if is_sigma and series.dashes == "-" else series.dashes
        series = series._replace(name=f"{series.name} context", dashes=dashes)
        lines += traced_lines(series, parameter, partial(_of_contexts, analysis))
    # A parameter of the reader, say, leaves the context as it is.
    moves = any(len(pd.DataFrame({"x": line.x, "y": line.y}).drop_duplicates()) > 1 for line in lines)
    return (lines, left_out_note) if moves or parameter in _SHORT_NAMES else ([], "")


def _system_points(analysis: RunAnalysis, curves: list[Line]) -> Iterator[Line]:
    """Each system's context or, where it has only a ranking, the first five passages of that."""
    of_contexts = list(system_points(analysis, curves, partial(_of_contexts, analysis)))
    with_context = {line.label for line in of_contexts if np.isfinite(line.x).any()}
    yield from of_contexts
    for line in system_points(analysis, curves, partial(_of_first_five, analysis)):
        if line.label not in with_context:
            yield line._replace(label=f"{line.label}, first 5")


def _of_contexts(analysis: RunAnalysis, configs: pd.DataFrame) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    return _by_dataset(analysis, _context_counts(analysis, configs.index))


def _of_first_five(analysis: RunAnalysis, configs: pd.DataFrame) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    recall, precision = (analysis.values(name, configs.index) for name in ("recall_at_5", "precision_at_5"))
    return _by_dataset(analysis, _counts(analysis, recall, 5 * precision, np.full(recall.shape, 5)))


def _by_dataset(analysis: RunAnalysis, counts: Counts) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    return {stratum.name: counts.summed_over(stratum.rows).recall_and_precision() for stratum in analysis.strata}


def _context_counts(analysis: RunAnalysis, config_ids: ConfigIds) -> Counts:
    names = ("context_recall", "context_gold", "context_size")
    return _counts(analysis, *(analysis.values(name, config_ids) for name in names))


def _counts(analysis: RunAnalysis, recall: np.ndarray, gold_passages: np.ndarray, passages: np.ndarray) -> Counts:
    """All are [questions, configurations]. A question without a recall counts 0 in all four."""
    gold_wanted = analysis.grid.questions["gold_count"].to_numpy()[:, None]
    return Counts._make(
        np.nan_to_num(np.where(np.isnan(recall), 0, counts))
        for counts in (recall * gold_wanted, gold_wanted, gold_passages, passages)
    )
