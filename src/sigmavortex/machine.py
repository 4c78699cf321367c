"""The cores and GPUs that this process may use."""

import shutil
from functools import cache


@cache
def usable_cores() -> int:
    """Within a scheduler's affinity mask and a container's CPU quota."""
    import joblib

    return int(joblib.cpu_count())


@cache
def has_nvidia_driver() -> bool:
    """Where it is false, the slow import of torch can be spared."""
    return shutil.which("nvidia-smi") is not None
