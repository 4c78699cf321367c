"""Time and memory on large corpora: python benchmarks/large_corpus.py [--passages 10000 100000 1000000] [--folder KEPT]

The text is wide/wikipedia.parquet, and then copies of it with the rarer names exchanged. The questions are real,
and the models are stand-ins, so no score means anything. Each command runs `--in-process`, may allocate `--cap-gb`, and
searches the compact codes, as it would by itself at 21 million passages. The index is mapped, so the cap leaves it out.

`--linked N` links the shards of the largest index N times over. That shows the processor time and the allocated memory
of a corpus N times as large, but not its reading from disk. This needs Linux.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import psutil
from corpora import renamed_copies, write_plain_questions
from timing import data_file, processor_seconds_of_commands, record_of, stand_in_models

from sigmavortex.records import Passage

SYSTEMS = ["naive", "bm25", "calibrated"]


def write_corpus(path: Path, size: int) -> None:
    table = pd.read_parquet(data_file("nq.jsonl").parents[1] / "wide" / "wikipedia.parquet")
    table = table.sample(frac=1, random_state=0)
    real = list(map(Passage.of, table["title"], table["text"]))
    # A copy in which no name was exchanged would be dropped as a repeat.
    copies = (Passage.of(copy.title, f"{copy.text} {number}") for number, copy in enumerate(renamed_copies(real)))
    with path.with_suffix(".partial").open("w") as file:
        for _, title, text in islice(chain(real, copies), size):
            file.write(json.dumps({"title": title, "text": text}) + "\n")
    path.with_suffix(".partial").rename(path)


def command(cap: float, *arguments: object) -> tuple[float, float, float]:
    """Its processor seconds, and the peaks of its allocated and of its mapped memory in GB."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (int(cap * 1e9),) * 2)

    before, allocated, mapped = processor_seconds_of_commands(), 0, 0
    line = [sys.executable, "-m", "sigmavortex", *map(str, arguments), "--in-process"]
    with psutil.Popen(line, stdout=subprocess.DEVNULL, preexec_fn=limit) as process:
        while process.poll() is None:
            memory = process.memory_info()
            allocated, mapped = max(allocated, memory.rss - memory.shared), max(mapped, memory.shared)
            time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{line} failed.")
    return processor_seconds_of_commands() - before, allocated / 1e9, mapped / 1e9


def write_job(folder: Path, systems: list[str], questions: Path, index: Path) -> Path:
    dataset = {"name": "large", "path": questions, "corpus": folder / "corpus.jsonl"}
    job = {"datasets": [dataset], "systems": systems, "reader": None, "candidates": False, "report": False}
    (folder / "job.yaml").write_text(json.dumps(job | {"index": {"path": index, "memory_gb": 0.001}}, default=str))
    return folder / "job.yaml"


def linked(index: Path, times: int) -> Path:
    [source] = index.iterdir()
    shutil.rmtree(target := index.with_name("linked"), ignore_errors=True)
    copy = shutil.copytree(source, target / source.name, copy_function=os.link)
    manifest = json.loads((source / "index.json").read_text())
    (*starts, size), shards = manifest["starts"], len(manifest["starts"]) - 1
    for file in source.glob("*/?????.arrow*"):
        for number in range(int(file.name[:5]) + shards, times * shards, shards):
            os.link(file, copy / file.parent.name / f"{number:05}{file.name[5:]}")
    manifest["starts"] = [turn * size + start for turn in range(times) for start in starts] + [times * size]
    (copy / "index.json").unlink()
    (copy / "index.json").write_text(json.dumps(manifest))
    return target


def measure(folder: Path, index: Path, label: str, chosen: argparse.Namespace) -> None:
    """The first run pays for the calibration and for checking the codes. The second is taken from the third."""
    asked = write_plain_questions(folder / "asked.jsonl", chosen.questions + 202).read_text().splitlines(keepends=True)
    for system in chosen.systems:
        shutil.rmtree(folder / "cache", ignore_errors=True)
        results = []
        for lines in (asked[:200], asked[200:201], asked[201:]):
            (folder / "asked.jsonl").write_text("".join(lines))
            shutil.rmtree(folder / "out", ignore_errors=True)
            job = write_job(folder, [system], folder / "asked.jsonl", index)
            results.append(command(chosen.cap_gb, "run", job, "--out", folder / "out", "--cache", folder / "cache"))
        (first, *_), (start, *_), (whole, *_) = results
        allocated, mapped = (max(result[place] for result in results) for place in (1, 2))
        clock = 1000 * record_of(folder / "out")["timings"]["questions_s"] / chosen.questions
        each = f"{1000 * (whole - start) / chosen.questions:.1f} | {clock:.1f}"
        print(
            f"| {system} | {label} | {first:.1f} | {start:.1f} | {each} | {allocated:.2f} | {mapped:.2f} |", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--passages", nargs="+", type=int, default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--systems", nargs="*", default=SYSTEMS)
    parser.add_argument("--questions", type=int, default=1000, help="0 only builds the indices")
    parser.add_argument("--cap-gb", type=float, default=12)
    parser.add_argument("--linked", type=int, help="to measure only that")
    parser.add_argument("--folder", type=Path, help="keeps the corpora and the indices for the next time")
    chosen = parser.parse_args()
    print("| System | Passages | First run, s | Start, s | ms a question | By the clock | Allocated, GB | Mapped, GB |")
    with tempfile.TemporaryDirectory() as scratch, stand_in_models():
        for size in [max(chosen.passages)] if chosen.linked else chosen.passages:
            (folder := (chosen.folder or Path(scratch)).absolute() / str(size)).mkdir(parents=True, exist_ok=True)
            if not (folder / "corpus.jsonl").exists():
                write_corpus(folder / "corpus.jsonl", size)
            job = write_job(
                folder, chosen.systems, write_plain_questions(folder / "asked.jsonl", 1), index := folder / "index"
            )
            seconds, allocated, _ = command(chosen.cap_gb, "index", job, "--out", index, "--cache", folder / "cache")
            disk = sum(file.stat().st_size for file in index.rglob("*.arrow")) / 1e9
            print(
                f"Indexing {size:,}: {seconds:.0f} s, {allocated:.2f} GB allocated, {disk:.2f} GB of disk", flush=True
            )
            if chosen.linked:
                measure(folder, linked(index, chosen.linked), f"{size:,} × {chosen.linked}", chosen)
            elif chosen.questions:
                measure(folder, index, f"{size:,}", chosen)


if __name__ == "__main__":
    main()
