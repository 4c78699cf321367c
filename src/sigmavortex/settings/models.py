"""Which model to use, and how. There is a class for each kind of model, and several roles can be of one kind."""

import math
import re
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from sigmavortex.credentials import VARIABLE_NAME, refuse_secrets
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.settings.base import Count, Fraction, Group, Weight
from sigmavortex.settings.plugins import Plugin

# Ray counts a GPU in this many steps.
GPU_STEPS = 10_000
# Fields that cannot change a result. Every other field is part of the cache key, so a new one misses by default.
HARMLESS = frozenset(
    {"role", "batch_tokens", "replicas", "gpus", "device", "threads", "allow_cut"}
    | {"api_key_env", "concurrency", "timeout", "retries", "max_wait", "input_price", "output_price"}
    | {"check_model", "replies_as", "test_vector", "unreachable", "builds"}
)


class ModelSpec(Group):
    # Also the name of its module in `models/`.
    kind: ClassVar[str]
    # Fields that travel with each request, so that a sweep of them shares one loaded model and one queue.
    per_request: ClassVar[frozenset[str]] = frozenset()

    name: Annotated[str, Field(min_length=1)]
    revision: str | None = None
    precision: Literal["auto", "int8", "fp32", "fp16", "bf16"] = "auto"
    # `stock` runs it in transformers or sentence-transformers, also where we have a faster engine.
    engine: Literal["fast", "stock"] = "fast"
    batch_tokens: Count | None = None
    replicas: Count | None = None
    gpus: Weight | None = None
    threads: Count | None = None
    # Both are filled in when the model is resolved: the key of the code that runs it, and what messages call it.
    code: str | None = None
    role: str | None = None
    # Filled in where one process drives several GPUs: torch's name for this model's.
    device: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    def __hash__(self) -> int:
        return hash((self.name, self.revision, self.precision))  # some fields hold mappings

    def identity(self) -> dict[str, Any]:
        """Every field that can change a result."""
        return self.model_dump(exclude=set(HARMLESS))

    def loaded_identity(self) -> dict[str, Any]:
        """The same, less what each request says for itself."""
        return {name: value for name, value in self.identity().items() if name not in self.per_request}

    @property
    def key(self) -> str:
        return _key_of(self)

    @property
    def corpus_key(self) -> str:
        """The key of what it makes of a corpus, which nothing that only applies to questions changes."""
        return _key_of(self, ("query_prefix", "query_encoder", "query_revision"))

    @property
    def served(self) -> bool:
        return False

    @property
    def is_loaded_here(self) -> bool:
        """Whether it needs a download, and cores or a GPU."""
        return not self.served

    @property
    def called(self) -> str:
        """The key of the job under which a user changes it."""
        return self.role or self.kind

    @property
    def label(self) -> str:
        return f"{self.called} {self.name}"


@lru_cache(maxsize=1024)
def _key_of(spec: ModelSpec, without: tuple[str, ...] = ()) -> str:
    return fingerprint(
        spec.kind, {name: value for name, value in spec.loaded_identity().items() if name not in without}
    )


class ServableSpec(ModelSpec):
    """A model that an OpenAI-compatible server may run. Specs are written to run.json, so none can hold a key.

    Whatever might be a key is refused with InputError, because pydantic's own errors quote the value.
    """

    protocol: ClassVar[str] = "the OpenAI protocol"

    base_url: str | None = None
    api_key_env: str | None = None
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 8
    timeout: Annotated[float, Field(gt=0)] = 300
    retries: Annotated[int, Field(ge=0)] = 5
    # The seconds without any reply after which an outage or a rate limit stops the run.
    max_wait: Weight = 900
    # Further fields of each request.
    extra_body: dict[str, JsonValue] = {}
    # In dollars per million tokens.
    input_price: Weight | None = None
    output_price: Weight | None = None
    # A hash of what the server says of the model. It is filled in where the user gives no `revision`.
    description: str | None = None
    # Stops the run when the server's replies come from another model than its first one did, which `replies_as` names.
    check_model: bool = True
    replies_as: str | None = None
    # Why the server could not be asked, where the model was settled from what the cache remembers of it.
    unreachable: str | None = None

    def cost_usd(self, prompt_tokens: float, new_tokens: float) -> float:
        """NaN where it has no prices."""
        if self.input_price is None and self.output_price is None:
            return math.nan
        return (prompt_tokens * (self.input_price or 0) + new_tokens * (self.output_price or 0)) / 1e6

    @property
    def may_be_paid(self) -> bool:
        return bool(self.api_key_env or self.input_price or self.output_price)

    @property
    def served(self) -> bool:
        return self.base_url is not None

    def identity(self) -> dict[str, Any]:
        """A revision names the weights wherever they are served, so the address is then left out."""
        return super().identity() | ({"base_url": "any"} if self.served and self.revision else {})

    @model_validator(mode="before")
    @classmethod
    def _holds_no_key(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        fix = "Put the key in an environment variable and give its name, in capitals, as the model's api_key_env."
        if not VARIABLE_NAME.fullmatch(str(value.get("api_key_env") or "_")):
            raise InputError(f"A job cannot hold a key. {fix}")
        if re.search("[@?#]", str(value.get("base_url"))):
            raise InputError(f"A base_url cannot hold credentials or a query. {fix}")
        refuse_secrets(value)
        return value

    @field_validator("base_url")
    @classmethod
    def _is_http(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/\S*)?", url):
            raise ValueError("must be a URL such as http://localhost:8000/v1")
        return url and url.rstrip("/")

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_request_alone(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := body.keys() & {"model", "messages", "input", "stream"}:
            raise ValueError(f"cannot set `{min(taken)}`")
        return body

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        if self.served and self.precision != "auto":
            raise ValueError("precision is the server's choice: leave it out with base_url")
        if self.api_key_env and not self.served:
            raise ValueError("api_key_env needs base_url")
        if self.extra_body.keys() - {"chat_template_kwargs"} and not self.served:
            raise ValueError("without base_url, extra_body can hold only chat_template_kwargs")
        return self


class EncoderSpec(ServableSpec):
    kind = "encoder"

    name: str = "sentence-transformers/all-MiniLM-L6-v2"
    # In all of these, None stands for what the model's makers use.
    query_prefix: str | None = None
    passage_prefix: str | None = None
    max_tokens: Count | None = None
    pooling: Literal["mean", "cls", "max", "lasttoken"] | None = None
    similarity: Literal["cosine", "dot"] | None = None
    # A second model that encodes the questions, as DPR has.
    query_encoder: str | None = None
    query_revision: str | None = None
    # The length of a server's vectors, and one of them. Both are filled in from a test request.
    dimension: Count | None = None
    test_vector: tuple[float, ...] = Field((), repr=False, exclude=True)

    @property
    def gives_unit_vectors(self) -> bool:
        return self.similarity != "dot"

    @model_validator(mode="after")
    def _server_pools(self) -> Self:
        if self.served and (self.pooling or self.query_encoder):
            raise ValueError("pooling and query_encoder are for a model that runs here: leave them out with base_url")
        return self


class ParserSpec(ModelSpec):
    kind = "parser"

    name: str = "en_core_web_sm"


_RequestField = Literal[
    "temperature", "top_p", "repetition_penalty", "logprobs", "stop", "max_tokens", "seed", "continue_final_message"
]


class ReaderSpec(ServableSpec):
    kind = "reader"
    per_request = frozenset(
        {"max_input_tokens", "max_new_tokens", "reasoning_tokens", "stop", "temperature", "top_p", "seed", "extra_body"}
    )

    name: str = "google/flan-t5-base"
    # None: the model's own limit, where it is known.
    max_input_tokens: Annotated[int, Field(ge=32)] | None = None
    max_new_tokens: Count = 20
    # Added to the budget of every call, for a model that reasons before it answers. None: if it is seen to.
    reasoning_tokens: Annotated[int, Field(ge=0)] | None = None
    stop: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    temperature: Weight = 0
    top_p: Annotated[Fraction, Field(gt=0)] = 1
    seed: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    # Lets a run go on although most of its replies end only at `max_new_tokens`.
    allow_cut: bool = False
    # Request fields to leave out. Resolving adds those that the server refuses.
    omit: tuple[_RequestField, ...] = ()
    # `completions` is for a base model, which has no chat template. `auto` takes it where the server says so.
    api: Literal["auto", "chat", "completions"] = "auto"
    # `prompt` describes tools in the system message and reads calls from the text, for a server that takes none.
    tools: Literal["auto", "native", "prompt"] = "auto"
    # Filled in for vLLM, which takes the sampling settings that a request leaves out from the model's own files.
    has_own_defaults: bool = False

    @property
    def takes_tools_as_text(self) -> bool:
        return self.served and (self.tools == "prompt" or self.api == "completions")

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_many(cls, stop: Any) -> Any:
        return () if stop is None else (stop,) if isinstance(stop, str) else stop

    @model_validator(mode="after")
    def _can_sample(self) -> Self:
        if self.temperature and self.precision == "int8":
            raise ValueError("the int8 engine cannot repeat a sample: leave out precision, or the temperature")
        return self


class GraderSpec(ReaderSpec):
    """A judge may give its reasons before its verdict."""

    max_new_tokens: Count = 256


class SearchServerSpec(ServableSpec):
    """A retriever behind a URL. A job writes it as `retriever: {url: ...}`."""

    kind = "search_server"
    protocol = "Search-R1's protocol"

    @property
    def called(self) -> str:
        return "retriever"


class OwnRetrieverSpec(ModelSpec):
    """A user's retriever class. It is filled in from the job's `plugins`, and is queued and cached as a model is."""

    kind = "own_retriever"

    plugin: Plugin
    # The cache's folder of what such retrievers have built.
    builds: str | None = None

    @property
    def is_loaded_here(self) -> bool:
        return False  # it fetches and places its own models

    @property
    def called(self) -> str:
        return "retriever"


class NliSpec(ModelSpec):
    kind = "nli"

    name: str = "cross-encoder/nli-deberta-v3-small"


class JudgeSpec(NliSpec):
    """Trained on FEVER's claims about Wikipedia too, so it can tell when a text bears out a fact."""

    name: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"


class RerankerSpec(ModelSpec):
    kind = "reranker"

    name: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
