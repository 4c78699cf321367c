"""An index that a job names with `index.path`: which vectors it holds, and whether the job may use them.

It holds one set of vectors for each encoder. Any precision of that encoder may search them, and nothing else may.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sigmavortex.datasets.loading import Dataset
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import Part
from sigmavortex.jobs.plan import Plan
from sigmavortex.settings.models import EncoderSpec
from sigmavortex.storage import Location

IMPORTED = "imported"


class Vectors(NamedTuple):
    # The key of the encoder that made them, or a hash of the file that they came from.
    key: str
    # Their precision, or IMPORTED.
    made: str
    encoder: dict[str, Any]

    @classmethod
    def of(cls, encoder: EncoderSpec) -> "Vectors":
        return cls(encoder.key, encoder.precision, encoder.model_dump(include=_DECISIVE))

    @classmethod
    def stored(cls, location: Location, encoder: EncoderSpec) -> "Vectors | None":
        file = _record(location, encoder)
        return cls(**file.read_json()) if file.exists() else None

    def record(self, location: Location, encoder: EncoderSpec) -> None:
        _record(location, encoder).write_json(self._asdict())

    def part(self, encoder: EncoderSpec) -> Part:
        return Part("vectors", encoder, vectors_key=self.key)


# What a passage's vector depends on, rounding aside.
_DECISIVE = {"name", "revision", "passage_prefix", "max_tokens", "base_url"}


def _record(location: Location, encoder: EncoderSpec) -> Location:
    return location / "encoders" / f"{fingerprint(Vectors.of(encoder).encoder)[:16]}.json"


def corpus_location(path: str, dataset: Dataset) -> Location:
    return Location.of(path) / dataset.corpus_fingerprint[:16]


def encoders_of(plan: Plan) -> list[EncoderSpec]:
    return [model for model in plan.models if isinstance(model, EncoderSpec)]


def bound(plan: Plan) -> Plan:
    """The placed plan, knowing which vectors it will search. Another corpus's or encoder's are refused."""
    if not (path := plan.job.index.path):
        return plan
    if "://" not in path and (beside_job := plan.job.folder / Path(path).expanduser()).exists():
        path = str(beside_job)
    stand_ins: dict[str, dict[str, str]] = {}
    notes = list(plan.notes)
    for dataset in plan.datasets:
        folder = IndexFolder.open(corpus_location(path, dataset))
        if folder is None or folder.corpus != dataset.corpus_fingerprint:
            raise InputError(
                f"{Location.of(path)} holds no index of the corpus of data set {dataset.name!r}. An index is bound to "
                "its corpus: build one with `sigmavortex index`."
            )
        for encoder in encoders_of(plan):
            if (vectors := _usable(folder, encoder)).key != encoder.key:
                stand_ins.setdefault(dataset.name, {})[encoder.key] = vectors.key
                notes.append(
                    f"{dataset.name}: the index's vectors are {vectors.made}, and questions are encoded in "
                    f"{encoder.precision}."
                )
    return replace(plan.with_index(path), notes=notes, stand_ins=stand_ins)


def _usable(folder: IndexFolder, encoder: EncoderSpec) -> Vectors:
    vectors = Vectors.stored(folder.location, encoder)
    if vectors is None:
        held = [_described(file.read_json()["encoder"]) for file in (folder.location / "encoders").children()]
        raise InputError(
            f"The index in {folder.location} holds no vectors of {_described(Vectors.of(encoder).encoder)}. "
            f"It holds: {'; '.join(held) or 'none'}. Use that encoder, or add this one with `sigmavortex index`."
        )
    if vectors.key != encoder.key and (lacking := folder.lacks(vectors.part(encoder))):
        fix = "--embeddings" if vectors.made == IMPORTED else f"encoder.precision={vectors.made}"
        raise InputError(
            f"{len(lacking):,} of the {len(folder.shards):,} shards in {folder.location} lack their {vectors.made} "
            f"vectors. Finish the index with `sigmavortex index` and {fix}."
        )
    return vectors


def _described(encoder: dict[str, Any]) -> str:
    details = ", ".join(f"{name} {value!r}" for name, value in encoder.items() if value and name != "name")
    return f"{encoder['name']} ({details})"
