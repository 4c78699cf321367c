"""The Ray that a run starts by itself."""

import ipaddress
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from drivers import drivers, wait_until

from sigmavortex.errors import InputError
from sigmavortex.executors.ray.startup import loopback, ray_session


def is_loopback(ip):
    address = ipaddress.ip_address(ip)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_it_stays_on_loopback_reports_nothing_and_leaves_nothing(tmp_path):
    ends, listening, environments = set(), set(), {}

    def watch():
        for process in driver.processes():
            with suppress(psutil.Error, KeyError):
                for connection in process.net_connections("tcp"):
                    ends.update(end.ip for end in (connection.laddr, connection.raddr) if end)
                    listening.update([process.pid] * (connection.status == psutil.CONN_LISTEN))
                if process.name() in ("gcs_server", "raylet") or "dashboard.py" in " ".join(process.cmdline()):
                    own = process.environ()
                    environments.setdefault(process.pid, (own, Path(own["HOME"], "ray_bootstrap_config.yaml").exists()))
        return driver.process.poll() is not None

    # Ray's usage report and metadata probe are HTTP requests. As its proxy, this socket would get them.
    with socket.create_server(("127.0.0.1", 0)) as proxy, drivers() as start:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        job = ["demo", "reader=null", "systems=[bm25]", "report=false"]
        environment = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1,localhost"}
        driver = start("run", *job, "--out", tmp_path / "out", "--cache", tmp_path / "cache", environment=environment)
        wait_until(watch, pause=0.3)
        driver.end()
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
        assert not list(start.temporary.glob("sv-*"))
    assert len(listening) >= 3
    assert all(map(is_loopback, ends)), ends
    assert len(environments) >= 3
    for own, skips_the_probe in environments.values():
        assert skips_the_probe
        assert (own["RAY_USAGE_STATS_ENABLED"], own["RAY_AUTH_MODE"]) == ("0", "token")


def test_only_its_own_processes_and_folder_are_tidied_away():
    def sleeper():
        return subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE)

    with sleeper() as bystander:
        with loopback() as own, own.starting():
            straggler = sleeper()
        assert (straggler.wait(60), bystander.poll(), Path(own.folder).exists()) == (-signal.SIGKILL, None, False)


def test_an_address_where_nothing_listens_is_refused_at_once():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot join"), ray_session(f"127.0.0.1:{silent.getsockname()[1]}"):
            pass
