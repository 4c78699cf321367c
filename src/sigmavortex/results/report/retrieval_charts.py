"""What a threshold does to the context: precision against recall, and size."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sigmavortex.results.curves import Exceedance, total_at_or_over
from sigmavortex.results.report.abstention_tables import gated, words
from sigmavortex.results.report.analysis import Analysis, show
from sigmavortex.results.report.charts import DASHES, Axis, Chart, Line, line_chart, share_axis
from sigmavortex.results.report.gate_charts import exceedance_label, sigma_marks, sigma_steps, variant_dashes
from sigmavortex.results.report.score_charts import sweep_families

_TOP_K = np.array([1, 2, 3, 5, 10, 20])
_TRACED = {"sigma.n": ("sigma", "σ"), "sdc.delta": ("delta", "δ"), "cpg.theta": ("theta", "θ")}


def precision_recall(analysis: Analysis) -> Iterator[Chart]:
    top_k = None
    for parameter, (name, symbol) in _TRACED.items():
        lines, left_out = _swept_windows(analysis, parameter, symbol)
        caption = "Micro-averaged over the original questions."
        if parameter == "sigma.n":
            lines = [*_uncapped(analysis), *_judged_questions(analysis), *lines]
            caption += " An uncapped curve counts every passage of the corpus at or over σ, up to the largest z seen."
        if lines:
            top_k = _top_k(analysis) if top_k is None else top_k
            lines = sorted([*lines, *top_k], key=lambda line: analysis.datasets.index(line.dataset))
            title, axes = (
                f"Precision against recall, traced by {symbol}",
                (share_axis("Recall"), share_axis("Precision")),
            )
            yield from line_chart(f"precision_recall_{name}", title, caption + left_out, lines, *axes)


def context_size(analysis: Analysis) -> Iterator[Chart]:
    lines = []
    for dataset in analysis.datasets:
        for (name, key, variant), totals in analysis.exceedance.items():
            if name == dataset and variant in ("original", "foreign") and not _judges_questions(analysis)[key]:
                shown = totals.z >= 0
                label, system = (
                    f"{exceedance_label(analysis, key)} uncapped, {words(variant)}",
                    analysis.configs["system"][key],
                )
                size = totals.passages[shown] / totals.questions
                lines.append(Line(dataset, label, system, totals.z[shown], size, variant_dashes(variant)))
    families, left_out = sweep_families(analysis, "sigma.n")
    for name, _, points in families:
        sizes, x = analysis.values("context_size", points.index), points["sigma.n"].to_numpy(float)
        for stratum in analysis.strata:
            y = pd.DataFrame(sizes[stratum.rows]).mean().to_numpy()
            lines.append(Line(stratum.name, f"{name} context, original", points["system"].iloc[0], x, y, "none", "o"))
    for key, system, lowest in _loosest_question_gates(analysis):
        sigma, sizes = (analysis.values(name, [key])[:, 0] for name in ("sigma", "context_size"))
        for variant in ("original", "foreign"):
            for stratum in analysis.grid.strata(variant):
                rows = stratum.rows[~np.isnan(sizes[stratum.rows])]
                steps = sigma_steps(sigma[rows], max(lowest, 0))
                y = total_at_or_over(sigma[rows], steps, sizes[rows]) / max(len(rows), 1)
                lines.append(
                    Line(stratum.name, f"{system} context, {variant}", system, steps, y, variant_dashes(variant))
                )
    naive = analysis.systems[analysis.systems["system"] == "naive"]
    for (dataset, _), cell in analysis.scores("context_size", naive).items():
        if drawn := [line.x for line in lines if line.dataset == dataset and np.isfinite(line.x).any()]:
            ends = np.array([min(map(np.nanmin, drawn)), max(map(np.nanmax, drawn))])
            lines.append(Line(dataset, "naive, top-k", "naive", ends, np.full(2, cell.value)))
    lines = [line._replace(y=np.where(line.y > 0, line.y, np.nan)) for line in lines]
    caption = f"The mean over all questions, refused ones counting 0.{left_out}"
    axes = Axis("Gate (σ)"), Axis("Passages per question", log=True)
    yield from line_chart("context_size", "Context size against σ", caption, lines, *axes)


def _judges_questions(analysis: Analysis) -> pd.Series:
    return analysis.setting("profile") == "calibrated"


def _loosest_question_gates(analysis: Analysis) -> Iterator[tuple[str, str, float]]:
    """For each system whose gate judges whole questions, the configuration that refused least, and its n.

    Any stricter gate follows from its rows; a looser one does not, as refused questions have no context.
    """
    n = analysis.setting("sigma.n").astype(float).where(analysis.setting("sigma.enabled").eq(True)).fillna(-np.inf)
    configs = analysis.configs
    along_n = configs[configs["swept"].isin([("sigma.n",)]) & configs["ablation"].isna()]
    for key, system in gated(analysis)["system"].items():
        if _judges_questions(analysis)[key]:
            loosest = n[[key, *along_n.index[along_n["system"] == system]]].idxmin()
            yield loosest, system, n[loosest]


def _gold_total(analysis: Analysis, key: str, rows: np.ndarray) -> float:
    done = analysis.values("failed", [key])[rows, 0] == 0
    return analysis.grid.questions["gold_count"].to_numpy()[rows][done].sum()


def _uncapped(analysis: Analysis) -> Iterator[Line]:
    for stratum in analysis.strata:
        # With gold matched by document, the passages over a threshold do not tell how many documents were found.
        if analysis.run.info["datasets"][stratum.name].get("gold_match") == "document":
            continue
        for (dataset, key, variant), totals in analysis.exceedance.items():
            wanted = (dataset, variant) == (stratum.name, "original") and not _judges_questions(analysis)[key]
            if wanted and (gold := _gold_total(analysis, key, stratum.rows)):
                yield _exceedance_line(analysis, dataset, key, totals, gold)


def _exceedance_line(analysis: Analysis, dataset: str, key: str, totals: Exceedance, gold: float) -> Line:
    label, system = f"{exceedance_label(analysis, key)} uncapped", analysis.configs["system"][key]
    siblings = list(
        dict.fromkeys(each for _, each, _ in analysis.exceedance if analysis.configs["system"][each] == system)
    )
    dashes = DASHES[siblings.index(key) % len(DASHES)]
    recall, precision = totals.gold / gold, totals.gold / totals.passages
    return Line(dataset, label, system, recall, precision, dashes, at=totals.z, marks=sigma_marks(totals.z))


def _windows(analysis: Analysis, keys: pd.Index | list[str]) -> np.ndarray:
    """Gold found, gold wanted, gold passages in the context and its size; 0 for a question without labels."""
    recall, hits, size = (analysis.values(name, keys) for name in ("context_recall", "context_gold", "context_size"))
    wanted = np.broadcast_to(analysis.grid.questions["gold_count"].to_numpy()[:, None], recall.shape)
    return np.nan_to_num(np.where(np.isnan(recall), 0, [recall * wanted, wanted, hits, size]))


def _ratio(over: np.ndarray, under: np.ndarray) -> np.ndarray:
    return over / np.where(under > 0, under, np.nan)


def _judged_questions(analysis: Analysis) -> Iterator[Line]:
    for key, system, lowest in _loosest_question_gates(analysis):
        windows, sigma = _windows(analysis, [key])[:, :, 0], analysis.values("sigma", [key])[:, 0]
        for stratum in analysis.strata:
            steps = sigma_steps(sigma[stratum.rows], lowest)
            found, _, hits, size = (
                total_at_or_over(sigma[stratum.rows], steps, each[stratum.rows]) for each in windows
            )
            recall, precision = _ratio(found, windows[1, stratum.rows].sum()), _ratio(hits, size)
            yield Line(stratum.name, f"{system} context", system, recall, precision, at=steps, marks=sigma_marks(steps))


def _swept_windows(analysis: Analysis, parameter: str, symbol: str) -> tuple[list[Line], str]:
    families, left_out = sweep_families(analysis, parameter)
    lines = []
    for name, dashes, points in families:
        if parameter == "sigma.n" and _judges_questions(analysis)[points.index].all() and len(families) < 5:
            continue  # its exact curve is drawn from the questions' σ
        windows, settings = _windows(analysis, points.index), points[parameter].to_numpy(float)
        ends = dict.fromkeys([0, len(points) - 1, *np.linspace(0, len(points) - 1, 5).round().astype(int)])
        marks = {} if parameter == "sigma.n" else {place: f"{symbol}={show(settings[place])}" for place in ends}
        for stratum in analysis.strata:
            found, wanted, hits, size = windows[:, stratum.rows].sum(axis=1)
            xy = _ratio(found, wanted), _ratio(hits, size)
            style = ":" if parameter == "sigma.n" and dashes == "-" else dashes
            lines.append(
                Line(stratum.name, f"{name} context", points["system"].iloc[0], *xy, style, ".", settings, marks)
            )
    return lines, left_out


def _top_k(analysis: Analysis) -> list[Line]:
    """From the first configuration whose ranking is plain cosine."""
    configs = analysis.configs
    cosine = [*configs.index[configs["system"] == "naive"], *configs.index[configs["system"] == "sigma_rag"]]
    if not cosine:
        return []
    totals = np.zeros((len(analysis.grid.questions), 4, len(_TOP_K)))
    for row, _, keys, gold in analysis.judged("ranked_ids", cosine[0]):
        tops = [keys[:k] for k in _TOP_K]
        counts = [(len(gold.intersection(top)), len(gold), sum(key in gold for key in top), len(top)) for top in tops]
        totals[row] = np.transpose(counts)
    lines = []
    for stratum in analysis.strata:
        found, wanted, hits, size = totals[stratum.rows].sum(axis=0)
        xy, marks = (_ratio(found, wanted), _ratio(hits, size)), {at: f"k={k}" for at, k in enumerate(_TOP_K)}
        lines.append(Line(stratum.name, "cosine top-k", "naive", *xy, "none", "s", _TOP_K, marks))
    return lines
