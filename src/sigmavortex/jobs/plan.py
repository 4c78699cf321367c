"""A job made definite: its data read, its models resolved, and all that can be refused before heavy work refused."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from sigmavortex.datasets import variants
from sigmavortex.datasets.loading import Dataset, load_dataset, load_questions
from sigmavortex.datasets.scorers import SCORERS
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.index.parts import Part
from sigmavortex.jobs.checks import check_searchers, check_together
from sigmavortex.jobs.configs import Config, bound_to_corpora, expand
from sigmavortex.jobs.job import Job
from sigmavortex.jobs.model_settling import settle_models
from sigmavortex.jobs.outside_files import files_of
from sigmavortex.jobs.outside_outputs import NO_CORPUS, OutputsFile, OutsideOutputs, match_outputs, with_stored_runs
from sigmavortex.jobs.stored_runs import StoredSystems, open_runs
from sigmavortex.plugins.scorers import load_scorer
from sigmavortex.recipes.outside import Outputs
from sigmavortex.records import Question
from sigmavortex.results.statistics import POOLED
from sigmavortex.settings.models import ModelSpec, ReaderSpec
from sigmavortex.settings.plugins import Plugin
from sigmavortex.source_code import package_key
from sigmavortex.storage import Location

_CONFIGS_PER_TASK, _ROWS_RESCORED_AT_ONCE = 256, 4096
_ONE_SIZE_IN_AN_INDEX = "A named index holds chunks of one size, and the job has several. Give it one `chunk_words`."


class Work(NamedTuple):
    """One task's work."""

    dataset: Dataset
    variant: str
    questions: list[Question]
    configs: list[Config]
    # For systems that were run elsewhere, by their digests.
    outputs: dict[str, Outputs]


@dataclass(frozen=True)
class Plan:
    job: Job
    datasets: list[Dataset]
    # By data set and variant.
    questions: dict[str, dict[str, list[Question]]]
    configs: list[Config]
    notes: list[str]
    # By data set and `corpus_key`: the key of what a named index holds in place of the model's own vectors or parses.
    stand_ins: dict[str, dict[str, str]] = field(default_factory=dict)
    # By data set: what the systems that were run elsewhere have for its questions.
    outside: dict[str, OutsideOutputs] = field(default_factory=dict)
    # By data set, where its scorer is the user's own.
    own_scorers: dict[str, Plugin] = field(default_factory=dict)
    # The data above is cut for the first configuration. This holds it for each other `chunk_words`.
    recut: dict[int | None, "Plan"] = field(default_factory=dict)

    @cached_property
    def by_chunk_size(self) -> dict[int | None, "Plan"]:
        """The configurations that search the same chunks, as plans of their own."""
        job = self.job.model_copy(update={"block_size": self.block_size})
        return {
            size: replace(self.recut.get(size, self), job=job, configs=configs, recut={})
            for size, configs in _by_chunk_size(self.configs).items()
        }

    @cached_property
    def scorer_hashes(self) -> dict[str, str]:
        return {name: scorer.identity()["code"] for name, scorer in self.own_scorers.items()}

    @cached_property
    def models(self) -> list[ModelSpec]:
        """Each model once, under the first of its roles."""
        by_key: dict[str, ModelSpec] = {}
        for config in self.configs:
            for spec in config.recipe.models.values():
                by_key.setdefault(spec.key, spec)
        return list(by_key.values())

    @cached_property
    def model_labels(self) -> dict[str, str]:
        """By model key. Models of one role and name are numbered."""
        labels, seen = {}, Counter[str]()
        for model in self.models:
            seen[model.label] += 1
            labels[model.key] = model.label if seen[model.label] == 1 else f"{model.label} ({seen[model.label]})"
        return labels

    @cached_property
    def parts(self) -> list[Part]:
        """Those of the corpus's index that any configuration needs, each after those that it is made from."""
        return list({part.name: part for config in self.corpus_configs for part in config.recipe.parts}.values())

    @cached_property
    def corpus_configs(self) -> list[Config]:
        """Those that use the corpus. Rankings made elsewhere need it only for the noise floor of σ."""
        return [config for config in self.configs if not config.settings.outside or config.settings.sigma.enabled]

    @cached_property
    def outside_parts(self) -> list[Part]:
        """Those of the index of the passages that were ranked elsewhere."""
        recipes = (config.recipe for config in self.configs if config.settings.outside)
        return list({part.name: part for recipe in recipes for part in recipe.parts}.values())

    @property
    def _is_varied(self) -> bool:
        return any(config.point or config.ablation for config in self.configs)

    @property
    def writes_candidates(self) -> bool:
        return not self._is_varied if self.job.candidates is None else self.job.candidates

    @cached_property
    def traced_ids(self) -> frozenset[str]:
        """The configurations that get rows in `traces`."""
        traces_all = not self._is_varied if self.job.traces is None else self.job.traces
        traces_methods = self.job.traces is not False
        return frozenset(
            config.id for config in self.configs if traces_all or (traces_methods and config.recipe.has_method)
        )

    @property
    def only_rescores(self) -> bool:
        return all(config.is_stored for config in self.configs)

    @cached_property
    def block_size(self) -> int:
        if self.only_rescores and not self.models:
            return self.job.block_size or _ROWS_RESCORED_AT_ONCE
        return self.job.block_size or (32 if any(isinstance(model, ReaderSpec) for model in self.models) else 128)

    @property
    def rows(self) -> int:
        return len(self.configs) * sum(
            len(asked) for by_variant in self.questions.values() for asked in by_variant.values()
        )

    @cached_property
    def identity(self) -> str:
        """All that decides a run's rows and parts. Two runs with one identity can fill one folder."""
        data = [(dataset.name, dataset.fingerprint, list(self.questions[dataset.name])) for dataset in self.datasets]
        foreign = [
            astuple(question) for by_variant in self.questions.values() for question in by_variant.get("foreign", [])
        ]
        configs = [(config.label, config.baseline_id, config.settings.identity()) for config in self.configs]
        is_approximate = any(config.settings.search.factory for config in self.configs)
        sharding = self.job.index.model_dump(exclude={"gpus", "memory_gb"}) if is_approximate else None
        layout = [self.block_size, self.writes_candidates, self.job.traces, self.job.curves, sharding, self.stand_ins]
        recut = [dataset.fingerprint for plan in self.recut.values() for dataset in plan.datasets]
        prices = [(model.input_price, model.output_price) for model in self.models if isinstance(model, ReaderSpec)]
        return fingerprint(package_key(), prices, data, self.scorer_hashes, foreign, configs, layout, *recut)

    def work(self) -> Iterator[Work]:
        """The tasks depend on the job alone, never on the workers."""
        for plan in self.by_chunk_size.values():
            yield from plan._work_on_one_cut()

    def _work_on_one_cut(self) -> Iterator[Work]:
        groups = [
            [config for config in self.configs if bool(config.settings.outside) == is_outside]
            for is_outside in (False, True)
        ]
        batches = [
            group[at : at + _CONFIGS_PER_TASK] for group in groups for at in range(0, len(group), _CONFIGS_PER_TASK)
        ]
        for dataset in self.datasets:
            by_variant = self.questions[dataset.name]
            outside = self.outside.get(dataset.name)
            outside_questions = by_variant | (variants.by_variant(outside.dataset, (), {}) if outside else {})
            for variant in by_variant:
                for start in range(0, len(by_variant[variant]), self.block_size):
                    for configs in batches:
                        digests = {config.settings.outside.digest for config in configs if config.settings.outside}
                        questions = (outside_questions if digests else by_variant)[variant]
                        questions = questions[start : start + self.block_size]
                        ids = [question.id for question in questions]
                        outputs = {key: outside.outputs[key][variant].of(ids, start) for key in digests if outside}
                        yield Work(dataset, variant, questions, configs, outputs)

    def with_index_path(self, path: str) -> "Plan":
        if self.recut:
            raise InputError(_ONE_SIZE_IN_AN_INDEX)
        index = self.job.index.model_copy(update={"path": path})
        return replace(self, job=self.job.model_copy(update={"index": index}))

    def resolve_models(self, gpus: int = 0, for_search: float = 0, cache: Location | None = None) -> "Plan":
        """With every model's revision, precision and share of a GPU settled. See `resolving.resolve` for `cache`."""
        settled = settle_models([config.recipe for config in self.configs], gpus, for_search, cache)
        pairs = zip(self.configs, settled, strict=True)
        return replace(self, configs=[replace(config, settings=settings) for config, settings in pairs])


def make_plan(job: Job) -> Plan:
    """Its models are checked, but not yet settled: see `Plan.resolve_models`."""
    job, stored = open_runs(job)
    configs, notes = expand(job, {name: system.outside for name, system in stored.systems.items()})
    specs = [stored.resolved(spec, job.folder) for spec in job.datasets]
    foreign = [spec.resolved(job.folder) for spec in job.foreign]
    for name, count in Counter(spec.name for spec in specs).items():
        if count > 1 or name == POOLED:
            raise InputError(f"The name {name!r} is taken. Give each data set a `name` of its own.")
    settle_models([config.recipe for config in configs], gpus=0, for_search=0)
    job, groups = job.model_copy(update={"datasets": specs, "foreign": foreign}), _by_chunk_size(configs)
    if len(groups) > 1 and job.index.path:
        raise InputError(_ONE_SIZE_IN_AN_INDEX)
    check_together([config.settings for config in configs], [])
    plans = {size: _with_data(job, group, size, stored) for size, group in groups.items()}
    for datasets in zip(*(plan.datasets for plan in plans.values()), strict=True):
        if len({dataset.gold_match for dataset in datasets}) > 1:
            raise InputError(
                f"The gold of {datasets[0].name!r} is matched by passage at one `chunk_words` and by document at "
                "another, so their recall cannot be compared. Give the data set a `gold_match`."
            )
    bound = {config.id: config for plan in plans.values() for config in plan.configs}
    notes += dict.fromkeys(note for plan in plans.values() for note in plan.notes)
    first = plans.pop(configs[0].settings.chunk_words)
    return replace(first, job=job, configs=[bound[config.id] for config in configs], notes=notes, recut=plans)


def _by_chunk_size(configs: list[Config]) -> dict[int | None, list[Config]]:
    groups: dict[int | None, list[Config]] = {}
    for config in configs:
        groups.setdefault(config.settings.chunk_words, []).append(config)
    return groups


def _with_data(job: Job, configs: list[Config], chunk_words: int | None, stored: StoredSystems) -> Plan:
    specs = [spec.model_copy(update={"chunk_words": chunk_words or spec.chunk_words}) for spec in job.datasets]
    job, foreign = job.model_copy(update={"datasets": specs}), job.foreign
    searches = any(
        (config.recipe.parts or config.settings.own_retriever) and not config.settings.outside for config in configs
    )
    loaded = [
        stored.dataset(spec, len(specs) == 1) if stored.are_all else (load_dataset(spec, needs_corpus=searches), None)
        for spec in specs
    ]
    datasets = [dataset for dataset, _ in loaded]
    scorers = {data.name: load_scorer(data.scorer, job.folder) for data in datasets if data.scorer not in SCORERS}
    datasets = [replace(data, scorer=scorers[data.name].path) if data.name in scorers else data for data in datasets]
    for dataset in datasets:
        if not dataset.questions:
            raise InputError(f"Data set {dataset.name!r} has no questions.")
    check_together([config.settings for config in configs], datasets)

    def foreign_to(dataset: Dataset) -> dict[str, list[Question]]:
        from_files = {spec.name: load_questions(spec, dataset.corpus) for spec in foreign}
        return from_files or {other.name: other.questions for other in datasets}

    wanted = [*job.variants, "foreign"] if foreign else job.variants
    questions = {data.name: asked or variants.by_variant(data, wanted, foreign_to(data)) for data, asked in loaded}
    if lacking := [variant for variant in wanted if any(variant not in asked for asked in questions.values())]:
        raise InputError(f"The job asks for the variant `{lacking[0]}`, which a stored run does not have.")
    check_searchers([config.settings for config in configs], datasets, wanted)
    configs = bound_to_corpora(configs, datasets)
    outside = _outside_outputs(job, configs, datasets)
    if systems := [
        stored.systems[name] for name in dict.fromkeys(config.system for config in configs if config.is_stored)
    ]:
        read = any(config.settings.faithfulness or config.settings.metric_plugins for config in configs)
        outside = {
            data.name: with_stored_runs(
                outside.get(data.name), data, questions[data.name], systems, len(specs) == 1, read
            )
            for data in datasets
        }
    notes = [note for outputs in outside.values() for note in outputs.notes]
    if any(config.settings.searcher == "search_server" for config in configs) and any(
        data.gold_match for data in datasets
    ):
        notes.append(
            "A passage from `retriever.url` that the data set's corpus lacks is gold if its title is a gold one's."
        )
    datasets = [
        data if data.has_corpus else replace(data, corpus=outside[data.name].dataset.corpus if outside else NO_CORPUS)
        for data in datasets
    ]
    return Plan(job, datasets, questions, configs, notes, outside=outside, own_scorers=scorers)


def _outside_outputs(job: Job, configs: list[Config], datasets: list[Dataset]) -> dict[str, OutsideOutputs]:
    sources: dict[str, dict[str, OutputsFile]] = {dataset.name: {} for dataset in datasets}
    for entry in job.systems:
        its_configs = [config for config in configs if config.system == entry.name]
        if its_configs and (outside := its_configs[0].settings.outside) and not outside.system:
            is_read = any(config.recipe.models.keys() - {"grader"} for config in its_configs)
            for name, path in files_of(job, entry).items():
                sources[name][entry.name] = OutputsFile(outside, path, entry.columns, bool(entry.base), is_read)
    pairs = zip(job.datasets, datasets, strict=True)
    return {data.name: match_outputs(spec, data, sources[data.name]) for spec, data in pairs if sources[data.name]}
