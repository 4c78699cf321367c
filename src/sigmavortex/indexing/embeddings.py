"""Taking a corpus's vectors from a file in place of encoding it: a .npy matrix, a flat FAISS index, or a raw memmap."""

import struct
from array import array
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sigmavortex.datasets.corpora.corpus import Corpus
from sigmavortex.errors import InputError
from sigmavortex.hashing import content_hash
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.part_tables import vectors_table
from sigmavortex.index.parts import Part, write_part
from sigmavortex.model_io import unit_length
from sigmavortex.models.encoder import is_usable

# A flat FAISS index opens with its kind, dimensions and rows. Its float32 vectors end the file.
_FAISS_HEADER = struct.Struct("<4siq")
_FAISS_FLAT = (b"IxFI", b"IxF2")
_FAISS_OTHERS = (b"Ix", b"Iw", b"IH", b"IN", b"IB")


class Embeddings:
    """Row i of the file belongs to row i of the corpus file, blank and repeated rows included."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                self._opening = file.read(_FAISS_HEADER.size).ljust(_FAISS_HEADER.size)
            self._bytes = path.stat().st_size
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        # The dtype, the offset and the shape. A raw file does not say them, so they follow from the corpus.
        self._layout: tuple[np.dtype, int, tuple[int, int]] | None = None
        if self._opening.startswith(b"\x93NUMPY") or path.suffix == ".npy":
            self._mapped()
        elif self._opening.startswith(_FAISS_FLAT):
            _, dimensions, rows = _FAISS_HEADER.unpack(self._opening)
            if (offset := self._bytes - 4 * rows * dimensions) < _FAISS_HEADER.size:
                raise InputError(f"{path} is cut short: it should hold {rows:,} vectors of {dimensions} dimensions.")
            self._layout = np.dtype("<f4"), offset, (rows, dimensions)
        elif self._opening.startswith(_FAISS_OTHERS) and self._opening[:4].isalnum():
            raise InputError(
                f"{path} is a FAISS index that is not flat. Only a flat one holds its vectors as they are."
            )
        else:
            self._layout = np.dtype("<f4"), 0, (0, 0)

    def _mapped(self) -> np.ndarray:
        """Mapped anew for each use, so that the pages read so far do not stay in this process."""
        if self._layout:
            dtype, offset, shape = self._layout
            return np.memmap(self.path, dtype, "r", offset, shape)
        try:
            matrix = np.lib.format.open_memmap(self.path, "r")
        except (OSError, ValueError) as error:
            raise InputError(f"{self.path} cannot be read as a .npy file: {error}") from error
        if matrix.ndim != 2 or matrix.dtype.kind != "f":
            raise InputError(f"{self.path} holds {matrix.dtype} in the shape {matrix.shape}, not a matrix of floats.")
        return matrix

    def key(self) -> str:
        return content_hash(self.path)

    def rows_for(self, corpus: Corpus, folder: IndexFolder, dimensions: int) -> np.ndarray:
        """The file's row for each passage of the index. `dimensions` are the encoder's."""
        left_out = sum(count for _, count in folder.notes)
        expected = folder.size + left_out
        if self._layout and not self._layout[1]:
            width, rest = divmod(self._bytes, expected * dimensions)
            if rest or width not in (2, 4):
                raise InputError(
                    f"{self.path} is neither a .npy file nor a flat FAISS index, and its {self._bytes:,} bytes are not "
                    f"{expected:,} rows of {dimensions} float32 or float16 values."
                )
            self._layout = np.dtype(f"<f{width}"), 0, (expected, dimensions)
        if (rows := len(self._mapped())) != expected:
            raise InputError(f"{self.path} has {rows:,} rows, and {corpus.file} {expected:,}.")
        if not left_out:
            return np.arange(folder.size)
        return np.asarray(array("q", (number for number, _ in corpus.numbered(Counter()))))

    def vectors(self, rows: np.ndarray, to_unit_length: bool) -> np.ndarray:
        vectors = np.asarray(self._mapped()[rows], np.float32)
        if not (usable := is_usable(vectors)).all():
            raise InputError(f"Row {rows[~usable][0]:,} of {self.path}, counted from 0, is zero or not finite.")
        return unit_length(vectors) if to_unit_length else vectors

    def write(self, folder: IndexFolder, part: Part, rows: np.ndarray, advance: Callable[[int], None]) -> None:
        assert part.encoder
        for shard in folder.lacks(part):
            vectors = self.vectors(
                rows[folder.starts[shard] : folder.starts[shard + 1]], part.encoder.gives_unit_vectors
            )
            write_part(folder.file(part.name, shard), vectors_table(vectors))
            advance(len(vectors))
