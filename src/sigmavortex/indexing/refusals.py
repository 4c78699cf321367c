"""Passages that a served encoder refuses. They get a zero vector, so that the rest can be searched, and are named."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sigmavortex.executors.services import Services
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.part_tables import Piece
from sigmavortex.index.parts import Part
from sigmavortex.model_io import Failure
from sigmavortex.records import Passage
from sigmavortex.storage import Location

_SUFFIX = ".refused"
# More than this in one piece means that the server is at fault, and not the passages.
_MOST, _LARGEST_SHARE = 3, 0.01


class Refused(NamedTuple):
    passage: Passage
    reason: str


def are_few(refused: int, passages: int) -> bool:
    return refused < passages and refused <= max(_MOST, _LARGEST_SHARE * passages)


def name_of(passage: Passage) -> str:
    return f"{passage.id} ({passage.content[:40]!r})"


def record(piece: Piece, failed: Sequence[tuple[Passage, Failure]]) -> None:
    file = piece.target.parent / (piece.target.name.removesuffix(".arrow") + _SUFFIX)
    file.write_json([[passage, failure.reason] for passage, failure in failed])


def stored(folder: IndexFolder, part: Part) -> Iterator[tuple[Location, list[Refused]]]:
    for file in folder.file(part.name, 0).parent.children():
        if file.name.endswith(_SUFFIX):
            yield file, [Refused(Passage(*passage), reason) for passage, reason in file.read_json()]


def try_again(services: Services, folder: IndexFolder, part: Part) -> None:
    """Where the server now takes one, the shard's vectors and all that was made of them go, to be made anew."""
    assert part.encoder
    for file, refused in list(stored(folder, part)):
        served = services.ask(part.encoder, "encode_passages", [passage.content for passage, _ in refused])
        if not all(isinstance(output.output, Failure) for output in served):
            shard_file = f"{file.name[:5]}.arrow"
            derived = [child for child in folder.location.children() if child.name.startswith(("arms", "approximate"))]
            for part_folder in (*derived, file.parent):
                (part_folder / shard_file).remove()
            (file.parent / (file.name.removesuffix(_SUFFIX) + ".arrow")).remove()
            file.remove()
