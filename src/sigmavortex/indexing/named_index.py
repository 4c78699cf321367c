"""An index that a job names with `index.path`: which vectors and parses it holds, and whether the job may use them.

What another precision or release made, or what was imported, is used if the job's model agrees with it on a sample.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sigmavortex.datasets.loading import Dataset
from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Executor
from sigmavortex.hashing import fingerprint
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import Part, parse_part, vectors_part
from sigmavortex.indexing import agreement
from sigmavortex.indexing.passages import corpus_location, migrated
from sigmavortex.jobs.plan import Plan
from sigmavortex.settings.models import EncoderSpec, ModelSpec, ParserSpec
from sigmavortex.storage import Location

IMPORTED = "imported"
# What a passage's vector or parse is meant to depend on, rounding aside.
_DECISIVE = {"name", "revision", "passage_prefix", "max_tokens", "pooling", "similarity"}


class StoredModel(NamedTuple):
    """The record of one set of vectors or parses."""

    # The key of the model that made them, or a hash of the file that they came from.
    key: str
    # Their precision, or IMPORTED.
    made: str
    model: dict[str, Any]

    @classmethod
    def of(cls, model: ModelSpec) -> "StoredModel":
        return cls(model.corpus_key, model.precision, model.model_dump(include=_DECISIVE))

    def is_meant_for(self, model: ModelSpec) -> bool:
        """A record may lack settings that a later release added, and a server's model may have no revision."""
        wanted = StoredModel.of(model).model
        compared = wanted.keys() & self.model.keys() - (set() if model.revision else {"revision"})
        return all(self.model[name] == wanted[name] for name in compared)

    def record(self, location: Location, model: ModelSpec) -> None:
        file = location / f"{model.kind}s" / f"{self.key[:16]}.json"
        if not file.exists():
            file.write_json({"key": self.key, "made": self.made, model.kind: self.model})

    def part(self, model: ModelSpec) -> Part:
        assert isinstance(model, EncoderSpec | ParserSpec)
        own_part = vectors_part(model) if isinstance(model, EncoderSpec) else parse_part(model)
        return own_part.made_from({model.corpus_key: self.key})


def records(location: Location, model: ModelSpec) -> Iterator[StoredModel]:
    """All of the model's kind that the folder holds."""
    for file in (location / f"{model.kind}s").children():
        content = file.read_json()
        yield StoredModel(content["key"], content["made"], content[model.kind])
    if isinstance(model, ParserSpec):  # format 1 kept no record of its parses, and gave them this key
        key = fingerprint("parser", 1, model.model_dump(include={"name", "revision", "precision"}))
        if (location / (stored := StoredModel.of(model)._replace(key=key)).part(model).name).exists():
            yield stored


def encoders_of(plan: Plan) -> list[EncoderSpec]:
    return [part.encoder for part in plan.parts if part.kind == "vectors" and part.encoder]


def index_path(plan: Plan) -> str | None:
    """A relative path is looked for beside the job first."""
    if (path := plan.job.index.path) and "://" not in path:
        beside_job = plan.job.folder / Path(path).expanduser()
        return str(beside_job) if beside_job.exists() else path
    return path


def open_named(path: str, dataset: Dataset) -> IndexFolder:
    folder = IndexFolder.open(corpus_location(path, dataset))
    if folder and folder.corpus == dataset.corpus_fingerprint:
        return folder
    if Location.of(path).fs.isfile(Location.of(path).url):
        raise InputError(
            f"index.path names the file {path}, and takes a folder that `sigmavortex index` wrote. To use existing "
            "vectors, such as a flat FAISS index, give the file to `sigmavortex index` as --embeddings."
        )
    raise InputError(
        f"{Location.of(path)} holds no index of the corpus of data set {dataset.name!r}. An index is bound to "
        "its corpus: build one with `sigmavortex index`."
    )


def vectors_meant_for(location: Location, encoder: EncoderSpec) -> list[StoredModel]:
    """Raises if there are none."""
    held = list(records(location, encoder))
    if meant := [stored for stored in held if stored.is_meant_for(encoder)]:
        return meant
    raise InputError(
        f"The index in {location} holds no vectors of {_described(StoredModel.of(encoder).model)}. It holds: "
        f"{'; '.join(_described(stored.model) for stored in held) or 'none'}. "
        "Use that encoder, or add this one with `sigmavortex index`."
    )


def bind_named_index(plan: Plan, executor: Executor, may_add: bool = False) -> Plan:
    """The plan, knowing which vectors and parses it will use. With `may_add`, missing vectors are to be made."""
    if not (path := index_path(plan)):
        return plan
    stand_ins: dict[str, dict[str, str]] = {}
    notes = list(plan.notes)
    models = [model for part in plan.parts if not part.sources and (model := part.encoder or part.parser)]
    for dataset in plan.datasets:
        location = corpus_location(path, dataset)
        folder = IndexFolder.open(location) if may_add else open_named(path, dataset)
        folder = folder and migrated(folder, dataset)
        for model in models:
            # Parses are added by any run that needs them. Vectors are too dear to be made unasked.
            is_required = isinstance(model, EncoderSpec) and not may_add
            if not (folder and (stored := _usable(folder, model, executor, is_required))):
                StoredModel.of(model).record(location, model)
            elif stored.key != model.corpus_key:
                stand_ins.setdefault(dataset.name, {})[model.corpus_key] = stored.key
                if stored.made != model.precision:
                    precision = "by the server" if model.served else f"in {model.precision}"
                    made = "the server's" if stored.made == "auto" else stored.made
                    notes.append(
                        f"{dataset.name}: the index's vectors are {made}, and questions are encoded {precision}."
                    )
    return replace(plan.with_index_path(path), notes=notes, stand_ins=stand_ins)


def _usable(folder: IndexFolder, model: ModelSpec, executor: Executor, is_required: bool) -> StoredModel | None:
    if is_required and isinstance(model, EncoderSpec):
        candidates = vectors_meant_for(folder.location, model)
    else:
        candidates = [stored for stored in records(folder.location, model) if stored.is_meant_for(model)]
    if exact := next((stored for stored in candidates if stored.key == model.corpus_key), None):
        return exact
    difference = None
    for stored in candidates:
        lacking = folder.lacks(stored.part(model))
        if lacking and stored.made != model.precision:
            fix = "--embeddings" if stored.made == IMPORTED else f"encoder.precision={stored.made}"
            raise InputError(
                f"{len(lacking):,} of the {len(folder.shards):,} shards in {folder.location} lack their {stored.made} "
                f"vectors. Finish the index with `sigmavortex index` and {fix}."
            )
        present = [shard for shard in folder.shards if shard not in lacking]
        least = agreement.LEAST_COSINE_OF_IMPORTED if stored.made == IMPORTED else agreement.LEAST_COSINE
        compared = (folder, stored.part(model), present, least)
        difference = executor.submit(agreement.stored_difference, *compared).result() if present else "there are none"
        if not difference:
            return stored
    if is_required:
        raise InputError(
            f"The vectors in {folder.location} are not those that the {model.label} gives now: {difference}. "
            "Add today's with `sigmavortex index`."
        )
    return None


def _described(model: dict[str, Any]) -> str:
    details = ", ".join(f"{name} {value!r}" for name, value in model.items() if value and name != "name")
    return f"{model['name']} ({details})"
