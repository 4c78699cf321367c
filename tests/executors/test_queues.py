"""A model's queue, when some of its replicas do not start, and when it is closed."""

import asyncio
import weakref

import msgpack
import pytest

from sigmavortex.executors.queues import Queues
from sigmavortex.executors.replicas import Replica
from sigmavortex.model_io import Served
from sigmavortex.settings.models import NliSpec
from sigmavortex.storage import Location


def asked(folder, outcomes):
    """The replicas start, or fail to, in this order."""

    async def echo(method, inputs):
        return [Served(given, 0.0) for given in inputs]

    async def start(place, works):
        await asyncio.sleep(0.02 * (1 + place))
        if not works:
            raise RuntimeError("out of memory")
        return Replica(1, echo)

    async def ask():
        queues = Queues(Location.of(folder), lambda _: [start(*each) for each in enumerate(outcomes)])
        try:
            [served] = await queues.ask(NliSpec(), "entail", ["x"])
            await asyncio.sleep(0.1)
            return msgpack.unpackb(served.output), (await queues.activity())[0].notes
        finally:
            await queues.close()

    return asyncio.run(ask())


@pytest.mark.parametrize("outcomes", [(False, True), (True, False)])
def test_a_replica_that_does_not_start_is_noted_whichever_comes_first(tmp_path, outcomes):
    output, [note] = asked(tmp_path, outcomes)
    assert output == "x" and "1 replica(s) of the nli" in note and "out of memory" in note


def test_it_is_an_error_only_when_none_starts(tmp_path):
    with pytest.raises(RuntimeError, match="out of memory"):
        asked(tmp_path, (False, False))


def test_a_closed_queue_does_not_keep_its_model(tmp_path):
    alive = weakref.WeakSet()

    class Model:
        async def run(self, method, inputs):
            return [Served(given, 0.0) for given in inputs]

    async def start():
        alive.add(model := Model())
        return Replica(1, model.run)

    async def ask_and_close(queues):
        await queues.ask(NliSpec(), "entail", ["x"])
        assert len(alive) == 1
        await queues.close()

    queues = Queues(Location.of(tmp_path), lambda _: [start()])
    asyncio.run(ask_and_close(queues))
    assert not alive
