"""Tables that compare systems."""

from collections.abc import Iterator, Sequence

import pandas as pd

from sigmavortex.results.metrics import metric
from sigmavortex.results.report.analysis import Analysis, Cells, show
from sigmavortex.results.report.table import Table

_ANSWERS = ("em", "f1", "first_faithfulness", "faithfulness", "abstained", "prompt_tokens", "latency_ms")
_RANKING = ("recall_at_2", "recall_at_5", "recall_at_10", "precision_at_5", "ndcg_at_10", "mrr")
_WINDOW = ("context_precision", "context_recall", "context_size", "answer_in_context", "abstained", "sds", "esr")
COMPARED = ("em", "f1", "faithfulness", "recall_at_5", "context_recall", "context_precision")
_NO_BASELINES = ("naive", "oracle", "paper", "calibrated")


def labelled(configs: pd.DataFrame, heading: str = "System") -> pd.DataFrame:
    return configs["shown"].to_frame(heading)


def difference_heading(name: str) -> str:
    return f"Δ {metric(name).name}"


def headline(analysis: Analysis) -> Iterator[Table]:
    systems = analysis.systems
    named = {name: systems.index[systems["system"] == name].tolist()[:1] for name in _NO_BASELINES}
    if not (named["naive"] and analysis.leads and len(systems) > 1):
        return
    lead = analysis.leads[0]
    ours_renamed = analysis.setting("profile")[systems.index] == "calibrated"
    others = analysis.scores(lead, systems[~systems["system"].isin(_NO_BASELINES) & ~ours_renamed])
    rivals = {key: cell.value for (dataset, key), cell in others.items() if dataset == analysis.overall}
    best = sorted(rivals, key=lambda key: -rivals[key])[:1]
    configs = systems.loc[named["naive"] + best + named["paper"] + named["calibrated"]]
    names = [*analysis.leads[:-1], *(["f1"] if lead == "em" else []), analysis.leads[-1]]
    names += ["context_recall"] * (lead != "em")
    chosen = "".join(
        f" The best other system in this run by {metric(lead).name}, oracle aside, is {systems.loc[key, 'shown']}."
        for key in best
    )
    columns: dict[str, Cells] = {}
    for name in names:
        columns[metric(name).heading] = analysis.scores(name, configs.assign(baseline_id=None))
        columns[difference_heading(name)] = analysis.differences(name, configs.assign(baseline_id=named["naive"][0]))
    # A gate that is on lowers EM and F1, which the reader of this table must see.
    refused = analysis.scores("abstained", configs.assign(baseline_id=None))
    if any(cell.value for cell in refused.values()):
        columns[metric("abstained").heading] = refused
    yield _stacked(
        analysis, "headline", "Headline", f"Δ is the paired difference from naive.{chosen}", configs, columns
    )
    if best and named["calibrated"]:
        ours = systems.loc[named["calibrated"]].assign(baseline_id=best[0])
        columns = {difference_heading(name): analysis.differences(name, ours) for name in names}
        caption = f"Paired differences from {systems.loc[best[0], 'shown']}."
        yield _stacked(analysis, "headline_margin", "Margin over the best other system", caption, ours, columns)


def systems(analysis: Analysis) -> Iterator[Table]:
    configs = analysis.systems
    tests = analysis.against(configs)

    def tables(name: str, title: str, caption: str, metrics: Sequence[str]) -> list[Table]:
        columns = analysis.score_columns(metrics, configs)
        return analysis.tables(name, title, f"{caption} {tests}".strip(), labelled(configs), columns)

    if analysis.has("prompt_tokens") or analysis.has("em"):
        caption = (
            "Abstained and failed questions score 0 in EM and F1. Faithfulness is the judge's entailment probability "
            "over the answers given; FV picks the final answer by NLI, so the first attempt stands beside it. "
            "Latency is what the calls cost when first made."
        )
        yield from tables(
            "systems", "Answers", caption, [*_ANSWERS, *["failed"] * bool(analysis.run.info.get("failed"))]
        )
    by_document = [
        name for name, about in analysis.run.info["datasets"].items() if about.get("gold_match") == "document"
    ]
    matched = f" Gold is matched by document in {', '.join(by_document)}." if by_document else ""
    yield from tables("retrieval", "Ranking", f"Means over questions.{matched}", _RANKING)
    yield from tables("context", "Context", f"The passages handed to the reader.{matched}", _WINDOW)
    yield from tables("own_metrics", "The job's own metrics", "", analysis.own_metrics)


def per_dataset(analysis: Analysis) -> Iterator[Table]:
    if len(analysis.datasets) < 2:
        return
    configs = analysis.systems
    for name in dict.fromkeys(["em", "f1", *analysis.leads]):
        found = analysis.scores(name, configs)
        columns = {
            dataset: [found.get((dataset, key)) for key in configs.index]
            for dataset in [*analysis.datasets, analysis.overall]
        }
        title, labels = f"{metric(name).heading} per data set", labelled(configs).to_dict("list")
        yield Table(f"per_dataset_{name}", title, analysis.against(configs), labels, columns)


def paired(analysis: Analysis) -> Iterator[Table]:
    configs = analysis.configs[analysis.configs["baseline_id"].isin(analysis.configs.index)]
    labels = labelled(configs).assign(Baseline=configs["baseline_id"].map(analysis.configs["shown"]))
    columns = {difference_heading(name): analysis.differences(name, configs) for name in COMPARED}
    caption = "Each row less its baseline, on the questions where both have a value; shares in percentage points."
    yield from analysis.tables("paired", "Paired differences", caption, labels, columns)


def sweeps(analysis: Analysis) -> Iterator[Table]:
    swept = analysis.configs[analysis.configs["swept"].map(len) > 0]
    if swept.empty:
        return
    names = ["em", "f1", "recall_at_5", "context_precision", "context_recall", "context_size", "abstained"]
    columns = analysis.score_columns([*names, *analysis.own_metrics], swept)
    for variant in analysis.grid.variants[1:]:
        columns[f"Abstained, {variant.replace('_', ' ')} (%)"] = analysis.variant_scores("abstained", swept, variant)
    labels = labelled(swept, "Configuration")
    yield from analysis.tables("sweep", "Sweep", analysis.against(swept), labels, columns)


def breakdowns(analysis: Analysis) -> Iterator[Table]:
    configs, questions = analysis.featured, analysis.grid.questions
    for column, name, words in (("question_type", "by_type", "question type"), ("hops", "by_hops", "hops")):
        for stratum in analysis.strata:
            kinds = questions[column].iloc[stratum.rows]
            # A column of free text, with a value per question, is no breakdown.
            if not 1 < kinds.nunique() <= 12:
                continue
            parts = {
                show(kind) + " hops" * (column == "hops"): stratum.only((kinds == kind).to_numpy())
                for kind in sorted(kinds.dropna().unique())
            }
            for lead in analysis.leads:
                found = {kind: analysis.scores(lead, configs, [part]) for kind, part in parts.items()}
                yield Table(
                    f"{name}_{lead}_{stratum.name}",
                    f"{metric(lead).heading} by {words}, {stratum.name}",
                    analysis.against(configs),
                    labelled(configs).to_dict("list"),
                    {kind: [own.get((stratum.name, key)) for key in configs.index] for kind, own in found.items()},
                    detail=lead != analysis.leads[0],
                )


def _stacked(
    analysis: Analysis, name: str, title: str, caption: str, configs: pd.DataFrame, columns: dict[str, Cells]
) -> Table:
    """One table with a block of rows per data set."""
    keys = [
        (dataset, key) for dataset in dict.fromkeys([*analysis.datasets, analysis.overall]) for key in configs.index
    ]
    labels = {"Data set": [dataset for dataset, _ in keys], "System": [configs.loc[key, "shown"] for _, key in keys]}
    found = {heading: [own.get(key) for key in keys] for heading, own in columns.items()}
    return Table(name, title, caption, labels, found, n_by_row=True)
