"""One configuration: everything that decides a question's row."""

from typing import Any, Literal

from sigmavortex.settings import options, stages
from sigmavortex.settings.base import Group
from sigmavortex.settings.calibrated import Calibrated
from sigmavortex.settings.models import EncoderSpec, ModelSpec, NliSpec, ParserSpec, ReaderSpec, RerankerSpec
from sigmavortex.settings.plugins import Plugin, Plugins

_OPTIONS = ("expand", "staleness", "citations")
MODEL_ROLES = ("encoder", "parser", "reranker", "reader", "nli", "judge")


class Settings(Group):
    profile: Literal["paper", "calibrated"] = "paper"
    retriever: Literal["dense", "bm25", "hybrid", "hyde", "oracle", "none"] = "dense"
    domain: str = "general"
    # Compute the scores of stages that are off too, at the price of parsing the corpus.
    all_scores: bool = False
    # Score every answer with NLI, also where FV is off.
    faithfulness: bool = False

    tve: stages.Tve = stages.Tve()
    vrc: stages.Vrc = stages.Vrc()
    sigma: stages.Sigma = stages.Sigma()
    sdc: stages.Sdc = stages.Sdc()
    cpg: stages.Cpg = stages.Cpg()
    rfg: stages.Rfg = stages.Rfg()
    ccb: stages.Ccb = stages.Ccb()
    fv: stages.Fv = stages.Fv()

    calibrated: Calibrated = Calibrated()
    search: stages.Search = stages.Search()
    bm25: stages.Bm25 = stages.Bm25()
    hybrid: stages.Hybrid = stages.Hybrid()
    rerank: stages.Rerank = stages.Rerank()
    hyde: stages.Hyde = stages.Hyde()
    crag: stages.Crag = stages.Crag()
    self_rag: stages.SelfRag = stages.SelfRag()
    prompt: stages.Prompt = stages.Prompt()

    expand: options.Expand = options.Expand()
    staleness: options.Staleness = options.Staleness()
    citations: options.Citations = options.Citations()
    plugins: Plugins = ()

    encoder: EncoderSpec = EncoderSpec()
    parser: ParserSpec = ParserSpec()
    reranker: RerankerSpec = RerankerSpec()
    reader: ReaderSpec | None = ReaderSpec()
    nli: NliSpec = NliSpec()
    # None: the model that FV uses judges faithfulness too.
    judge: NliSpec | None = None

    @property
    def parses(self) -> bool:
        parsing_stages = (self.tve, self.sdc, self.cpg, self.rfg, self.ccb)
        return self.profile == "paper" and (self.all_scores or any(stage.enabled for stage in parsing_stages))

    @property
    def encodes(self) -> bool:
        uses_vectors = self.parses or any(stage.enabled for stage in (self.vrc, self.sigma, self.crag))
        return self.retriever not in ("bm25", "none") or uses_vectors

    @property
    def fields(self) -> tuple[str, ...]:
        """The postings that the index must hold."""
        if self.profile == "calibrated":
            return ("terms", "titles", "names")
        return ("terms",) if self.retriever in ("bm25", "hybrid") or self.own("stage", "retriever") else ()

    @property
    def prompted(self) -> bool:
        return self.crag.enabled or self.self_rag.enabled

    @property
    def needs_reader(self) -> bool:
        return self.prompted or self.retriever in ("hyde", "none")

    @property
    def drafting_reader(self) -> ReaderSpec | None:
        """The reader, if retrieval depends on it."""
        return self.reader if self.retriever == "hyde" or self.own_retrievers else None

    def own(self, *kinds: str) -> tuple[Plugin, ...]:
        """The plug-ins of these kinds that are on."""
        return tuple(plugin for plugin in self.plugins if plugin.enabled and plugin.kind in kinds)

    @property
    def own_retrievers(self) -> tuple[Plugin, ...]:
        return self.own("retriever")

    @property
    def own_metrics(self) -> tuple[Plugin, ...]:
        """Also those that are off, whose column is null."""
        return tuple(plugin for plugin in self.plugins if plugin.metric)

    @property
    def turns(self) -> int:
        return self.calibrated.turns if self.vrc.enabled else 0

    @property
    def chain_search(self) -> tuple[Any, ...]:
        """All that decides the candidates and scores of the `calibrated` profile."""
        return self.encoder.key, self.search, self.tve.enabled, self.turns, self.sdc.enabled, self.calibrated.contents

    @property
    def min_window(self) -> int:
        return self.cpg.min_window

    @property
    def verifies(self) -> bool:
        return self.reader is not None and (self.fv.enabled or self.faithfulness)

    def models(self) -> dict[str, ModelSpec]:
        """The models that this configuration calls, by role."""
        used = {
            "encoder": self.encodes,
            "parser": self.parses or self.expand.parses,
            "reranker": self.rerank.enabled,
            "reader": True,
            "nli": self.verifies and (self.fv.use_nli or not self.judge),
            "judge": self.verifies,
        }
        return {role: getattr(self, role) for role in MODEL_ROLES if used[role] and getattr(self, role)}

    def identity(self) -> dict[str, Any]:
        """Every parameter that can change a result. Options that are left alone do not appear."""
        specs = {role: getattr(self, role) for role in MODEL_ROLES}
        untouched = {name for name in _OPTIONS if not getattr(self, name).model_fields_set}
        own_stages = [plugin.name for plugin in self.own("stage")]
        return (
            self.model_dump(mode="json", exclude={"plugins", *untouched})
            | {role: spec and spec.identity() for role, spec in specs.items()}
            | {f"plugins.{plugin.name}": plugin.identity() for plugin in self.plugins}
            | ({"plugin_order": " ".join(own_stages)} if len(own_stages) > 1 else {})
        )
