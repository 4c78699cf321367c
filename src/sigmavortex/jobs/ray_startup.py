"""Starting a private Ray on loopback, or joining a cluster.

Left to itself Ray listens on the routable address, and asks cloud-metadata addresses what machine it is on even with
usage statistics off. It skips that only if the home folder holds a launcher file, so its daemons get their own home.
"""

import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sigmavortex.errors import InputError
from sigmavortex.locations import PACKAGE
from sigmavortex.models.host import usable_cores

_USER_HOME = "SIGMAVORTEX_USER_HOME"
_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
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


def restore_home() -> None:
    """In a worker: models and credentials are in the user's home, not the one that Ray was given."""
    if home := os.environ.get(_USER_HOME):
        os.environ["HOME"] = home


@contextmanager
def ray_session(address: str | None) -> Iterator[bool]:
    """Gives whether Ray is this run's own. A Ray that the calling program has started is used, and left running."""
    with _environment(**_ALWAYS):
        import ray

        if ray.is_initialized():
            yield False
            return
        with _joined(address) if address else _private():
            yield not address


@contextmanager
def _private() -> Iterator[None]:
    import ray
    from ray._private import ray_constants
    from ray._private.authentication.authentication_token_setup import AuthenticationTokenLoader

    loopback = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    was_cluster = ray_constants.ENABLE_RAY_CLUSTER
    with tempfile.TemporaryDirectory(prefix="sv-", ignore_cleanup_errors=True) as folder, _environment(**loopback):
        (Path(folder) / "ray_bootstrap_config.yaml").write_text("{}")
        ray_constants.ENABLE_RAY_CLUSTER = False  # read from the environment at import, which is past
        AuthenticationTokenLoader.instance().reset_cache()
        try:
            with _environment(**{_USER_HOME: str(Path.home()), "HOME": folder}):
                ray.init(
                    address="local",
                    num_cpus=usable_cores(),
                    object_store_memory=min(usable_cores(), 16) * _OBJECT_STORE_BYTES_PER_CORE,
                    include_dashboard=False,
                    _temp_dir=folder,
                    **_QUIET,
                )
            yield
        finally:
            ray.shutdown()
            ray_constants.ENABLE_RAY_CLUSTER = was_cluster
            AuthenticationTokenLoader.instance().reset_cache()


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
        ray.init(address=address, runtime_env={"py_modules": [str(PACKAGE)]}, **_QUIET)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()
