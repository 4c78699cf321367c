"""Which GPU each replica of each model gets.

Ray would pack fractions onto the first GPU with room: a model's replicas would share one while others stood idle, and
the model that starts last could find no room at all.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sigmavortex.errors import InputError
from sigmavortex.settings.models import GPU_STEPS, ModelSpec

# Search books this much of each GPU unless it is told otherwise. Shares decide placement and do not limit memory.
_TOKEN_SHARE = 0.01
# A CPU scans fewer passages than this in less time than torch takes to start.
_FEWEST_FOR_A_GPU = 50_000


class SearchShare(NamedTuple):
    """Exact search's share of every GPU. If the job does not demand it, it takes a GPU where that helps and fits."""

    share: float = 0
    is_demanded: bool = False

    @classmethod
    def of(cls, demanded: float | None, models: Iterable[ModelSpec], gpus: int) -> "SearchShare":
        if demanded is not None:
            return cls(demanded, bool(demanded))
        # Models that fill a GPU by the job's own word keep it.
        has_room = sum(model.gpus or 0 for model in models) <= 1 - _TOKEN_SHARE
        return cls(_TOKEN_SHARE if gpus and has_room else 0)

    def is_worth_it(self, passages: int) -> bool:
        return self.is_demanded or (self.share > 0 and passages >= _FEWEST_FOR_A_GPU)


def gpu_places(models: Sequence[ModelSpec], gpus: int, can_grow: bool, for_search: float = 0) -> dict[str, list[int]]:
    """By model key, the number of each replica's GPU. A cluster that `can_grow` may be asked for more than it has.

    A model gets its `replicas`, or else one on every GPU that has room once all others are placed. Search has
    its share of every GPU first.
    """
    wanting = sorted((model for model in models if model.gpus and not model.served), key=lambda model: -_share(model))
    if for_search and not gpus and not can_grow:
        raise InputError("index.gpus asks for search on a GPU, and this machine has none.")
    whole = GPU_STEPS - round(for_search * GPU_STEPS)
    free = [whole] * gpus
    places: dict[str, list[int]] = {model.key: [] for model in wanting}

    def with_room(model: ModelSpec, apart: bool) -> list[int]:
        taken = places[model.key] if apart else []
        return [gpu for gpu, room in enumerate(free) if room >= _share(model) and gpu not in taken]

    def place(model: ModelSpec, gpu: int) -> None:
        free[gpu] -= _share(model)
        places[model.key].append(gpu)

    # Every model's first replica comes before any second, so the first GPUs to arrive can run the whole job.
    further = [model for model in wanting for _ in range((model.replicas or 1) - 1)]
    for model in wanting + further:
        if _share(model) > GPU_STEPS:
            raise InputError(f"A replica uses one GPU at most. Lower {model.called}.gpus, and raise its `replicas`.")
        if _share(model) > whole:
            raise InputError(f"{model.called}.gpus and index.gpus add up to more than one GPU. Lower either.")
        if can_grow and not with_room(model, apart=True):
            free.append(whole)
        if not (fitting := with_room(model, apart=True) or with_room(model, apart=False)):
            raise InputError(
                f"The {model.label} does not fit on this machine's {gpus} GPUs beside the job's other models. "
                "Lower their `gpus` or `replicas`; `gpus: 0` runs a model on the CPU."
            )
        place(model, fitting[0])
    for model in [model for model in wanting if not model.replicas] * len(free):  # they take turns
        for gpu in with_room(model, apart=True)[:1]:
            place(model, gpu)
    return places


def _share(model: ModelSpec) -> int:
    return round((model.gpus or 0) * GPU_STEPS)
