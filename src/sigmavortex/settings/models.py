"""Which model to use, and how."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, model_validator

from sigmavortex.hashing import fingerprint
from sigmavortex.settings.base import Count, Group, Weight

# Fields that cannot change a result. Every other field is part of the cache key, so a new one misses by default.
HARMLESS = frozenset({"batch_tokens", "replicas", "gpus", "threads"})


class ModelSpec(Group):
    kind: ClassVar[str]
    # Raised whenever this package's own code changes what a model of the kind returns.
    behaviour: ClassVar[int] = 1

    name: Annotated[str, Field(min_length=1)]
    revision: str | None = None
    precision: Literal["auto", "int8", "fp32", "fp16", "bf16"] = "auto"
    batch_tokens: Count | None = None
    replicas: Count | None = None
    gpus: Weight | None = None
    threads: Count | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    def identity(self) -> dict[str, Any]:
        return self.model_dump(exclude=set(HARMLESS))

    @property
    def key(self) -> str:
        return fingerprint(self.kind, self.behaviour, self.identity())

    @property
    def served(self) -> bool:
        """Whether a server runs the model, so that it needs no core, GPU or download here."""
        return False

    @property
    def label(self) -> str:
        return f"{self.kind} {self.name}"


class EncoderSpec(ModelSpec):
    kind = "encoder"
    name: str = "sentence-transformers/all-MiniLM-L6-v2"
    # None: the model's own.
    query_prefix: str | None = None
    passage_prefix: str | None = None
    max_tokens: Count | None = None


class ParserSpec(ModelSpec):
    kind = "parser"
    name: str = "en_core_web_sm"


class ReaderSpec(ModelSpec):
    kind = "reader"
    name: str = "google/flan-t5-base"
    max_input_tokens: Annotated[int, Field(ge=32)] = 1024
    max_new_tokens: Count = 20


class NliSpec(ModelSpec):
    kind = "nli"
    name: str = "cross-encoder/nli-deberta-v3-small"


class RerankerSpec(ModelSpec):
    kind = "reranker"
    name: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
