"""Refusing the plug-ins and options that do not suit the tables, the other systems or the data."""

from collections.abc import Sequence

from sigmavortex.datasets.loading import Dataset
from sigmavortex.errors import InputError
from sigmavortex.results.stored import columns, schemas
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.staleness import date_of

_TAKEN = {*schemas.QUERIES.names, *schemas.STAGES, *schemas.DROPPED_BY, *columns.declared_metrics(), "kept", "passed"}


def check_plugin_names(settings: Settings) -> None:
    for plugin in settings.plugins:
        if plugin.name in _TAKEN:
            raise InputError(f"A plug-in cannot be called {plugin.name!r}, which is a stage or a column already.")


def check_together(configurations: Sequence[Settings], datasets: Sequence[Dataset]) -> None:
    if len({tuple(plugin.name for plugin in settings.metric_plugins) for settings in configurations}) > 1:
        raise InputError("A metric is a column of every row. Name it in the job's `plugins`, not in one system's.")
    for dataset in datasets:
        if not dataset.gold_match and any(settings.retriever == "oracle" for settings in configurations):
            raise InputError(f"The oracle reads gold passages, and data set {dataset.name!r} names none.")
        is_dated = (date_of(title) for _, title, _ in dataset.corpus.rows())
        if any(settings.staleness.enabled for settings in configurations) and not any(is_dated):
            raise InputError(
                f"`staleness` is on, and no passage of {dataset.name!r} has a date such as 2024-03-01 in its "
                "title. With `dates` on, documents get theirs from a `date` column or from front matter."
            )


def check_searchers(configurations: Sequence[Settings], datasets: Sequence[Dataset], variants: Sequence[str]) -> None:
    """A user's retriever searches one whole corpus, and a server can be kept from no part of its own."""
    searchers = {settings.searcher for settings in configurations} - {None}
    for dataset in datasets:
        if searchers and dataset.per_question:
            raise InputError(f"{dataset.name!r} has `corpus: per_question`, which only the built-in retrievers search.")
        hides = variants or any(question.hidden_ids for question in dataset.questions)
        if "search_server" in searchers and hides:
            raise InputError(
                f"`retriever.url` cannot hide passages from a question, as the variants of {dataset.name!r} or its "
                "unanswerable questions need."
            )
