"""A user's own method, stages, retriever and metrics, as a job names them."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_serializer, model_validator

from sigmavortex.hashing import fingerprint
from sigmavortex.settings.base import Group

KINDS = ("method", "stage", "retriever", "metric")
_NOT_HERE = ". If it belongs to another system, set or sweep its parameters under that system"


class Source(NamedTuple):
    module: str
    path: str
    text: str
    is_package: bool


class DataFile(NamedTuple):
    parameter: str
    path: str
    digest: str
    # None for a file that is too large to travel.
    content: bytes | None


class Plugin(Group):
    """Every other key is a keyword argument of the function."""

    model_config = ConfigDict(extra="allow")

    name: str
    # Exactly one of these four, as `module:function`.
    method: str | None = None
    stage: str | None = None
    retriever: str | None = None
    metric: str | None = None
    after: Literal["tve", "vrc", "sigma", "sdc", "cpg", "rfg", "ccb"] = "cpg"
    enabled: bool = True
    # Read when a job is planned. It is what runs on every worker, and its hash is part of the configuration.
    code: tuple[Source, ...] = Field((), repr=False)
    # The same for the files that its parameters name.
    files: tuple[DataFile, ...] = Field((), repr=False)

    @model_validator(mode="after")
    def _names_one_function(self) -> Self:
        paths = [getattr(self, kind) for kind in KINDS if getattr(self, kind) is not None]
        if len(paths) != 1:
            raise ValueError(
                f"plug-in {self.name!r} needs exactly one of {', '.join(KINDS)}{'' if paths else _NOT_HERE}"
            )
        module, _, function = paths[0].partition(":")
        if module.endswith(".py") or not all(part.isidentifier() for part in [*module.split("."), function]):
            raise ValueError(f"the {self.kind} of plug-in {self.name!r} should be module:function, without `.py`")
        if not self.name.isidentifier():
            raise ValueError("a plug-in's name should be letters, digits and underscores")
        if "after" in self.model_fields_set and self.kind != "stage":
            raise ValueError(f"`after` places a stage, and plug-in {self.name!r} is a {self.kind}")
        return self

    @field_serializer("code")
    def _hash(self, code: tuple[Source, ...]) -> str:
        return fingerprint([(source.module, source.text) for source in code])[:16]

    @field_serializer("files")
    def _digests(self, files: tuple[DataFile, ...]) -> str | None:
        return " ".join(file.digest for file in files) or None

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def path(self) -> str:
        return getattr(self, self.kind)

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model_extra or {}

    def identity(self) -> dict[str, Any]:
        unused = {"name", *KINDS} - {self.kind} | (set() if self.kind == "stage" else {"after"})
        return self.model_dump(mode="json", exclude=unused)


def _named(plugins: Any) -> Any:
    plugins = plugins or {}
    if not isinstance(plugins, dict) or not all(isinstance(entry, dict) for entry in plugins.values()):
        raise ValueError("should map names to plug-ins, as in `short: {stage: my_methods:drop_long}`")
    if taken := [key for entry in plugins.values() for key in ("name", "code", "files") if key in entry]:
        raise ValueError(f"a plug-in cannot have a parameter called `{taken[0]}`")
    return [entry | {"name": name} for name, entry in plugins.items()]


# A tuple, since settings are keys.
Plugins = Annotated[tuple[Plugin, ...], BeforeValidator(_named)]
