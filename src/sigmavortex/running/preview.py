"""A dry run: a plan and its size in words, and all that can be checked without calling a model."""

from collections.abc import Iterator
from typing import NamedTuple

from sigmavortex.chat.messages import BYTES_PER_TOKEN
from sigmavortex.datasets.loading import Dataset
from sigmavortex.executors.gpu_places import gpu_places
from sigmavortex.executors.opening import Where
from sigmavortex.indexing.estimate import estimate
from sigmavortex.indexing.memory import fitted_to_memory
from sigmavortex.indexing.model_placement import fitted_to_gpus, search_share
from sigmavortex.indexing.named_index import encoders_of, index_path, open_named, vectors_meant_for
from sigmavortex.jobs.outside_outputs import NO_CORPUS
from sigmavortex.jobs.plan import Plan
from sigmavortex.machine import usable_memory
from sigmavortex.models.gpus import fullest_gpu, usable_gpus
from sigmavortex.running.reader_costs import describe_costs

_MOST_LABELS = 40
# A stored passage's id, document key and offsets.
_BYTES_BESIDE_TEXT = 40
# Where only a server has the corpus, its passages are taken for those of 100 words into which Wikipedia is cut.
_USUAL_PASSAGE_BYTES = 640


class CorpusSize(NamedTuple):
    passages: int
    text_bytes: int

    @classmethod
    def of(cls, plan: Plan, dataset: Dataset, is_built: bool) -> "CorpusSize":
        """It streams through the corpus, unless a named index knows."""
        if dataset.corpus is NO_CORPUS:
            return cls(1, _USUAL_PASSAGE_BYTES + _BYTES_BESIDE_TEXT)
        if is_built and (path := index_path(plan)):
            folder = open_named(path, dataset)
            return cls(folder.size, folder.text_bytes)
        passages = text_bytes = 0
        for passage in dataset.passages():
            passages += 1
            text_bytes += len(passage.content.encode()) + _BYTES_BESIDE_TEXT
        return cls(passages, text_bytes)

    @property
    def tokens_per_passage(self) -> float:
        return (self.text_bytes / self.passages - _BYTES_BESIDE_TEXT) / BYTES_PER_TOKEN


def resolve_without_calls(plan: Plan, where: Where) -> Plan:
    """Raises if the models could not be placed. A cluster's GPUs and memory are not known until it is joined."""
    gpus = 0 if where.address else len(usable_gpus())
    search = search_share(plan, gpus)
    gpu = fullest_gpu() if gpus else None
    plan = fitted_to_gpus(plan, gpu, gpus, search)
    plan = plan.resolve_models(gpus, search.share)
    models = [model.model_copy(update={"replicas": 1}) for model in plan.models] if where.in_process else plan.models
    gpu_places(models, gpus, can_grow=bool(where.address), for_search=search.share)
    if where.address and not plan.job.index.memory_gb:
        return plan
    return fitted_to_memory(plan, usable_memory(), gpus * gpu.free_bytes if gpu and search.share else 0)


def index_sizes(plan: Plan, sizes: dict[str, CorpusSize] | None = None) -> Iterator[str]:
    """A line for each data set."""
    options = plan.job.index
    for dataset in (dataset for dataset in plan.datasets if dataset.corpus is not NO_CORPUS):
        passages, text_bytes = sizes[dataset.name] if sizes else CorpusSize.of(plan, dataset, is_built=False)
        shard_size = -(-passages // options.shards) if options.shards else options.shard_size
        yield f"{dataset.name}: {estimate(plan.parts, passages, text_bytes, shard_size)}."


def describe(plan: Plan) -> str:
    if plan.recut:
        cuts = plan.by_chunk_size.items()
        return "\n\n".join(f"With chunk_words={size or 'as in the data sets'}\n{describe(cut)}" for size, cut in cuts)
    sizes = {dataset.name: CorpusSize.of(plan, dataset, is_built=True) for dataset in plan.datasets}
    if path := index_path(plan):
        for dataset in plan.datasets:
            for encoder in encoders_of(plan):
                if not encoder.served:  # a server's prefixes are settled when it is asked
                    vectors_meant_for(open_named(path, dataset).location, encoder)
    lines = ["Data sets"]
    for dataset in plan.datasets:
        counts = ", ".join(f"{len(asked):,} {variant}" for variant, asked in plan.questions[dataset.name].items())
        lines.append(f"  {dataset.name}: {counts} questions")
    for heading, entries in (("Indices", list(index_sizes(plan, sizes))), ("Models", plan.model_labels.values())):
        lines += [heading, *(f"  {entry}" for entry in entries)] if entries else []
    lines.append(f"Configurations: {len(plan.configs):,}")
    lines += [f"  {config.label}" for config in plan.configs[:_MOST_LABELS]]
    if len(plan.configs) > _MOST_LABELS:
        lines.append(f"  and {len(plan.configs) - _MOST_LABELS:,} more")
    lines.append(f"Rows: {plan.rows:,}. Tasks: {sum(1 for _ in plan.work()):,}")
    lines += describe_costs(plan, {name: size.tokens_per_passage for name, size in sizes.items()})
    return "\n".join(lines + plan.notes)
