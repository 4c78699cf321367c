"""A copy of a model as its queue sees it, and how much it is given at once."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from sigmavortex.errors import InputError
from sigmavortex.index.part_tables import Piece, parse_table, vectors_table
from sigmavortex.index.parts import write_part
from sigmavortex.model_io import Served
from sigmavortex.models import encoder
from sigmavortex.models.host import ModelHost
from sigmavortex.settings.models import EncoderSpec, ModelSpec, ServableSpec

FIT, WRITE_PIECE = "fit", "write_piece"
# Inputs in one call. Each takes under a second, which is what a crash can lose.
_ON_A_CPU = {"read": 1, "entail": 4, "parse": 64}
_ON_A_GPU = {"read": 512, "entail": 1024, "rerank": 2048}
_OTHERS_ON_A_CPU, _OTHERS_ON_A_GPU = 32, 4096


async def _nothing_to_close() -> None:
    pass


class Replica(NamedTuple):
    # How many calls it takes at once.
    lanes: int
    run: Callable[[str, Sequence[Any]], Awaitable[list[Served]]]
    trouble: Callable[[], str | None] = lambda: None
    close: Callable[[], Awaitable[None]] = _nothing_to_close
    # What the run's notes should say of its work.
    notes: Callable[[], list[str]] = list


def batch_limit(model: ModelSpec, method: str) -> int:
    if method == WRITE_PIECE:
        return 1
    if model.gpus and not model.served:
        return _ON_A_GPU.get(method, _OTHERS_ON_A_GPU)
    return _ON_A_CPU.get(method, _OTHERS_ON_A_CPU)


async def served_replica(model: ModelSpec) -> Replica:
    # The client is slow to import.
    from sigmavortex.models.served.encoder import ServedEncoder
    from sigmavortex.models.served.reader import ServedReader
    from sigmavortex.models.served.retriever import ServedRetriever
    from sigmavortex.models.served.settling import check_reached

    assert isinstance(model, ServableSpec)
    check_reached(model)
    model = model.model_copy(update={"concurrency": requests_at_once(model)})
    clients: dict[str, Any] = {"encoder": ServedEncoder, "reader": ServedReader, "search_server": ServedRetriever}
    client = clients[model.kind](model)
    return Replica(
        model.concurrency,
        lambda method, inputs: getattr(client, method)(inputs),
        lambda: client.server.trouble,
        client.server.connection.close,
        lambda: getattr(client, "notes", []),
    )


def requests_at_once(model: ServableSpec) -> int:
    return model.concurrency * (model.replicas or 1)


class LocalModel(ModelHost):
    """A large corpus goes around the queue: the model's own process reads a piece's texts and writes its arrays."""

    def start(self) -> int:
        """Loads the model, and gives its lanes."""
        self.load()
        return self.lanes()

    def run(self, method: str, inputs: Sequence[Any]) -> list[Served]:
        if method != WRITE_PIECE:
            return super().run(method, inputs)
        for piece in inputs:
            self._write(piece)
        return [Served(None, 0.0)] * len(inputs)

    def _write(self, piece: Piece) -> None:
        texts = piece.contents()
        if not isinstance(self._spec, EncoderSpec):
            write_part(piece.target, parse_table(self.load().parse(texts)))
            return
        vectors = self.load().passage_vectors(texts)
        if not (usable := encoder.is_usable(vectors)).all():
            raise InputError(f"The {self._spec.label} failed on {texts[usable.argmin()][:60]!r}: {encoder.UNUSABLE}.")
        write_part(piece.target, vectors_table(vectors))
