"""Which model to use, and how."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.settings.base import Count, Group, Weight

# Fields that cannot change a result. Every other field is part of the cache key, so a new one misses by default.
HARMLESS = frozenset(
    {"batch_tokens", "replicas", "gpus", "threads", "api_key_env", "concurrency", "timeout", "retries"}
)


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


class ServableSpec(ModelSpec):
    """A model that an OpenAI-compatible server may run. Specs are written to run.json, so none can hold a key.

    Whatever might be a key is refused with InputError, because pydantic's own errors quote the value.
    """

    base_url: str | None = None
    api_key_env: str | None = None
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 8
    timeout: Annotated[float, Field(gt=0)] = 60
    retries: Annotated[int, Field(ge=0)] = 5

    @property
    def served(self) -> bool:
        return self.base_url is not None

    @model_validator(mode="before")
    @classmethod
    def _holds_no_key(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        fix = f"Put the key in an environment variable and give its name, in capitals, as {cls.kind}.api_key_env."
        if "api_key" in value or not re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(value.get("api_key_env") or "_")):
            raise InputError(f"A job cannot hold a key. {fix}")
        if re.search("[@?#]", str(value.get("base_url"))):
            raise InputError(f"{cls.kind}.base_url cannot hold credentials or a query. {fix}")
        return value

    @field_validator("base_url")
    @classmethod
    def _is_http(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/\S*)?", url):
            raise ValueError("must be a URL such as http://localhost:8000/v1")
        return url and url.rstrip("/")

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        if self.served and self.precision != "auto":
            raise ValueError("precision is the server's choice: leave it out with base_url")
        if self.api_key_env and not self.served:
            raise ValueError("api_key_env needs base_url")
        return self


class EncoderSpec(ServableSpec):
    kind = "encoder"
    behaviour = 3
    name: str = "sentence-transformers/all-MiniLM-L6-v2"
    # None: the model's own.
    query_prefix: str | None = None
    passage_prefix: str | None = None
    max_tokens: Count | None = None


class ParserSpec(ModelSpec):
    kind = "parser"
    name: str = "en_core_web_sm"


class ReaderSpec(ServableSpec):
    kind = "reader"
    name: str = "google/flan-t5-base"
    max_input_tokens: Annotated[int, Field(ge=32)] = 1024
    max_new_tokens: Count = 20
    # Request fields that the server refuses. Resolving adds the last two by itself.
    omit: tuple[Literal["temperature", "top_p", "repetition_penalty", "logprobs"], ...] = ()


class NliSpec(ModelSpec):
    kind = "nli"
    behaviour = 3
    name: str = "cross-encoder/nli-deberta-v3-small"


class RerankerSpec(ModelSpec):
    kind = "reranker"
    behaviour = 3
    name: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
