"""The GPUs that this process can use."""

import platform
import shutil
import subprocess
from functools import cache
from typing import Any, NamedTuple


class Gpu(NamedTuple):
    # As torch calls it: `cuda:1` or `mps`.
    device: str
    name: str
    free_bytes: int
    # Before Ampere, torch emulates it slowly.
    has_bf16: bool


@cache
def usable_gpus() -> list[Gpu]:
    """Those that torch has kernels for, which may be fewer than the system or Ray lists.

    One with under half the free memory of the emptiest is left to whatever fills it, which is usually a model server.
    """
    is_apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    if not (is_apple or shutil.which("nvidia-smi")):
        return []
    import torch  # slow to import

    if is_apple:
        is_there = torch.backends.mps.is_available()
        return [Gpu("mps", "Apple", torch.mps.recommended_max_memory(), has_bf16=True)] if is_there else []
    if not torch.cuda.is_available():
        return []
    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    gpus = [
        Gpu(f"cuda:{number}", card.name, _free_bytes(card), card.major >= 8)
        for number, card in enumerate(cards)
        if any(_runs_on(target, card) for target in torch.cuda.get_arch_list())
    ]
    return [gpu for gpu in gpus if 2 * gpu.free_bytes >= max(other.free_bytes for other in gpus)]


def fullest_gpu() -> Gpu | None:
    """What fits on this one fits on each."""
    return min(usable_gpus(), key=lambda gpu: gpu.free_bytes, default=None)


def _runs_on(target: str, card: Any) -> bool:
    """Kernels for `sm_80` run on any card of version 8.0 to 8.9. Those for `compute_80` compile for any later one."""
    kind, _, version = target.partition("_")
    major, minor = divmod(int(version.rstrip("af")), 10)
    return (major, minor) <= (card.major, card.minor) and (kind == "compute" or major == card.major)


def _free_bytes(card: Any) -> int:
    """Asking torch would take some hundred megabytes of each card, and would fail on a full one."""
    query = ["nvidia-smi", f"--id=GPU-{card.uuid}", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    mebibytes = subprocess.run(query, capture_output=True, text=True, check=False).stdout.strip()
    return int(mebibytes) << 20 if mebibytes.isdigit() else int(card.total_memory)
