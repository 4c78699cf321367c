"""The parameters of the eight stages and of retrieval. Defaults are the published ones; all stages start off."""

from typing import Annotated

from pydantic import Field

from sigmavortex.settings.base import Count, Fraction, Group, Stage, Weight

MAX_POOL = 5_000
_STRICT_MARGIN = 0.05


class Tve(Stage):
    alpha: Weight = 0.5
    beta: Weight = 0.25
    gamma: Weight = 0.25
    pool: Annotated[int, Field(ge=1, le=MAX_POOL)] = 200


class Vrc(Stage):
    decay: Weight = 0.5
    adaptive: bool = False
    n: Count = 2
    keep: Count = 50
    drop_negative: bool = False


class Sigma(Stage):
    n: float | None = 2.0
    pairs: Annotated[int, Field(ge=100, le=1_000_000)] = 10_000
    seed: Annotated[int, Field(ge=0)] = 0

    @property
    def threshold(self) -> float | None:
        return self.n if self.enabled else None


class Sdc(Stage):
    tau: Annotated[float, Field(gt=0)] = 0.8
    delta: Fraction = 0.72
    strict: bool = False
    fallback: Count = 5

    @property
    def threshold(self) -> float:
        return self.delta + _STRICT_MARGIN if self.strict else self.delta


class Cpg(Stage):
    theta: Weight = 3.5
    max_rounds: Annotated[int, Field(ge=0)] = 30
    min_window: Count = 2
    divide_by_k: bool = False


class Rfg(Stage):
    alpha: Weight = 0.40
    beta: Weight = 0.35
    gamma: Weight = 0.25
    top_m: Count | None = 8
    # Passages with a smaller Φ are dropped, down to CPG's `min_window`.
    min_share: Fraction = 0.0
    diversity: Fraction = 0.0


class Ccb(Stage):
    dedup: bool = True
    dedup_threshold: Fraction = 0.92
    max_slots: Count | None = None
    depth_bonus: Annotated[int, Field(ge=0)] = 2
    dense_verbs: Fraction = 0.02


class Fv(Stage):
    delta: Fraction = 0.15
    attempts: Annotated[int, Field(ge=1, le=20)] = 3
    use_nli: bool = True
    rouge_f: bool = False
    change_context: bool = True
    per_sentence: bool = True


COMPACT = "compact"


class Search(Group):
    # COMPACT, or a FAISS factory string such as `HNSW32` or `IVF1024,PQ48`. None: exact search, while the vectors fit.
    factory: str | None = None
    nprobe: Count = 32
    ef_search: Count = 256


class Bm25(Group):
    k1: Weight = 1.5
    b: Fraction = 0.75


class Hybrid(Group):
    k: Weight = 60


class Rerank(Stage):
    depth: Count = 20
