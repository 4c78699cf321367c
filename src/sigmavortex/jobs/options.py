"""Refusing the options and plug-ins that could have no effect where a job puts them."""

from collections.abc import Sequence

from sigmavortex.datasets.loading import Dataset
from sigmavortex.errors import InputError
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.staleness import date_of


def check_system(settings: Settings, place: str) -> None:
    retrievers = settings.own("retriever")
    if len(retrievers) > 1:
        raise InputError(f"{place} has {len(retrievers)} retrievers: {', '.join(each.name for each in retrievers)}.")
    if settings.profile == "calibrated" and (retrievers or settings.expand.enabled):
        raise InputError(
            f"{place}: the `calibrated` profile has its own search, so it takes neither `expand` nor a retriever. "
            "Start from `naive`, `sigma_rag` or `paper`."
        )
    if settings.expand.enabled and settings.retriever not in ("dense", "hybrid", "hyde"):
        raise InputError(f"{place}: `expand` adds vector searches, so it needs the dense, hybrid or hyde retriever.")
    has_sds = settings.parses or (settings.profile == "calibrated" and settings.sdc.enabled)
    if settings.staleness.enabled and not has_sds:
        raise InputError(f"{place}: `staleness` lowers SDS, and this system has none. Turn `sdc` on.")


def check_together(configurations: Sequence[Settings], datasets: Sequence[Dataset]) -> None:
    if len({tuple(plugin.name for plugin in settings.own_metrics) for settings in configurations}) > 1:
        raise InputError("A metric is a column of every row. Name it in the job's `plugins`, not in one system's.")
    if any(settings.staleness.enabled for settings in configurations):
        for dataset in datasets:
            if not any(date_of(title) for _, title, _ in dataset.corpus.rows()):
                raise InputError(
                    f"`staleness` is on, and no passage of {dataset.name!r} has a date such as 2024-03-01 in its "
                    "title. With `dates` on, documents get theirs from a `date` column or from front matter."
                )
