"""One configuration: everything that decides a question's row."""

from typing import Any, Literal, get_args

from sigmavortex.settings import methods, options, stages
from sigmavortex.settings.base import Count, Group
from sigmavortex.settings.calibrated import AnswerCheck, Calibrated
from sigmavortex.settings.models import (
    EncoderSpec,
    GraderSpec,
    JudgeSpec,
    ModelSpec,
    NliSpec,
    OwnRetrieverSpec,
    ParserSpec,
    ReaderSpec,
    RerankerSpec,
    SearchServerSpec,
)
from sigmavortex.settings.outside import Outside
from sigmavortex.settings.plugins import Plugin, Plugins
from sigmavortex.settings.prompt import Prompt


class Settings(Group):
    profile: Literal["paper", "calibrated"] = "paper"
    retriever: Literal["dense", "bm25", "hybrid", "hyde", "oracle", "none"] = "dense"
    domain: str = "general"
    # In place of each data set's own.
    chunk_words: Count | None = None
    # Compute the scores of stages that are off too, at the price of parsing the corpus.
    all_scores: bool = False
    # Have the judge score every answer, also where FV is off.
    faithfulness: bool = False
    # A question fails when a plug-in calls the reader more often than this for it.
    max_calls: Count | None = 100

    tve: stages.Tve = stages.Tve()
    vrc: stages.Vrc = stages.Vrc()
    sigma: stages.Sigma = stages.Sigma()
    sdc: stages.Sdc = stages.Sdc()
    cpg: stages.Cpg = stages.Cpg()
    rfg: stages.Rfg = stages.Rfg()
    ccb: stages.Ccb = stages.Ccb()
    fv: stages.Fv = stages.Fv()
    calibrated: Calibrated = Calibrated()
    answer_check: AnswerCheck = AnswerCheck()

    search: stages.Search = stages.Search()
    bm25: stages.Bm25 = stages.Bm25()
    hybrid: stages.Hybrid = stages.Hybrid()
    rerank: stages.Rerank = stages.Rerank()
    prompt: Prompt = Prompt()

    hyde: methods.Hyde = methods.Hyde()
    crag: methods.Crag = methods.Crag()
    self_rag: methods.SelfRag = methods.SelfRag()
    ircot: methods.Ircot = methods.Ircot()
    iter_retgen: methods.IterRetgen = methods.IterRetgen()
    flare: methods.Flare = methods.Flare()
    self_ask: methods.SelfAsk = methods.SelfAsk()
    compress: methods.Compress = methods.Compress()
    search_r1: methods.SearchR1 = methods.SearchR1()
    search_agent: methods.SearchAgent = methods.SearchAgent()

    expand: options.Expand = options.Expand()
    staleness: options.Staleness = options.Staleness()
    citations: options.Citations = options.Citations()
    plugins: Plugins = ()
    outside: Outside | None = None

    # Each of these is a role, and its type is the kind of model that can fill it.
    encoder: EncoderSpec = EncoderSpec()
    parser: ParserSpec = ParserSpec()
    reranker: RerankerSpec = RerankerSpec()
    # Tells `calibrated` how well its best sentence fits the question. None: the evidence is scored without that.
    relevance: RerankerSpec | None = RerankerSpec()
    reader: ReaderSpec | None = ReaderSpec()
    # The model of `paper`'s FV, as published.
    nli: NliSpec = NliSpec()
    # Measures support: for `faithfulness`, and for `calibrated`'s FV. None: the `nli` model does. The name `grader`:
    # that model does.
    judge: JudgeSpec | None = JudgeSpec()
    # Says whether an answer means the same as a gold answer.
    grader: GraderSpec | None = None
    # Either takes the place of the system's own search.
    search_server: SearchServerSpec | None = None
    own_retriever: OwnRetrieverSpec | None = None

    @property
    def searcher(self) -> Literal["search_server", "own_retriever"] | None:
        """The role of the retriever that searches in place of the built-in ones. The oracle needs none."""
        if self.retriever in ("none", "oracle"):
            return None
        return "search_server" if self.search_server else "own_retriever" if self.own_retriever else None

    @property
    def gives_answers(self) -> bool:
        return self.reader is not None or (self.outside is not None and self.outside.takes_answers)

    def enabled_plugins(self, *kinds: str) -> tuple[Plugin, ...]:
        return tuple(plugin for plugin in self.plugins if plugin.enabled and plugin.kind in kinds)

    @property
    def metric_plugins(self) -> tuple[Plugin, ...]:
        """Those that are off count too: their column is null."""
        return tuple(plugin for plugin in self.plugins if plugin.metric)

    def identity(self) -> dict[str, Any]:
        """Every parameter that can change a result."""
        specs = {role: getattr(self, role) for role in MODEL_ROLES}
        stage_names = [plugin.name for plugin in self.enabled_plugins("stage")]
        return (
            self.model_dump(mode="json", exclude={"plugins"})
            | {role: spec and spec.identity() for role, spec in specs.items()}
            | {f"plugins.{plugin.name}": plugin.identity() for plugin in self.plugins}
            | ({"plugin_order": " ".join(stage_names)} if len(stage_names) > 1 else {})
        )


def full_name(parameter: str) -> str:
    """`top_k` is the plain name of `rfg.top_m`, which limits the context whether RFG is on or off."""
    return "rfg.top_m" if parameter == "top_k" else parameter


def _is_role(annotation: Any) -> bool:
    return any(isinstance(kind, type) and issubclass(kind, ModelSpec) for kind in (annotation, *get_args(annotation)))


MODEL_ROLES = tuple(name for name, field in Settings.model_fields.items() if _is_role(field.annotation))
