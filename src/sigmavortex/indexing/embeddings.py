"""Taking a corpus's vectors from a .npy file in place of encoding it."""

from array import array
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from sigmavortex.datasets.corpus import Corpus
from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Services
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import PASSAGES, Part, as_column, write_part
from sigmavortex.records import Failure, Passage, unpack_vectors
from sigmavortex.settings.models import EncoderSpec

_PASSAGES_COMPARED = 32
# Another way of joining title and text, or another precision, stays well over this.
_LEAST_COSINE = 0.8


class Embeddings:
    """Row i of the file belongs to row i of the corpus file, blank and repeated rows included."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.shape = self._mapped().shape

    def _mapped(self) -> np.ndarray:
        """Mapped anew for each use, so that the pages read so far do not stay in this process."""
        try:
            matrix = np.lib.format.open_memmap(self._path, "r")
        except (OSError, ValueError) as error:
            raise InputError(f"{self._path} cannot be read as a .npy file: {error}") from error
        if matrix.ndim != 2 or matrix.dtype.kind != "f":
            raise InputError(f"{self._path} holds {matrix.dtype} in the shape {matrix.shape}, not a matrix of floats.")
        return matrix

    def key(self) -> str:
        digest = xxhash.xxh3_128()
        with self._path.open("rb") as file:
            while block := file.read(1 << 24):
                digest.update(block)
        return digest.hexdigest()

    def rows_for(self, corpus: Corpus, folder: IndexFolder) -> np.ndarray:
        """The file's row for each passage of the index."""
        left_out = sum(count for _, count in folder.notes)
        if self.shape[0] != folder.size + left_out:
            raise InputError(f"{self._path} has {self.shape[0]:,} rows, and {corpus.file} {folder.size + left_out:,}.")
        if not left_out:
            return np.arange(folder.size)
        return np.asarray(array("q", (number for number, _ in corpus.numbered(Counter()))))

    def unit_vectors(self, rows: np.ndarray) -> np.ndarray:
        vectors = np.asarray(self._mapped()[rows], np.float32)
        lengths = np.sqrt(np.einsum("pd,pd->p", vectors, vectors))
        if not (usable := np.isfinite(lengths) & (lengths > 0)).all():
            raise InputError(f"Row {rows[~usable][0]:,} of {self._path}, counted from 0, is zero or not finite.")
        vectors /= lengths[:, None]
        return vectors

    def check_against(self, rows: np.ndarray, encoded: np.ndarray, encoder: EncoderSpec) -> None:
        """Another encoder's vectors, or rows in another order, would give quietly meaningless results."""
        if self.shape[1] != encoded.shape[1]:
            raise InputError(
                f"{self._path} has {self.shape[1]} dimensions, and the {encoder.label} gives {encoded.shape[1]}."
            )
        cosines = encoded @ self.unit_vectors(rows).T
        own = cosines.diagonal()
        if np.quantile(own, 0.25) < _LEAST_COSINE or (own >= cosines.max(axis=1)).mean() < 0.5:
            raise InputError(
                f"{self._path} does not agree with the {encoder.label} on {len(rows)} sampled passages (median cosine "
                f"{np.median(own):.2f}). It must come from that encoder, in the corpus file's row order."
            )

    def write(self, folder: IndexFolder, part: Part, rows: np.ndarray, advance: Callable[[int], None]) -> None:
        for shard in folder.lacks(part):
            vectors = self.unit_vectors(rows[folder.starts[shard] : folder.starts[shard + 1]])
            write_part(folder.file(part.name, shard), pa.table({"vector": as_column(vectors)}))
            advance(len(vectors))


def encode_sample(services: Services, folder: IndexFolder, encoder: EncoderSpec) -> tuple[np.ndarray, np.ndarray]:
    """Rows from all over the index, and the encoder's own vectors for them."""
    rows = np.unique(np.linspace(0, folder.size - 1, _PASSAGES_COMPARED).astype(int))
    batch, _ = services.index(folder).take(PASSAGES, ["id", "title", "text"], rows)
    texts = [passage.content for passage in map(Passage, *batch.to_pydict().values())]
    outputs = services.calls.ask(encoder, "encode_passages", texts).outputs
    if failure := next((output for output in outputs if isinstance(output, Failure)), None):
        raise InputError(f"The {encoder.label} failed on a passage: {failure.reason}.")
    return rows, unpack_vectors(outputs)
