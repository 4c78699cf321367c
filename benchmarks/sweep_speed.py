"""What sweeps, cached runs and --help cost: python benchmarks/sweep_speed.py"""

import argparse
import json
import tempfile
from pathlib import Path

from timing import copy_of, data_file, run_job, timed

from sigmavortex.cache.folders import cache_location

GRID = {
    "sigma.n": [1, 2, 3, 4],
    "sdc.delta": [0.3, 0.4, 0.5, 0.6, 0.72],
    "cpg.theta": [1, 2, 3.5, 5],
    "top_k": [3, 5, 8],
}


def without_reader(folder: Path, cache: Path) -> None:
    job = {"datasets": [{"name": "hotpotqa", "path": data_file("hotpotqa.json")}], "reader": None}
    run_job(job, folder / "warm", cache)
    for name, options in (("Ray", []), ("in process", ["--in-process"])):
        cached = run_job(job, folder / f"cached {name}", cache, *options)
        print(f"Cached naive and paper, 500 questions, {name}: {cached.seconds:.1f} s")
        out = folder / f"grid {name}"
        whole = run_job(job | {"systems": ["paper"], "sweep": GRID, "report": False}, out, cache, *options)
        record = json.loads((out / "run.json").read_bytes())
        rows, seconds = record["rows"], record["timings"]["questions_s"]
        print(
            f"{rows:,} rows of paper, {name}: {rows / seconds:,.0f} a second, {rows / whole.seconds:,.0f} with start-up"
        )


def with_reader(folder: Path, cache: Path, questions: int) -> None:
    datasets = [{"name": "hotpotqa", "path": data_file("hotpotqa.json"), "limit": questions}]
    job = {"datasets": datasets, "systems": ["sigma_rag"], "report": False}
    seconds, reads = [], []
    for name, sweep in (("single", {}), ("swept", {"sigma.n": {"start": 0, "stop": 10, "step": 0.25}})):
        own = copy_of(cache / "indices", folder / f"{name} cache" / "indices").parent
        seconds.append(run_job(job | {"sweep": sweep}, folder / name, own).seconds)
        calls = json.loads((folder / name / "run.json").read_bytes())["calls"]
        reads.append(next(count["computed"] for model, count in calls.items() if model.startswith("reader")))
    print(
        f"41 points of σ from 0 to 10 against one, {questions} questions, index built: {seconds[1] / seconds[0]:.2f} "
        f"times the time ({seconds[1]:.0f} s, {seconds[0]:.0f} s), {reads[1]} prompts against {reads[0]}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=50, help="for the sweep with a reader")
    parser.add_argument("--cache", help="a local cache that may already hold the index")
    arguments = parser.parse_args()
    print(f"--help: {min(timed('-m', 'sigmavortex', '--help').seconds for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        warm = Path(cache_location(arguments.cache).url)
        without_reader(Path(scratch), warm)
        if arguments.questions:
            with_reader(Path(scratch), warm, arguments.questions)
