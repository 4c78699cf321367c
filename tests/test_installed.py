"""The package as users install it, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

CHECKOUT = Path(__file__).parents[1]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), "--no-deps", "--quiet"], check=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    pip("wheel", CHECKOUT, "--wheel-dir", folder)
    pip("install", *folder.glob("*.whl"), "--target", folder / "site")
    return folder / "site"


def test_every_built_in_file_is_in_the_wheel(site):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}

    builtin = {
        Path("builtin", name, path) for name in ("jobs", "stages", "datasets") for path in files(CHECKOUT / name)
    }
    assert files(site / "sigmavortex") == files(CHECKOUT / "src" / "sigmavortex") | builtin


def test_the_demo_runs_from_the_wheel(site, tmp_path):
    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert run(sys.executable, "-c", "from sigmavortex.locations import BUILTIN; print(BUILTIN)").startswith(str(site))
    assert "calibrated" in run(site / "bin" / "sigmavortex", "demo", "--out", "demo", "--cache", "cache")
    rows = pd.read_parquet(tmp_path / "demo" / "queries").groupby("system")
    assert rows.size().to_dict() == {"calibrated": 16, "naive": 16, "paper": 16}
    assert rows["em"].mean()["naive"] > 0.5
    assert rows.get_group("paper")[["sigma", "sds", "esr", "delta_r"]].notna().all(axis=None)
    assert (tmp_path / "demo" / "report.html").stat().st_size > 10_000
