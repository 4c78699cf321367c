"""The Slurm script, run by bash with a stub in the place of vLLM, and with the hub switched off."""

import json
import os
import subprocess
import sys
from pathlib import Path

from sigmavortex.locations import BUILTIN
from sigmavortex.results.stored.run_folder import RunFolder

MODEL = "google/flan-t5-small"
VLLM = f"""#!{sys.executable}
import os, sys
from stub_server import Stub

server = Stub(int(sys.argv[sys.argv.index("--port") + 1]))
server.fault = lambda path, body: (200, {{}}, {{}}) if path == "/health" else None
open("server_gpus", "w").write(os.environ["CUDA_VISIBLE_DEVICES"])
server.serve_forever()
"""


def test_a_fetched_job_runs_offline_and_resumes_on_another_port(tmp_path):
    (tmp_path / "vllm").write_text(VLLM)
    (tmp_path / "vllm").chmod(0o755)
    job = {"datasets": [{"name": "demo", "limit": 3}], "systems": ["naive"], "report": False, "reader": MODEL}
    (tmp_path / "job.yaml").write_text(json.dumps(job))
    environment = os.environ | {
        "PATH": os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
        "CUDA_VISIBLE_DEVICES": "4,5",
        "SERVER_GPUS": "2",
    }
    subprocess.run(["sigmavortex", "fetch", "job.yaml"], cwd=tmp_path, env=environment, check=True)
    script = BUILTIN / "examples/slurm/with_vllm.sbatch"
    command = ["bash", script, MODEL, "job.yaml", "--out", "run", "--cache", "cache", "--in-process"]
    for resumed_rows in (0, 3):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=200)
        run = RunFolder(tmp_path / "run")
        assert (run.record.resumed_rows, set(run.read("queries")["status"])) == (resumed_rows, {"answered"})
    assert (tmp_path / "server_gpus").read_text() == "4,5"
