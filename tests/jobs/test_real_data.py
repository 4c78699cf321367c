"""The command on the start of a real file. The full figures are in results/."""

import json
import subprocess
import sys

import pandas as pd


def test_naive_and_paper_on_real_questions(real_data, tmp_path, monkeypatch):
    (tmp_path / "dev").mkdir()
    lines = (real_data / "dev" / "nq.jsonl").read_bytes().splitlines(keepends=True)
    (tmp_path / "dev" / "nq.jsonl").write_bytes(b"".join(lines[:250]))
    monkeypatch.setenv("SIGMAVORTEX_DATA", str(tmp_path))
    command = ["run", "benchmark", "datasets=[nq]", "limit=200", "reader=null", "systems=[naive,vortex]"]
    places = ["candidates=true", "--out", tmp_path / "run", "--cache", tmp_path / "cache"]
    subprocess.run([sys.executable, "-m", "sigmavortex", *command, *places], check=True)
    recall = pd.read_parquet(tmp_path / "run" / "queries").groupby("system")["context_recall"].mean()
    assert recall["naive"] > 0.98 > 0.4 > recall["vortex"]
    gold = pd.read_parquet(tmp_path / "run" / "candidates").query("system == 'vortex' and is_gold")
    assert (gold["sds"] >= 0.72).mean() < 0.1
    record = json.loads((tmp_path / "run" / "run.json").read_bytes())
    assert (record["status"], record["datasets"]["nq"]["questions"]) == ("finished", 200)
