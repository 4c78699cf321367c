"""The systems' scores, with a table for each topic of `columns.py`."""

from collections.abc import Iterator, Sequence

from sigmavortex.results.report.analysis import RunAnalysis, cells_of, row_labels
from sigmavortex.results.report.chart import INTERVALS_CAPTION, Chart, as_dots
from sigmavortex.results.report.render.dot_charts import dot_chart
from sigmavortex.results.report.table import Table
from sigmavortex.results.stored.column_type import Topic
from sigmavortex.results.stored.columns import of_topic

# A table opens with these columns. Every other column that is declared with its topic follows them.
_FIRST_COLUMNS = {
    Topic.ANSWERS: ("em", "f1", "first_faithfulness", "faithfulness", "abstained"),
    Topic.CONTEXT: ("context_precision", "context_recall", "context_size", "answer_in_context", "abstained"),
}
# A sentence for each of these columns that the table has.
_ANSWERS_CAPTION = {
    "em": "Abstained and failed questions score 0 in EM and F1.",
    "faithfulness": "Faithfulness is the judge's support for the answer, over the answers given. FV may pick the final "
    "answer by a like measure, so the first attempt stands beside it.",
    "latency_ms": "Latency is what the calls cost when first made.",
}


def charts(analysis: RunAnalysis) -> Iterator[Chart]:
    configs = analysis.systems
    for name in dict.fromkeys([*analysis.lead_metrics, *analysis.options.metrics]):
        dots = as_dots(analysis.scores(name, configs), configs["short"], configs["system"])
        title = f"{analysis.metric(name).summary_title} by system"
        yield from dot_chart(f"scores_{name}", title, INTERVALS_CAPTION, dots)


def topic_tables(analysis: RunAnalysis) -> Iterator[Table]:
    record, user_metrics = analysis.run.record, analysis.run.user_metrics
    answers, ranking, context = (
        [name for name in of_topic(topic, _FIRST_COLUMNS.get(topic, ())) if name not in user_metrics]
        for topic in (Topic.ANSWERS, Topic.RANKING, Topic.CONTEXT)
    )
    if record.failed:
        answers.append("failed")
    if analysis.has("prompt_tokens") or analysis.has("em"):
        caption = " ".join(sentence for name, sentence in _ANSWERS_CAPTION.items() if analysis.has(name))
        yield from _tables(analysis, Topic.ANSWERS.value, "Answers", caption, answers)
    by_document = [name for name, dataset in record.datasets.items() if dataset.gold_match == "document"]
    matching = f" Gold is matched by document in {', '.join(by_document)}." if by_document else ""
    yield from _tables(analysis, Topic.RANKING.value, "Ranking", f"Means over questions.{matching}", ranking)
    if any(analysis.has(name) for name in context if name != "abstained"):
        caption = f"The context is the passages that the reader is given.{matching}"
        yield from _tables(analysis, Topic.CONTEXT.value, "Context", caption, context)
    yield from _tables(analysis, "own_metrics", "Metrics of methods and plug-ins", "", user_metrics)


def per_dataset_tables(analysis: RunAnalysis) -> Iterator[Table]:
    if len(analysis.datasets) < 2:
        return
    configs = analysis.systems
    for name in dict.fromkeys(["em", "f1", "judged_correct", *analysis.lead_metrics, *analysis.options.metrics]):
        cells = analysis.scores(name, configs)
        yield Table(
            f"per_dataset_{name}",
            f"{analysis.metric(name).heading} per data set",
            analysis.baseline_note(configs),
            row_labels(configs).to_dict("list"),
            {dataset: cells_of(cells, dataset, configs.index) for dataset in [*analysis.datasets, analysis.overall]},
        )


def _tables(analysis: RunAnalysis, name: str, title: str, caption: str, metrics: Sequence[str]) -> list[Table]:
    configs = analysis.systems
    caption = f"{caption} {analysis.baseline_note(configs)}".strip()
    return analysis.tables(name, title, caption, row_labels(configs), analysis.score_columns(metrics, configs))
