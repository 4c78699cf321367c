"""A job made definite: its data read, its models resolved, and all that can be refused before heavy work refused."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple

from sigmavortex import __version__
from sigmavortex.datasets.loading import Dataset, load_dataset, load_questions
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.jobs import variants
from sigmavortex.jobs.configs import Config, expand
from sigmavortex.jobs.job import Job
from sigmavortex.jobs.options import check_together
from sigmavortex.models.sources import resolve
from sigmavortex.records import Question
from sigmavortex.results.statistics import POOLED
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import ModelSpec

_CONFIGS_PER_TASK = 256


class Piece(NamedTuple):
    """One task's work, and the name of the part that it writes."""

    name: str
    dataset: Dataset
    variant: str
    questions: list[Question]
    configs: list[Config]


@dataclass(frozen=True)
class Plan:
    job: Job
    datasets: list[Dataset]
    # By data set and variant.
    questions: dict[str, dict[str, list[Question]]]
    configs: list[Config]
    notes: list[str]
    # By data set and encoder key: the key of the vectors that a named index holds in place of the encoder's own.
    stand_ins: dict[str, dict[str, str]] = field(default_factory=dict)

    @cached_property
    def models(self) -> list[ModelSpec]:
        return list({spec.key: spec for each in self.configs for spec in each.settings.models().values()}.values())

    @property
    def writes_candidates(self) -> bool:
        varied = any(config.point or config.ablation for config in self.configs)
        return not varied if self.job.candidates is None else self.job.candidates

    @property
    def block_size(self) -> int:
        return self.job.block_size or (32 if any(model.kind == "reader" for model in self.models) else 128)

    @property
    def rows(self) -> int:
        return len(self.configs) * sum(len(own) for each in self.questions.values() for own in each.values())

    @cached_property
    def identity(self) -> str:
        """All that decides a run's rows and parts. Two runs with one identity can fill one folder."""
        data = [(each.name, each.fingerprint, list(self.questions[each.name])) for each in self.datasets]
        guests = [astuple(question) for each in self.questions.values() for question in each.get("foreign", [])]
        configs = [(each.label, each.baseline_id, each.settings.identity()) for each in self.configs]
        approximate = any(each.settings.search.factory for each in self.configs)
        sharding = self.job.index.model_dump(exclude={"gpus"}) if approximate else None
        layout: list[object] = [self.block_size, self.writes_candidates, self.job.curves, sharding]
        layout += [self.stand_ins] if self.stand_ins else []
        return fingerprint(__version__, data, guests, configs, [model.key for model in self.models], layout)

    def pieces(self) -> Iterator[Piece]:
        """They depend on the job alone, never on the workers."""
        for number, dataset in enumerate(self.datasets):
            for variant, questions in self.questions[dataset.name].items():
                for start in range(0, len(questions), self.block_size):
                    for first in range(0, len(self.configs), _CONFIGS_PER_TASK):
                        name = f"{number:02}-{variant}-{start:07}-{first:05}.parquet"
                        block = questions[start : start + self.block_size]
                        yield Piece(name, dataset, variant, block, self.configs[first : first + _CONFIGS_PER_TASK])

    def with_index(self, path: str) -> "Plan":
        index = self.job.index.model_copy(update={"path": path})
        return replace(self, job=self.job.model_copy(update={"index": index}))

    def placed(self, gpus: int) -> "Plan":
        """With every model's revision, precision and share of a GPU settled."""
        settings = settle_models([config.settings for config in self.configs], gpus, self.job.index.gpus)
        return replace(self, configs=[replace(c, settings=own) for c, own in zip(self.configs, settings, strict=True)])


def settle_models(configurations: list[Settings], gpus: int, for_search: float = 0) -> list[Settings]:
    """Where there are GPUs, every network gets an equal share of each, unless its `gpus` says otherwise."""
    specs = {spec for settings in configurations for spec in settings.models().values()}
    networks = [spec for spec in specs if spec.kind != "parser" and not spec.served]
    room = min(gpus * (1 - for_search) - sum(spec.gpus or 0 for spec in networks), 1 - for_search)
    sharing = [spec for spec in networks if spec.gpus is None and room > 0]

    @cache
    def settled(spec: ModelSpec) -> ModelSpec:
        # Rounded down, as Ray counts in steps of 1/10,000 and the shares must fit.
        share = room * 10_000 // len(sharing) / 10_000 if spec in sharing else spec.gpus
        return resolve(spec.model_copy(update={"gpus": share}), on_gpu=bool(share))

    return [
        settings.model_copy(update={role: settled(spec) for role, spec in settings.models().items()})
        for settings in configurations
    ]


def make_plan(job: Job) -> Plan:
    """Its models are not yet settled: see `Plan.placed`."""
    configs, notes = expand(job)
    specs, guests = ([spec.resolved(job.folder) for spec in each] for each in (job.datasets, job.foreign))
    for name, count in Counter(spec.name for spec in specs).items():
        if count > 1 or name == POOLED:
            raise InputError(f"The name {name!r} is taken. Give each data set a `name` of its own.")
    settle_models([config.settings for config in configs], 0)
    datasets = [load_dataset(spec) for spec in specs]
    sources = {spec.name: load_questions(spec) for spec in guests} or {each.name: each.questions for each in datasets}
    wanted = [*job.variants, *["foreign"] * bool(guests)]
    for dataset in datasets:
        if not dataset.questions:
            raise InputError(f"Data set {dataset.name!r} has no questions.")
        if not dataset.gold_match and any(config.settings.retriever == "oracle" for config in configs):
            raise InputError(f"The oracle reads gold passages, and data set {dataset.name!r} names none.")
    check_together([config.settings for config in configs], datasets)
    questions = {dataset.name: variants.by_variant(dataset, wanted, sources) for dataset in datasets}
    return Plan(job.model_copy(update={"datasets": specs, "foreign": guests}), datasets, questions, configs, notes)
