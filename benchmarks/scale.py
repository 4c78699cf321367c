"""How time and the driver's memory grow with the corpus and with the questions, for `paper` and `calibrated`.

    python benchmarks/scale.py [--full] [--systems paper] [--passages 10000 100000] [--questions 1 1000]

Everything is synthetic: generated text in which each passage names two others, questions that follow one such link,
and stand-ins for the models that give random vectors and parses, so no score means anything.
There is no reader. Every step is a process of its own and
starts its own Ray. A corpus's first run pays for its calibration. Peak memory is read from /proc, so this needs Linux.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import stand_in_models

# By system: the corpus sizes, and the numbers of questions.
QUICK = {"paper": ([10_000, 100_000, 1_000_000], [1, 10_000]), "calibrated": ([10_000, 100_000], [1, 1_000])}
FULL = ([10_000, 100_000, 1_000_000], [1, 100, 10_000, 100_000])
# What stays fixed while the other grows.
FIXED_QUESTIONS = 256
_SYLLABLES = [first + second for first in "bdfghklmnprstvwz" for second in "aeiou"]
_VOCABULARY, _WORDS, _CHUNK = 50_000, 24, 10_000


def word(number: int, syllables: int) -> str:
    return "".join(_SYLLABLES[number // len(_SYLLABLES) ** place % len(_SYLLABLES)] for place in range(syllables))


def title(row: int) -> str:
    return f"{word(row % 4999, 2)} {word(row, 4)}".title()


def texts(size: int) -> Iterator[tuple[int, list[str], str]]:
    """For each passage the row that it links to, its words, which follow Zipf's law, and its text."""
    random, vocabulary = np.random.default_rng(0), np.array([word(number, 3) for number in range(_VOCABULARY)], object)
    for start in range(0, size, _CHUNK):
        count = min(_CHUNK, size - start)
        drawn = vocabulary[(_VOCABULARY ** random.random((count, _WORDS))).astype(int) - 1].tolist()
        for words, (link, other) in zip(drawn, random.integers(size, size=(count, 2)).tolist(), strict=True):
            first, second = " ".join(words[: _WORDS // 2]), " ".join(words[_WORDS // 2 :])
            yield link, words, f"It is {first} near {title(link)}. The {second} of {title(other)}."


def write_corpus(folder: Path, size: int) -> None:
    with (folder / "corpus.jsonl").open("w") as file:
        for row, (_, _, text) in enumerate(texts(size)):
            file.write(json.dumps({"title": title(row), "text": text}) + "\n")


def write_job(folder: Path, system: str, size: int, count: int) -> Path:
    """Each question is distinct, so that none is answered from the cache."""
    sources = list(zip(range(count), texts(size), strict=False))
    with (folder / "questions.jsonl").open("w") as file:
        for number in range(count):
            row, (link, words, _) = sources[number % len(sources)]
            question = (
                f"Which {word(number, 3)} {word(count, 3)} is the {words[0]} {words[1]} that {title(row)} is near?"
            )
            gold = [title(row), title(link)]
            file.write(json.dumps({"question": question, "answer": title(link), "gold_titles": gold}) + "\n")
    job = {
        "datasets": [{"name": "synthetic", "path": "questions.jsonl", "corpus": "corpus.jsonl"}],
        "systems": [system],
        "reader": None,
        "candidates": False,
        "report": False,
    }
    (folder / "job.yaml").write_text(json.dumps(job))
    return folder / "job.yaml"


def as_child(report: str, *arguments: str) -> None:
    try:
        from sigmavortex.cli import main as command

        sys.argv = ["sigmavortex", *arguments]
        command()
    finally:
        Path(report).write_text(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def measured(folder: Path, *arguments: object) -> tuple[float, float]:
    """The step's seconds, and its process's peak in MiB."""
    start, report = time.perf_counter(), folder / "peak"
    command = [sys.executable, __file__, "--child", report, *map(str, arguments)]
    if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start, int(report.read_text()) / 1024


def measure(folder: Path, system: str, size: int, counts: list[int], options: list[str]) -> None:
    where = ["--cache", folder / "cache", *options]
    job = write_job(folder, system, size, 1)
    seconds, peak = measured(folder, "index", job, "--out", folder / "index", *where)
    print(f"| {system} | {size:,} | index | {seconds:.1f} | | | {peak:.0f} |", flush=True)
    for count in counts:
        shutil.rmtree(folder / "out", ignore_errors=True)
        write_job(folder, system, size, count)
        total, peak = measured(folder, "run", job, f"index.path={folder / 'index'}", "--out", folder / "out", *where)
        timings = json.loads((folder / "out" / "run.json").read_text())["timings"]
        phases = f"{timings['calibration_s']:.1f} | {1000 * timings['questions_s'] / count:,.1f}"
        print(f"| {system} | {size:,} | {count:,} | {total:.1f} | {phases} | {peak:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--systems", nargs="+", choices=list(QUICK), default=list(QUICK))
    parser.add_argument("--passages", nargs="+", type=int, help="corpus sizes")
    parser.add_argument("--questions", nargs="*", type=int, help="numbers of questions, asked of the smallest corpus")
    parser.add_argument("--fixed-questions", type=int, default=FIXED_QUESTIONS, help="asked of every corpus")
    parser.add_argument("--full", action="store_true", help="up to 1,000,000 passages and 100,000 questions, for both")
    parser.add_argument("--in-process", action="store_true", help="without Ray; the driver then holds everything")
    chosen = parser.parse_args()
    print("| System | Passages | Questions | Total, s | Calibration, s | ms a question | Driver's peak, MiB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for system in chosen.systems:
        sizes, counts = FULL if chosen.full else QUICK[system]
        sizes, counts = sorted(chosen.passages or sizes), counts if chosen.questions is None else chosen.questions
        for size in sizes:
            with tempfile.TemporaryDirectory(prefix="scale-") as folder, stand_in_models():
                write_corpus(Path(folder), size)
                asked = sorted({chosen.fixed_questions, *counts * (size == sizes[0])})
                measure(Path(folder), system, size, asked, ["--in-process"] * chosen.in_process)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        as_child(*sys.argv[2:])
    else:
        main()
