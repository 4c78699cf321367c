"""The cores and the memory that this process may use."""

import ctypes
import platform
from functools import cache
from pathlib import Path

import psutil


@cache
def usable_cores() -> int:
    """Within a scheduler's affinity mask and a container's CPU quota."""
    import joblib

    return int(joblib.cpu_count())


def usable_memory(root: Path = Path("/")) -> int:
    """The bytes that the machine has, or fewer where a container or a scheduler has set a limit on Linux."""
    limits, own_groups = [psutil.virtual_memory().total], root / "proc/self/cgroup"
    for line in own_groups.read_text().splitlines() if own_groups.exists() else []:
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"  # version 2 of cgroups names no controller
        # A limit may be set on any enclosing group.
        for folder in (Path(f".{group}"), *Path(f".{group}").parents):
            file = root / "sys/fs/cgroup" / controller / folder / name
            if file.exists() and (limit := file.read_text().strip()).isdigit():
                limits.append(int(limit))
    return min(limits)


def return_freed_memory() -> None:
    """glibc keeps what a thread has freed, and a model that another thread loads later cannot use it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def int8_sums_can_overflow() -> bool:
    """Without VNNI, an x86 processor adds each two products of bytes in 16 bits."""
    return "SSE2" in processor_features() and "AVX512VNNI" not in processor_features()


def processor_features() -> list[str]:
    """The instruction sets that it has, by NumPy's names, such as AVX2 and AVX512VNNI."""
    from numpy._core._multiarray_umath import __cpu_features__

    return [name for name, is_present in __cpu_features__.items() if is_present]
