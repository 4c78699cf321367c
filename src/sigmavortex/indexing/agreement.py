"""Whether stored vectors or parses are those that a model gives today, judged on a sample of the passages."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sigmavortex.errors import InputError
from sigmavortex.executors.services import Services
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import Part, as_matrix
from sigmavortex.model_io import Failure, Parse, unit_length, unpack_vectors
from sigmavortex.settings.models import EncoderSpec, ModelSpec

_PASSAGES_COMPARED = 32
# Another precision stays well over the first. Another way of joining title and text stays well over the second.
LEAST_COSINE, LEAST_COSINE_OF_IMPORTED = 0.97, 0.8
_LENGTH_TOLERANCE = 0.1


def sample_rows(folder: IndexFolder, shards: Sequence[int]) -> np.ndarray:
    """Rows from all over these shards."""
    sizes = np.array([folder.count([shard]) for shard in shards])
    places = np.unique(np.linspace(0, sizes.sum() - 1, _PASSAGES_COMPARED).astype(int))
    numbers = np.searchsorted(sizes.cumsum(), places, side="right")
    return np.array(folder.starts)[np.array(shards)[numbers]] + places - (sizes.cumsum() - sizes)[numbers]


def encode_rows(services: Services, folder: IndexFolder, encoder: EncoderSpec, rows: np.ndarray) -> np.ndarray:
    return unpack_vectors(_outputs(services, folder, encoder, "encode_passages", rows))


def _outputs(services: Services, folder: IndexFolder, model: ModelSpec, method: str, rows: np.ndarray) -> list[Any]:
    texts = [passage.content for passage in services.index(folder).passages(rows)]
    outputs = [served.output for served in services.ask(model, method, texts)]
    if failure := next((output for output in outputs if isinstance(output, Failure)), None):
        raise InputError(f"The {model.label} failed on a passage: {failure.reason}.")
    return outputs


def difference(stored: np.ndarray, encoded: np.ndarray, least_cosine: float) -> str | None:
    """How two [passages, dimensions] sets of vectors disagree, if they do."""
    if stored.shape[1] != encoded.shape[1]:
        return f"they have {stored.shape[1]} dimensions, and it gives {encoded.shape[1]}"
    cosines = unit_length(encoded) @ unit_length(stored).T
    paired = cosines.diagonal()
    if np.quantile(paired, 0.25) < least_cosine or (paired >= cosines.max(axis=1)).mean() < 0.5:
        return f"their median cosine to its vectors is {np.median(paired):.2f}, on {len(paired)} sampled passages"
    ratio = np.median(np.linalg.norm(stored, axis=1) / np.linalg.norm(encoded, axis=1))
    return f"they are {ratio:.2f} times as long as its vectors" if abs(ratio - 1) > _LENGTH_TOLERANCE else None


def stored_difference(
    services: Services, folder: IndexFolder, part: Part, shards: Sequence[int], least_cosine: float
) -> str | None:
    """The same for a stored part of vectors or parses, and the model that the part names."""
    rows, index = sample_rows(folder, shards), services.index(folder)
    if part.encoder:
        return difference(
            index.values(part, "vector", rows), encode_rows(services, folder, part.encoder, rows), least_cosine
        )
    assert part.parser
    parses = [Parse(*output) for output in _outputs(services, folder, part.parser, "parse", rows)]
    batch, _ = index.take(part, ["arms", "entities"], rows)
    arms = np.isclose(as_matrix(batch["arms"]), unpack_vectors([parse.arms for parse in parses]), atol=1e-5).all(axis=1)
    entities = [
        stored == parse.entity_keys for stored, parse in zip(batch["entities"].to_pylist(), parses, strict=True)
    ]
    return None if np.mean(arms & entities) >= 0.9 else "its parses differ"
