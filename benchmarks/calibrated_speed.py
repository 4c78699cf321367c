"""The rate of `calibrated` on a large corpus of passages of real length, as a ratio to `naive` on the same corpus.

    SIGMAVORTEX_DATA=DIR python benchmarks/calibrated_speed.py [--passages 100000] [--questions 250] [--keep FOLDER]

The corpus holds every paragraph of dev/ and fit/, and then copies of those of fit/ in which the rarer names are
exchanged, so that a copy has the length, the words and the links of real text. The questions are the first of each
file of dev/. Every run is a `sigmavortex run` command without a reader, on a cache of its own that starts empty.
A run of one question a data set is subtracted, which leaves out start-up and calibration.

Encoding the corpus takes most of the time. With --keep, the corpus and its index stay for the next use.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from corpora import FILES, write_corpus
from timing import data_file, processor_seconds_of_commands, run_job, timed

from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    questions: int
    recall: float


def write_questions(path: Path, per_file: int) -> None:
    """One file, with each question's gold paragraphs."""
    with path.open("w") as file:
        for name in FILES:
            dataset = load_dataset(DatasetSpec(name="real", path=data_file(name), limit=per_file))
            by_id = {passage.id: passage for passage in dataset.passages()}
            for question in dataset.questions:
                gold = [by_id[key]._asdict() | {"is_supporting": True} for key in question.gold_ids]
                print(json.dumps({"question": question.text, "paragraphs": gold}), file=file)


def job_of(folder: Path, system: str, per_file: int) -> dict[str, Any]:
    write_questions(questions := folder / f"questions-{per_file}.jsonl", per_file)
    return {
        "datasets": [{"name": "large", "path": str(questions), "corpus": str(folder / "corpus.jsonl")}],
        "systems": [system],
        "index": {"path": str(folder / "index")},
        "reader": None,
        "candidates": False,
        "report": False,
    }


def cost_of(job: dict[str, Any]) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        before = processor_seconds_of_commands()
        seconds = run_job(job, Path(scratch, "run"), Path(scratch, "cache"), "--in-process").seconds
        recall = pd.read_parquet(Path(scratch, "run", "queries"))["recall_at_5"]
        return Cost(seconds, processor_seconds_of_commands() - before, len(recall), recall.mean())


def measure(folder: Path, passages: int, per_file: int) -> None:
    if not (folder / "corpus.jsonl").exists():
        write_corpus(folder / "corpus.jsonl", passages)
    (folder / "index.yaml").write_text(json.dumps(job_of(folder, "calibrated", 1)))
    places = "--out", folder / "index", "--cache", folder / "cache"
    timed("-m", "sigmavortex", "index", folder / "index.yaml", *places, "--in-process")
    rates = {}
    for system in ("naive", "calibrated"):
        start_up, whole = (cost_of(job_of(folder, system, size)) for size in (1, per_file))
        questions = whole.questions - start_up.questions
        rates[system] = questions / (whole.processor_seconds - start_up.processor_seconds)
        print(
            f"{system}: {questions / (whole.seconds - start_up.seconds):.0f} questions a second, "
            f"{rates[system]:.0f} a processor second, after {start_up.seconds:.1f} s of start-up and calibration. "
            f"Recall@5 is {whole.recall:.1%}."
        )
    print(f"By processor time, calibrated runs at {rates['calibrated'] / rates['naive']:.2f} times the rate of naive.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--questions", type=int, default=250, help="from each of the four files")
    parser.add_argument("--keep", type=Path, help="a folder for the corpus and its index")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        place = (arguments.keep or Path(temporary)).absolute()
        place.mkdir(parents=True, exist_ok=True)
        measure(place, arguments.passages, arguments.questions)
