"""Settling a served model. The cache remembers what its server last said, so a cached run needs no server."""

from typing import Any, TypeVar

from sigmavortex.errors import InputError, ModelStopped
from sigmavortex.hashing import fingerprint
from sigmavortex.models.served.encoder import is_same_model
from sigmavortex.models.served.probing import ServerOff, probe
from sigmavortex.settings.models import ServableSpec
from sigmavortex.storage import Location

Spec = TypeVar("Spec", bound=ServableSpec)


async def settled(spec: Spec, records: Location) -> Spec:
    """`records` is the cache's folder of what servers have said."""
    record = records / f"{fingerprint(spec.kind, spec.identity())}.json"
    try:
        earlier = record.read_json()
    except (FileNotFoundError, ValueError):
        earlier = None
    try:
        learnt = await probe(spec)
    except ServerOff as error:
        if earlier is None:
            raise
        return _with(spec, earlier | {"unreachable": str(error)})
    if earlier and "test_vector" in earlier:
        learnt = _with_earlier_description(spec, learnt, earlier)
    record.write_json(learnt)
    return _with(spec, learnt)


def check_reached(spec: ServableSpec) -> None:
    """For a model's first call that the cache lacks."""
    if spec.unreachable:
        raise ModelStopped(f"{spec.unreachable} The cache does not hold all that this run needs of it.")


def _with_earlier_description(spec: ServableSpec, learnt: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
    """An encoder is known by its vector for the test text, whose last digits may vary."""
    if is_same_model(learnt["test_vector"], earlier["test_vector"]):
        is_renamed = learnt["replies_as"] != earlier["replies_as"]
        return learnt if is_renamed else learnt | {"description": earlier["description"]}
    if spec.revision:
        raise InputError(
            f"The {spec.label} gives other vectors than it did under the revision {spec.revision!r}, so it is another "
            f"model. Give it another {spec.called}.revision."
        )
    return learnt


def _with(spec: Spec, learnt: dict[str, Any]) -> Spec:
    """JSON has turned tuples into lists."""
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in learnt.items()}
    return spec.model_copy(update=fields)
