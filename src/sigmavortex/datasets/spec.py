"""An entry of a job's `datasets` list, and the card that gives its defaults."""

import os
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from sigmavortex.datasets.cards import built_in_cards
from sigmavortex.datasets.companions import companions_of
from sigmavortex.datasets.fields import MAPPABLE
from sigmavortex.datasets.scorers import SCORERS
from sigmavortex.errors import InputError, unknown
from sigmavortex.yaml_files import read_mapping, validated

DATA_VARIABLE = "SIGMAVORTEX_DATA"
CARD_SUFFIXES = ".yaml", ".yml"
# The keys that say where the questions are.
_SOURCE_KEYS = ("path", "hub", "config", "split", "revision", "sheet")


class DatasetSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(pattern=r"^[^./\\\x00-\x1f][^/\\\x00-\x1f]*$")
    # A YAML file with defaults for the other keys. None: the built-in card of that name, if there is one.
    card: Path | None = None
    # What reports call the data set. The next three are only recorded.
    title: str | None = None
    source: str | None = None
    licence: str | None = None
    credit: str | None = None
    path: Path | None = None
    hub: str | None = Field(None, pattern=r"^[\w.-]+/[\w.-]+$")
    config: str | None = None
    split: str | None = None
    # A commit, tag or branch of the hub's repository.
    revision: str | None = None
    # The sheet of an Excel workbook that holds the questions.
    sheet: str | None = None
    # None: the pool of the file's paragraphs.
    corpus: Literal["per_question"] | Path | None = None
    distractors: tuple[Path, ...] = ()
    titles: bool = True
    # Whether the documents of a folder get their dates in their titles.
    dates: bool = False
    # Passages of more words than this are cut into chunks. None: only a folder's documents are cut, at 120 words.
    chunk_words: PositiveInt | None = None
    limit: PositiveInt | None = None
    sample: PositiveInt | None = None
    seed: int = 0
    # Field to the name of the column that holds it.
    columns: dict[str, str] = {}
    # One of `SCORERS`, or a user's own as `module:function` or `FILE.py:function`.
    scorer: str | None = None
    qrels: Path | None = None
    # The least grade that makes a passage gold, as trec_eval's -l. None: any grade over 0.
    relevance_level: PositiveFloat | None = None
    aliases: Path | None = None
    # None: decided from how the corpus is cut.
    gold_match: Literal["passage", "document"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthands(cls, entry: Any) -> Any:
        entry = {"name": entry} if isinstance(entry, str) else entry
        if not isinstance(entry, dict):
            return entry
        if entry.get("corpus") == "pooled":
            entry = entry | {"corpus": None}
        if str(entry.get("name")).endswith(CARD_SUFFIXES):
            return entry | {"card": entry["name"], "name": Path(entry["name"]).stem}
        if "name" not in entry and (file := entry.get("card") or entry.get("path")):
            return entry | {"name": Path(str(file)).name.lstrip(".").partition(".")[0] or "data"}
        return entry

    def resolved(self, base: Path) -> "DatasetSpec":
        """The same entry with absolute paths that exist, and the defaults of its card."""
        spec, card = self.located(base), None
        if file := spec.card or built_in_cards().get(self.name):
            card, copy = _read_card(file)
            spec = spec._over(card)
            if copy and not self.hub and all(getattr(spec, key) == getattr(card, key) for key in _SOURCE_KEYS):
                spec = spec._from_copy(copy)
        spec._check()
        if not spec.path and not spec.hub:
            if self.card:
                raise InputError(f"{file} does not say where the questions are. Give it a `path` or a `hub`.")
            raise InputError(f"{unknown('data set', self.name, built_in_cards())} Other names need a `path`.")
        return spec.model_copy(update=spec._companions(spec.path, card)) if spec.path else spec

    def located(self, base: Path) -> "DatasetSpec":
        paths: dict[str, Any] = {key: locate(path, base) for key, path in self if isinstance(path, Path)}
        if self.distractors:
            paths["distractors"] = tuple(locate(path, base) for path in self.distractors)
        module, _, function = (self.scorer or "").rpartition(":")
        if module.endswith(".py"):
            paths["scorer"] = f"{locate(Path(module), base)}:{function}"
        elif (
            module and (file := base / f"{module}.py").is_file()
        ):  # a card's own may lie in another folder than the job
            paths["scorer"] = f"{file.absolute()}:{function}"
        return self.model_copy(update=paths)

    def _over(self, card: "DatasetSpec") -> "DatasetSpec":
        """The card, with all that this entry says."""
        given = {key: value for key, value in self if key in self.model_fields_set and value is not None}
        if self.card and self.name == self.card.stem:
            given["name"] = card.name
        replaced = [*(_SOURCE_KEYS if self.path or self.hub else ())]
        replaced += ["limit", "sample"] if self.limit or self.sample else []
        return card.model_copy(update=dict.fromkeys(replaced) | given | {"card": None})

    def _check(self) -> None:
        if self.path and self.hub:
            raise InputError(f"Data set {self.name!r} has both `path` and `hub`. Keep one.")
        if self.path and self.revision:
            raise InputError(f"Data set {self.name!r} is not on the hub, so it has no `revision`.")
        if self.limit and self.sample:
            raise InputError(f"Data set {self.name!r} has both `limit` and `sample`. Keep one.")
        if self.distractors and self.corpus == "per_question":
            raise InputError(f"Data set {self.name!r}: no question would see `distractors` in a per_question corpus.")
        if self.scorer and self.scorer not in SCORERS and not re.fullmatch(r".+:\w+", self.scorer):
            raise unknown("scorer", self.scorer, SCORERS)
        for field in self.columns:
            if field not in MAPPABLE:
                raise unknown("field in `columns`", field, MAPPABLE)

    def _from_copy(self, name: str) -> "DatasetSpec":
        if not (folder := os.environ.get(DATA_VARIABLE)):
            return self
        path = Path(folder, "dev", name).expanduser().absolute()
        if not path.is_file():
            raise InputError(f"{DATA_VARIABLE} is set, but {path} does not exist. Unset it to read from the hub.")
        return self.model_copy(update=dict.fromkeys(_SOURCE_KEYS) | {"path": path})

    def _companions(self, path: Path, card: "DatasetSpec | None") -> dict[str, Any]:
        """The files that are published beside the questions, where the entry names no others."""
        if beside := companions_of(path, self.split, needs_qrels=not self.qrels):
            return {"path": beside.queries, "qrels": self.qrels or beside.qrels, "corpus": self.corpus or beside.corpus}
        if path.is_dir():
            return {"config": self.config or (card and card.config), "split": self.split or (card and card.split)}
        if (self.split and not self.qrels) or self.config:
            raise InputError(f"{path} is one file, so `split` and `config` cannot choose from it. Remove them.")
        aliases = path.with_name("id_aliases.json")
        return {"aliases": self.aliases or (aliases if aliases.is_file() else None)}


def _read_card(file: Path) -> tuple[DatasetSpec, str | None]:
    """The card and, if it is on the hub, the name of its copy under $SIGMAVORTEX_DATA/dev.

    A card gives that name as `file`. Without a `hub`, `file` is its `path`.
    """
    content = read_mapping(file)
    if "file" in content and not content.get("hub"):
        content["path"] = content.pop("file")
    copy = content.pop("file", None)
    return validated(DatasetSpec, {"name": file.stem} | content, str(file)).located(file.parent), copy and str(copy)


def locate(path: Path, base: Path) -> Path:
    """A relative path is looked for in `base`, then the working directory, then $SIGMAVORTEX_DATA."""
    folders = [base, Path.cwd(), Path(os.environ.get(DATA_VARIABLE, ""))]
    places = list(dict.fromkeys(Path(folder, path.expanduser()).expanduser().absolute() for folder in folders))
    for place in places:
        if place.exists():
            return place
    raise InputError(f"No such file: {' or '.join(map(str, places))}.")
