"""One search through the command, the library and `serve`: python benchmarks/interface_speed.py [--passages 10000]

Each asks real questions of a built index of real paragraphs, with a stand-in encoder, no reader and a cold cache. Times
are processor time. The command's is that of the whole run, less that of a run of one question.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil
from corpora import write_corpus, write_plain_questions
from timing import index_job, processor_seconds, stand_in_models

QUESTIONS, ALONE, BATCH = 1024, 128, 128


def in_batches_and_alone(ask: Callable[[list[str]], object], clock: Callable[[], float], folder: Path) -> str:
    texts = [json.loads(line)["question"] for line in (folder / "many.jsonl").read_text().splitlines()]
    ask(texts[:BATCH])  # the index is opened, and BM25's compiled code is loaded
    cells = []
    for asked, size in ((texts[BATCH:-ALONE], BATCH), (texts[-ALONE:], 1)):
        start = clock()
        for first in range(0, len(asked), size):
            ask(asked[first : first + size])
        cells.append(f"{1000 * (clock() - start) / len(asked):.1f}")
    return " | ".join(cells)


def library(folder: Path, system: str) -> None:
    from sigmavortex import Pipeline

    with Pipeline(folder / "corpus.jsonl", system, llm=None, cache=folder / "library", progress=False) as pipeline:
        print(in_batches_and_alone(pipeline.query_batch, time.process_time, folder))


def served(folder: Path, job: dict) -> str:
    (file := folder / "served.yaml").write_text(json.dumps(job, default=str))
    line = [sys.executable, "-m", "sigmavortex", "serve", file, "--port", "0", "--cache", folder / "served"]
    with psutil.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.findall(r"http://[\d.:]+", server.stdout.readline())[0] + "/retrieve"
            opener, headers = build_opener(ProxyHandler({})), {"Content-Type": "application/json"}

            def ask(texts: list[str]) -> None:
                opener.open(Request(url, json.dumps({"queries": texts, "topk": 5}).encode(), headers)).read()

            return in_batches_and_alone(ask, lambda: sum(server.cpu_times()[:2]), folder)
        finally:
            server.terminate()


def measure(folder: Path, passages: int, system: str) -> None:
    def job(count: int, name: str) -> dict:
        dataset = {"name": "real", "path": write_plain_questions(folder / name, count), "corpus": corpus}
        return {"datasets": [dataset], "systems": [system], "reader": None, "report": False, "index": {"path": index}}

    corpus, index = write_corpus(folder / "corpus.jsonl", passages), folder / "index"
    one, many = job(1, "one.jsonl"), job(QUESTIONS + 1, "many.jsonl")
    index_job(one, index, folder / "cache", "--in-process")
    command = 1000 * (processor_seconds(many, folder) - processor_seconds(one, folder)) / QUESTIONS
    own = subprocess.check_output([sys.executable, __file__, "--library", folder, system], text=True).strip()
    print(f"| {system} | {command:.1f} | {own} | {served(folder, one)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--passages", type=int, default=10_000)
    parser.add_argument("--library", nargs=2, help=argparse.SUPPRESS)
    chosen = parser.parse_args()
    if chosen.library:
        sys.exit(library(Path(chosen.library[0]), chosen.library[1]))
    print("| System | The command, ms a question | The library | Alone | `serve` | Alone |")
    for name in ("bm25", "naive"):
        with tempfile.TemporaryDirectory() as scratch, stand_in_models():
            measure(Path(scratch), chosen.passages, name)
