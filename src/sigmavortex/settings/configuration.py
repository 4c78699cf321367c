"""One configuration: everything that decides a question's row."""

from typing import Any, Literal

from sigmavortex.settings import stages
from sigmavortex.settings.base import Group
from sigmavortex.settings.models import EncoderSpec, ModelSpec, NliSpec, ParserSpec, ReaderSpec, RerankerSpec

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

    search: stages.Search = stages.Search()
    bm25: stages.Bm25 = stages.Bm25()
    hybrid: stages.Hybrid = stages.Hybrid()
    rerank: stages.Rerank = stages.Rerank()
    hyde: stages.Hyde = stages.Hyde()
    crag: stages.Crag = stages.Crag()
    self_rag: stages.SelfRag = stages.SelfRag()
    prompt: stages.Prompt = stages.Prompt()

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
        return ("terms",) if self.retriever in ("bm25", "hybrid") else ()

    @property
    def prompted(self) -> bool:
        return self.crag.enabled or self.self_rag.enabled

    @property
    def needs_reader(self) -> bool:
        return self.prompted or self.retriever in ("hyde", "none")

    @property
    def drafting_reader(self) -> ReaderSpec | None:
        """The reader, if retrieval depends on it."""
        return self.reader if self.retriever == "hyde" else None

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
            "parser": self.parses,
            "reranker": self.rerank.enabled,
            "reader": True,
            "nli": self.verifies and (self.fv.use_nli or not self.judge),
            "judge": self.verifies,
        }
        return {role: getattr(self, role) for role in MODEL_ROLES if used[role] and getattr(self, role)}

    def identity(self) -> dict[str, Any]:
        """Every parameter that can change a result."""
        specs = {role: getattr(self, role) for role in MODEL_ROLES}
        return self.model_dump(mode="json") | {role: spec and spec.identity() for role, spec in specs.items()}
