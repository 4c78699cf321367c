"""Time the scoring of a stored run under a new extraction rule, beside the run's report. Both are whole commands.

    python benchmarks/rescoring_speed.py [--questions 10000] [--systems 5] [--datasets 1] [--folder DIR]

The run is synthetic. Each row has a reply of its own, of about 50 words, and ten passages of 80 words out of three for
each question. With --folder the run is kept, and is not made again.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import processor_seconds_of_commands

WORDS = [f"word{number}" for number in range(5000)]


def write_lines(path: Path, records: list[dict[str, object]]) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def make_run(folder: Path, questions: int, systems: int, datasets: int) -> None:
    rng = random.Random(0)

    def prose(words: int) -> str:
        return " ".join(rng.choices(WORDS, k=words)).capitalize() + "."

    passages = range(3 * questions)
    write_lines(folder / "corpus.jsonl", [{"id": f"p{at}", "title": prose(2), "text": prose(80)} for at in passages])
    golds = [prose(2) for _ in range(questions)]
    asked = [{"id": at, "question": prose(12), "answer": gold, "gold_ids": [f"p{at}"]} for at, gold in enumerate(golds)]
    for number in range(datasets):
        write_lines(folder / f"questions-{number}.jsonl", asked[number::datasets])
    for system in range(systems):
        outputs: list[dict[str, object]] = [
            {
                "id": at,
                "response": f"{prose(40)}\n\n**Answer:** {gold if rng.random() < 0.5 else prose(2)}\nNote: {prose(8)}",
                "ranked_ids": [f"p{other}" for other in rng.sample([at, *rng.sample(passages, 12)], 10)],
            }
            for at, gold in enumerate(golds)
        ]
        write_lines(folder / f"{system}.jsonl", outputs)
    job = {
        "datasets": [{"path": f"questions-{number}.jsonl", "corpus": "corpus.jsonl"} for number in range(datasets)],
        "systems": [{"name": f"system {system}", "from": f"{system}.jsonl"} for system in range(systems)],
        "report": False,
        "candidates": False,
    }
    (folder / "first.yaml").write_text(json.dumps(job))
    timed(folder, "run", "first.yaml", "--in-process", "--out", "first", "--cache", "first-cache")


def timed(folder: Path, *arguments: str) -> str:
    start, before = time.perf_counter(), processor_seconds_of_commands()
    subprocess.run([sys.executable, "-m", "sigmavortex", *arguments], cwd=folder, check=True, capture_output=True)
    processor = processor_seconds_of_commands() - before
    return f"{time.perf_counter() - start:.1f} s ({processor:.1f} s of CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=10_000)
    parser.add_argument("--systems", type=int, default=5)
    parser.add_argument("--datasets", type=int, default=1, help="among which the questions are shared out")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        if not (folder / "first").exists():
            make_run(folder, options.questions, options.systems, options.datasets)
        (folder / "again.yaml").write_text("systems: [{from: first}]\nset: {prompt.extract: auto}\n")
        print(f"{options.questions * options.systems:,} rows")
        print("its report:", timed(folder, "report", "first"))
        for title, report in (("scored again", "false"), ("scored again, with a new report", "true")):
            places = ["--out", f"{scratch}/again", "--cache", f"{scratch}/cache"]
            print(f"{title}:", timed(folder, "run", "again.yaml", f"report={report}", *places))
            for place in places[1::2]:
                shutil.rmtree(place, ignore_errors=True)


if __name__ == "__main__":
    main()
