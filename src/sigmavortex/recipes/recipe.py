"""A configuration's steps in their order, and the models and parts of the index that they need."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, cast

from sigmavortex.errors import InputError
from sigmavortex.index.parts import Part
from sigmavortex.plugins.steps import as_step, user_needs
from sigmavortex.recipes.outside import take_answers, take_rankings
from sigmavortex.recipes.searching import Searches
from sigmavortex.runtime.step import Declared, Need, Step, StepSettings
from sigmavortex.settings.configuration import MODEL_ROLES, Settings
from sigmavortex.settings.methods import Method
from sigmavortex.settings.models import ModelSpec
from sigmavortex.settings.plugins import Plugin
from sigmavortex.stages import cpg, faithfulness, retrieval
from sigmavortex.stages.calibrated.profile import CalibratedProfile
from sigmavortex.stages.paper.profile import PaperProfile
from sigmavortex.stages.profile import Profile

PROFILES: dict[str, Profile] = {"paper": PaperProfile(), "calibrated": CalibratedProfile()}
# What the built-in methods drop is put down to this.
_BUILT_IN_FATE = "grade"


class Recipe:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.profile = settings, PROFILES[settings.profile]
        self.built_in_methods = {name: group for name, group in settings if isinstance(group, Method) and group.enabled}
        self._methods = self._plugin_steps("method")
        if settings.outside and settings.outside.is_complete:
            self.choosing: tuple[Step, ...] = (take_rankings,)
            self.answering: tuple[Step, ...] = (take_answers,)
        else:
            self.choosing = tuple(self._choosing())
            # A method traces its own searches, and takes the place of the profile's reading.
            self.answering = tuple(map(self._searching, self._methods)) or (
                retrieval.trace_search,
                *self.profile.answering,
            )
        # These measure the system, and are no part of its latency.
        self.measuring = (faithfulness.judge_answers, cpg.window_quality)

    @property
    def has_method(self) -> bool:
        return bool(self._methods)

    @property
    def is_prompted(self) -> bool:
        return any(method.is_prompted for method in self.built_in_methods.values())

    def check(self) -> None:
        """Refuses what could have no effect, or no one meaning."""
        self.profile.check(self.settings)
        for kind, steps in (("methods", self._methods), ("retrievers", self._plugin_steps("retriever"))):
            if len(steps) > 1:
                raise InputError(f"It has {len(steps)} {kind}: {', '.join(step.name for step in steps)}.")
        searches = self.has_method or self._plugin_steps("retriever") or self.settings.expand.enabled
        if self.settings.outside and (searches or take_rankings not in self.choosing):
            raise InputError(
                "It does its own searching, so it cannot start from rankings made elsewhere. Give it a `base` such as "
                "`naive`, `bm25_rerank`, `sigma_rag` or `paper`."
            )
        if self.settings.answer_check.enabled and self.settings.profile != "calibrated":
            raise InputError("`answer_check` belongs to the `calibrated` profile. Start from `ask` or `calibrated`.")
        if "grader" in self._needs and not self.settings.grader:
            raise InputError("`judge: grader` needs a `grader`, such as {name: MODEL, base_url: URL}.")
        self._check_searcher()
        if self.settings.staleness.enabled and not self.profile.has_sds(self.settings):
            raise InputError("`staleness` lowers SDS, and this system has none. Turn `sdc` on.")

    def _check_searcher(self) -> None:
        settings = self.settings
        if settings.search_server and self._plugin_steps("retriever"):
            raise InputError("It has two retrievers: `retriever.url` and a plug-in.")
        is_remote = settings.searcher == "search_server"
        if (
            settings.searcher
            and not settings.outside
            and (settings.searcher not in self._needs or (is_remote and self.parts))
        ):
            raise InputError(
                "Its stages need an index of their own, so they cannot run over this retriever. Use a `base` such as "
                "`naive`, `bm25_rerank` or a method, or give the system `set: {retriever: dense}`."
            )

    def with_window_size(self, size: int | None) -> "Recipe":
        settings = self.settings
        if (size := size or settings.rfg.top_m) is None:
            return self
        rfg = settings.rfg.model_copy(update={"top_m": size})
        tve = settings.tve.model_copy(
            update={"pool": size if self._takes_servers_order else max(settings.tve.pool, size)}
        )
        return Recipe(settings.model_copy(update={"rfg": rfg, "tve": tve}))

    # What it needs

    @cached_property
    def _needs(self) -> list[Need]:
        settings = self.settings
        needs = [need for step in (*self.choosing, *self.answering, *self.measuring) for need in step.needs(settings)]
        return needs + (["grader"] if settings.grader and (settings.gives_answers or settings.metric_plugins) else [])

    @property
    def lacks_reader(self) -> bool:
        return "reader" in self._needs and self.settings.reader is None

    @property
    def models(self) -> dict[str, ModelSpec]:
        """By role."""
        specs = {role: getattr(self.settings, role) for role in MODEL_ROLES if role in self._needs}
        return {role: spec for role, spec in specs.items() if spec}

    @cached_property
    def parts(self) -> list[Part]:
        """Each after those that it is made from."""
        return list(
            dict.fromkeys(part for need in self._needs if isinstance(need, Part) for part in need.with_sources())
        )

    # What its steps are handed

    @cached_property
    def _derived(self) -> dict[str, Any]:
        kinds, settings = {part.kind for part in self.parts}, self.settings
        is_chosen_there = self._takes_servers_order and settings.search_server and settings.search_server.replies_as
        return {
            "encodes": "vectors" in kinds,
            "parses": "parse" in kinds,
            "has_encoder": "encoder" in self._needs,
            "searcher": settings.searcher,
            "served_context": (settings.rfg.top_m or 0) if is_chosen_there else 0,
        }

    @property
    def _takes_servers_order(self) -> bool:
        """Whether the context is simply the first passages that a server gives."""
        settings = self.settings
        return settings.searcher == "search_server" and not (
            settings.rerank.enabled or settings.enabled_plugins("stage")
        )

    def values_of(self, names: Iterable[str]) -> dict[str, Any]:
        return {
            name: self._derived[name] if name in self._derived else attrgetter(name)(self.settings) for name in names
        }

    @cached_property
    def all_settings(self) -> StepSettings:
        """For code outside the steps, whose results no other configuration shares."""
        return cast(StepSettings, Declared("all", dict(self.settings) | self._derived))

    # Its steps

    def _choosing(self) -> Iterator[Step]:
        stages = self.settings.enabled_plugins("stage")
        for step in self.profile.choosing:
            yield self._retriever() if step is retrieval.retrieve else step
            yield from (as_step(plugin, self._search_of) for plugin in stages if plugin.after == step.name)
        yield from self._built_in_steps("stage")

    def _searching(self, method: Step) -> Step:
        """A method's result depends on all that its searches do."""
        reads = dict.fromkeys(name for step in (*self.choosing, method) for name in step.reads)
        variant = tuple((step.name, step.variant) for step in (*self.choosing, method))
        return replace(method, reads=tuple(reads), variant=variant)

    def _retriever(self) -> Step:
        settings, built_in = self.settings, retrieval.retrieve
        if settings.outside:
            return take_rankings
        if settings.searcher and settings.retriever != "hyde":
            return retrieval.retrieve_elsewhere
        if not settings.own_retriever and (steps := self._plugin_steps("retriever")):
            # It takes the place of the system's own search, and may still use it.
            return replace(steps[0], needs=lambda settings: [*user_needs(settings), *built_in.needs(settings)])
        if settings.retriever == "hyde":
            plugin = _as_plugin("hyde", "retriever", {"k": settings.tve.pool, **dict(settings.hyde)})
            return as_step(plugin, self._search_of, _hyde_needs)
        return built_in

    def _plugin_steps(self, kind: str) -> list[Step]:
        users = [as_step(plugin, self._search_of) for plugin in self.settings.enabled_plugins(kind)]
        return users + self._built_in_steps(kind)

    def _built_in_steps(self, kind: str) -> list[Step]:
        return [
            as_step(
                _as_plugin(name, kind, method.model_dump(exclude={"enabled"})),
                self._search_of,
                partial(_built_in_needs, method),
                _BUILT_IN_FATE,
            )
            for name, method in self.built_in_methods.items()
            if method.kind == kind
        ]

    @property
    def _search_of(self) -> Any:
        return partial(Searches, self)


def _as_plugin(name: str, kind: str, parameters: dict[str, Any]) -> Plugin:
    return Plugin.model_validate({"name": name, kind: f"sigmavortex.methods.{name}:{name}", **parameters})


def _built_in_needs(method: Method, settings: Settings) -> Iterator[Need]:
    if method.needs_reader or settings.reader:
        yield "reader"
    if method.needs_vectors:
        yield from ["encoder"] if settings.searcher else retrieval.vector_needs(settings)


def _hyde_needs(settings: Settings) -> Iterable[Need]:
    return ["reader", "encoder", settings.searcher] if settings.searcher else retrieval.retrieve.needs(settings)
