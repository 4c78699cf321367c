"""The workers' tasks that make the parts of an index."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from sigmavortex.errors import InputError
from sigmavortex.executors.replicas import WRITE_PIECE
from sigmavortex.executors.services import Services
from sigmavortex.executors.tally import Tally
from sigmavortex.index import part_tables as building
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.lexical.fields import field_table
from sigmavortex.index.part_tables import Piece
from sigmavortex.index.parts import Part, write_part
from sigmavortex.indexing import refusals
from sigmavortex.model_io import Failure, Parse, unpack_vectors
from sigmavortex.storage import Location


def make_piece(services: Services, piece: Piece, part: Part, cached: bool) -> Tally:
    """With `cached`, each text's vector or parse goes through the cache of calls."""
    if not (model := part.encoder or part.parser):
        write_part(piece.target, field_table(str(part.field), piece.passages()))
        return Tally()
    asked = Counter({model.key: piece.length})
    if not cached:
        services.ask(model, WRITE_PIECE, [piece], cached=False)
        return Tally(asked, asked.copy())
    passages = piece.passages()
    served = services.ask(
        model, "encode_passages" if part.encoder else "parse", [passage.content for passage in passages]
    )
    outputs = [output.output for output in served]
    if failed := [
        (passage, output) for passage, output in zip(passages, outputs, strict=True) if isinstance(output, Failure)
    ]:
        if not (part.encoder and part.encoder.dimension and refusals.are_few(len(failed), len(passages))):
            passage, failure = failed[0]
            raise InputError(
                f"The {model.label} failed on the passage {refusals.name_of(passage)}: {failure.reason}. "
                "Run again to resume."
            )
        refusals.record(piece, failed)
        nowhere = np.zeros(part.encoder.dimension, np.float32).tobytes()
        outputs = [nowhere if isinstance(output, Failure) else output for output in outputs]
    if part.encoder:
        write_part(piece.target, building.vectors_table(unpack_vectors(outputs)))
    else:
        write_part(piece.target, building.parse_table([Parse(*output) for output in outputs]))
    return Tally(asked, Counter({model.key: sum(output.is_new for output in served)}))


def join_pieces(services: Services, pieces: Sequence[Piece], whole: Location) -> None:
    building.join_pieces(pieces, whole)


def derive_part(services: Services, folder: IndexFolder, shard: int, part: Part) -> None:
    building.derive_part(folder, shard, part)
