"""Choosing the executor, and starting it."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Executor
from sigmavortex.executors.in_process import InProcess
from sigmavortex.executors.ray.startup import ray_session
from sigmavortex.executors.services import collecting_garbage_seldom
from sigmavortex.storage import Location


class Where(NamedTuple):
    """Where a job runs. By default that is a private Ray with a worker for each core."""

    address: str | None = None
    in_process: bool = False
    workers: int | None = None


@contextmanager
def open_executor(cache: Location, where: Where) -> Iterator[Executor]:
    if where.in_process and where.address:
        raise InputError("A run cannot both stay in this process and join a cluster.")
    if where.in_process:
        with collecting_garbage_seldom(), closing(InProcess(cache, where.workers)) as executor:
            yield executor
        return
    with ray_session(where.address or _address_of_ray_job(), where.workers) as is_local:
        from sigmavortex.executors.ray.executor import RayExecutor

        with closing(RayExecutor(cache, is_local, where.workers)) as on_ray:
            yield on_ray


def _address_of_ray_job() -> str | None:
    """`ray job submit` names its cluster so. The address of a dashboard, which its own command takes, is none."""
    address = os.environ.get("RAY_ADDRESS", "")
    return None if address in ("", "local") or address.startswith("http") else address
