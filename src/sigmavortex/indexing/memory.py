"""Exact search while the vectors fit in memory, and compact codes where they do not."""

from dataclasses import replace

from rich.filesize import decimal

from sigmavortex.datasets.loading import Dataset
from sigmavortex.index.folder import IndexFolder
from sigmavortex.indexing.estimate import vector_bytes
from sigmavortex.indexing.named_index import index_path
from sigmavortex.indexing.passages import corpus_location
from sigmavortex.jobs.configs import Config
from sigmavortex.jobs.plan import Plan
from sigmavortex.settings.stages import COMPACT

# The rest is for the models, the postings and the run itself. A GPU holds the vectors in half precision.
_SHARE_OF_MEMORY = 0.6
# No file holds a distinct passage in fewer, however it is compressed.
_LEAST_BYTES_A_PASSAGE = 4


def fitted_to_memory(plan: Plan, memory: int, gpu_memory: int = 0) -> Plan:
    """For a plan whose models are resolved. A job that says how or where to search is left as it is."""
    options, width = plan.job.index, vector_bytes(plan.parts)
    if not width or options.gpus or any(config.settings.search.factory for config in plan.configs):
        return plan
    room = int(options.memory_gb * 1e9 if options.memory_gb else _SHARE_OF_MEMORY * max(memory, 2 * gpu_memory))
    large = [data for data in plan.datasets if not data.per_question and _most_passages(data) * width > room]
    needed = max((_passages(plan, dataset) * width for dataset in large), default=0)
    if needed <= room:
        return plan

    def compact(config: Config) -> Config:
        if config.settings.outside or not config.recipe.all_settings.encodes:
            return config
        search = config.settings.search.model_copy(update={"factory": COMPACT})
        return replace(config, settings=config.settings.model_copy(update={"search": search}))

    note = (
        f"The vectors take {decimal(needed)}, and there is memory for {decimal(room)}. So search goes through compact "
        "codes, and scores its hits again from disk. A larger `index.memory_gb` keeps it exact."
    )
    return replace(plan, configs=list(map(compact, plan.configs)), notes=[*plan.notes, note])


def _most_passages(dataset: Dataset) -> int:
    """A bound, which spares counting those of a small file."""
    corpus = dataset.corpus
    return len(corpus.held) + (corpus.file.stat().st_size // _LEAST_BYTES_A_PASSAGE if corpus.file else 0)


def _passages(plan: Plan, dataset: Dataset) -> int:
    folder = IndexFolder.open(corpus_location(path, dataset)) if (path := index_path(plan)) else None
    return folder.size if folder else dataset.corpus.size
