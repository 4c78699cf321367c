"""Starting a private Ray on loopback, or joining a cluster.

Left to itself Ray listens on the routable address, and asks cloud-metadata addresses what machine it is on even with
usage statistics off. It skips that only if the home folder holds a launcher file, so its daemons get their own home.
"""

import logging
import os
import secrets
import signal
import site
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from sigmavortex.errors import InputError
from sigmavortex.locations import PACKAGE
from sigmavortex.log import is_verbose
from sigmavortex.machine import usable_cores
from sigmavortex.models.gpus import usable_gpus

_USER_HOME = "SIGMAVORTEX_USER_HOME"
_JANITOR = Path(__file__).with_name("janitor.py")
# Ray's sockets lie deep in the folder, and a socket's path can have 103 bytes.
_LONGEST_PARENT = 25
_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_COLOR_PREFIX": "0",  # the log is plain text
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# Only blocks of vectors and texts pass through it.
_OBJECT_STORE_BYTES_PER_CORE = 128 << 20


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _logging() -> dict[str, Any]:
    """The models' queues log in an actor, whose output Ray passes on."""
    return {"logging_level": logging.ERROR, "log_to_driver": is_verbose()}


def restore_home() -> None:
    """In a worker: models and credentials are in the user's home, not the one that Ray was given."""
    if home := os.environ.get(_USER_HOME):
        os.environ["HOME"] = home


@contextmanager
def ray_session(address: str | None, cores: int | None = None) -> Iterator[bool]:
    """Gives whether Ray is this run's own. A Ray that the calling program has started is used, and left running."""
    with _environment(**_ALWAYS):
        import ray

        if ray.is_initialized():
            yield False
            return
        on_sigterm = signal.getsignal(signal.SIGTERM)
        with _joined(address) if address else _private(cores or usable_cores()):
            if threading.current_thread() is threading.main_thread() and callable(on_sigterm):
                signal.signal(signal.SIGTERM, on_sigterm)  # Ray has put its own in its place
            yield not address


class Loopback(NamedTuple):
    # For Ray's logs and sockets.
    folder: str

    def starting(self) -> AbstractContextManager[None]:
        """Daemons must be started within this."""
        # Libraries find these places below the home folder as they are imported, which is before `restore_home`.
        caches = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
        places = {_USER_HOME: str(Path.home()), "PYTHONUSERBASE": site.getuserbase(), "XDG_CACHE_HOME": caches}
        return _environment(**places, HOME=self.folder)


@contextmanager
def loopback() -> Iterator[Loopback]:
    """Within it Ray stays on loopback, reports nothing, and answers only to a token that the environment holds."""
    settings = _ALWAYS | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    with _own_folder() as folder, _environment(**settings):
        from ray._private import ray_constants
        from ray._private.authentication.authentication_token_setup import AuthenticationTokenLoader

        was_cluster = ray_constants.ENABLE_RAY_CLUSTER
        ray_constants.ENABLE_RAY_CLUSTER = False  # read from the environment at import, which may be past
        AuthenticationTokenLoader.instance().reset_cache()
        try:
            yield Loopback(folder)
        finally:
            ray_constants.ENABLE_RAY_CLUSTER = was_cluster
            AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _own_folder() -> Iterator[str]:
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= _LONGEST_PARENT else "/tmp"
    folder = tempfile.mkdtemp(prefix="sv-", dir=parent)
    # In a process group of its own, which neither Ctrl-C nor a kill of the run's group reaches.
    janitor = subprocess.Popen([sys.executable, "-P", _JANITOR, folder], stdin=subprocess.PIPE, process_group=0)
    try:
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        yield folder
    finally:
        janitor.communicate(b".")


def _visible_gpus() -> dict[str, str]:
    """Ray deals out the first cards that it sees, so it may see only the usable ones."""
    numbers = [int(gpu.device.partition(":")[2]) for gpu in usable_gpus() if gpu.device.startswith("cuda")]
    given = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [given.split(",")[number] if given else str(number) for number in numbers]
    return {"CUDA_VISIBLE_DEVICES": ",".join(names)} if names else {}


@contextmanager
def _private(cores: int) -> Iterator[None]:
    import ray

    with loopback() as private:
        try:
            with _environment(**_visible_gpus()), private.starting():
                ray.init(
                    address="local",
                    num_cpus=cores,
                    num_gpus=len(usable_gpus()),
                    object_store_memory=min(max(cores, 2), 16) * _OBJECT_STORE_BYTES_PER_CORE,
                    include_dashboard=False,
                    _temp_dir=private.folder,
                    **_logging(),
                )
            yield
        finally:
            ray.shutdown()


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    if address == "local":
        raise InputError("Leave out --address to run on this machine.")
    try:
        if address != "auto":  # Ray itself would retry for many minutes
            place = urlsplit(address if "://" in address else f"//{address}")
            socket.create_connection((place.hostname, place.port or 6379), timeout=10).close()
        # The package travels with the job, so every node runs the driver's code.
        ray.init(address=address, runtime_env={"py_modules": [str(PACKAGE)]}, **_logging())
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()
