"""A step of a system: a function from one pool to the next, with the settings that it reads and what it needs."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sigmavortex.index.parts import Part
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.settings.configuration import Settings

if TYPE_CHECKING:

    class StepSettings(Settings):
        """What a step is handed: the settings that it declares. It may declare these as well."""

        # Whether any step of the configuration needs the passages' vectors, or their parses.
        encodes: bool
        parses: bool
        has_encoder: bool
        # How many passages a `sigmavortex serve` is to choose for the reader. 0: the system chooses them itself.
        served_context: int
        # It stands for this step, those before it, and all the settings that they read.
        step_key: Hashable

else:
    StepSettings = Any

# A model's role, such as `reranker`, or a part of the index.
Need = str | Part
Run = Callable[[Block, Pool, StepSettings], Pool]
Needs = Callable[[Settings], Iterable[Need]]


def _nothing(settings: Settings) -> Iterable[Need]:
    return ()


@dataclass(frozen=True)
class Step:
    name: str
    run: Run
    # Dotted names. Configurations that agree in these, and in those of the steps before, share the step's result.
    reads: tuple[str, ...] = ()
    needs: Needs = _nothing
    # Whatever else decides its result, such as a plug-in's code and parameters.
    variant: Hashable = None


def step(name: str, reads: Iterable[str] = (), needs: Needs = _nothing) -> Callable[[Run], Step]:
    return lambda run: Step(name, run, tuple(reads), needs)


class Declared:
    """Holds some settings under their dotted names. Reading any other raises, as a sweep would share a wrong result."""

    def __init__(self, step_name: str, values: Mapping[str, Any], prefix: str = "") -> None:
        self._step_name, self._values, self._prefix = step_name, values, prefix

    def __getattr__(self, name: str) -> Any:
        path = self._prefix + name
        if path in self._values:
            return self._values[path]
        if any(declared.startswith(f"{path}.") for declared in self._values):
            return Declared(self._step_name, self._values, f"{path}.")
        raise LookupError(f"The step {self._step_name!r} reads `{path}`, which its `reads` does not name.")
