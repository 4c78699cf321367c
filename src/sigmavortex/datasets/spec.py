"""An entry of a job's `datasets` list."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from sigmavortex.datasets import cards
from sigmavortex.datasets.companions import companions_of
from sigmavortex.datasets.fields import MAPPABLE
from sigmavortex.datasets.scorers import SCORERS
from sigmavortex.errors import InputError, unknown

DATA_VARIABLE = "SIGMAVORTEX_DATA"


class DatasetSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(pattern=r"^[^./\\\x00-\x1f][^/\\\x00-\x1f]*$")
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
    scorer: str | None = None
    qrels: Path | None = None
    aliases: Path | None = None
    # None: decided from how the corpus is cut.
    gold_match: Literal["passage", "document"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthands(cls, entry: Any) -> Any:
        if isinstance(entry, str):
            return {"name": entry}
        if isinstance(entry, dict) and entry.get("corpus") == "pooled":
            entry = entry | {"corpus": None}
        if isinstance(entry, dict) and "name" not in entry and entry.get("path"):
            return entry | {"name": Path(str(entry["path"])).name.lstrip(".").partition(".")[0] or "data"}
        return entry

    def resolved(self, base: Path) -> "DatasetSpec":
        """The same entry with absolute paths that exist, and the defaults of its card."""
        self._check()
        card = cards.find_card(self.name)
        settled: dict[str, Any] = {
            key: locate(path, base)
            for key in ("path", "corpus", "qrels", "aliases")
            if isinstance(path := getattr(self, key), Path)
        }
        settled["distractors"] = tuple(locate(path, base) for path in self.distractors)
        if card:
            settled["scorer"] = self.scorer or card.scorer
        if not self.path and not self.hub:
            if not card:
                raise InputError(f"{unknown('data set', self.name, cards.card_names())} Other names need a `path`.")
            settled |= self._source_of(card)
        spec = self.model_copy(update=settled)
        return spec.model_copy(update=spec._companions(spec.path, card)) if spec.path else spec

    def _check(self) -> None:
        if self.path and self.hub:
            raise InputError(f"Data set {self.name!r} has both `path` and `hub`. Keep one.")
        if self.path and self.revision:
            raise InputError(f"Data set {self.name!r} has a `path`, and `revision` applies only to the hub. Keep one.")
        if self.limit and self.sample:
            raise InputError(f"Data set {self.name!r} has both `limit` and `sample`. Keep one.")
        if self.distractors and self.corpus == "per_question":
            raise InputError(f"Data set {self.name!r}: no question would see `distractors` in a per_question corpus.")
        if self.scorer and self.scorer not in SCORERS:
            raise unknown("scorer", self.scorer, SCORERS)
        for field in self.columns:
            if field not in MAPPABLE:
                raise unknown("field in `columns`", field, MAPPABLE)

    def _source_of(self, card: cards.Card) -> dict[str, Any]:
        if not card.hub:
            if self.revision:
                raise InputError(f"Data set {self.name!r} is not on the hub, so it has no `revision`.")
            return {"path": cards.FOLDER / card.file}
        source = {"hub": card.hub, "config": self.config or card.config, "split": self.split or card.split}
        folder = os.environ.get(DATA_VARIABLE)
        if not folder or self.revision or (source["config"], source["split"]) != (card.config, card.split):
            return source
        path = Path(folder, "dev", card.file).expanduser().absolute()
        if not path.is_file():
            raise InputError(f"{DATA_VARIABLE} is set, but {path} does not exist. Unset it to read from the hub.")
        return {"path": path, "config": None, "split": None}

    def _companions(self, path: Path, card: cards.Card | None) -> dict[str, Any]:
        """The files that are published beside the questions, where the entry names no others."""
        if beside := companions_of(path, self.split, needs_qrels=not self.qrels):
            return {"path": beside.queries, "qrels": self.qrels or beside.qrels, "corpus": self.corpus or beside.corpus}
        if path.is_dir():
            return {"config": self.config or (card and card.config), "split": self.split or (card and card.split)}
        if (self.split and not self.qrels) or self.config:
            raise InputError(f"{path} is one file, so `split` and `config` cannot choose from it. Remove them.")
        aliases = path.with_name("id_aliases.json")
        return {"aliases": self.aliases or (aliases if aliases.is_file() else None)}


def locate(path: Path, base: Path) -> Path:
    """A relative path is looked for in `base`, then the working directory, then $SIGMAVORTEX_DATA."""
    folders = [base, Path.cwd(), Path(os.environ.get(DATA_VARIABLE, ""))]
    places = list(dict.fromkeys(Path(folder, path.expanduser()).expanduser().absolute() for folder in folders))
    for place in places:
        if place.exists():
            return place
    raise InputError(f"No such file: {' or '.join(map(str, places))}.")
