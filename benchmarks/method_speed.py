"""What a user's method costs beyond its models: python benchmarks/method_speed.py [--questions 4096]

The method searches 2,000 real paragraphs once and asks the reader once, and its traces are written. The models are
stand-ins that cost next to nothing, and the cache is cold. A question's time is the processor time of the whole command
with `--in-process`, less that of a run of one question. The built-in system makes the same two calls.
"""

import argparse
import tempfile
from pathlib import Path

from corpora import write_corpus, write_plain_questions
from timing import index_job, processor_seconds, stand_in_models

METHOD = """
from sigmavortex import Answer

def two_calls(query):
    passages = query.search(k=5)
    return Answer(query.generate(f"Question: {query.text}\\\\nAnswer:", passages).text, passages)
"""


def job_of(folder: Path, system: object, questions: Path) -> dict:
    dataset = {"name": "small", "path": questions, "corpus": folder / "corpus.jsonl"}
    job = {"datasets": [dataset], "systems": [system], "traces": True, "candidates": False, "report": False}
    return job | {"index": {"path": folder / "index"}}


def measure(folder: Path, count: int) -> None:
    write_corpus(folder / "corpus.jsonl", 2000)
    (folder / "own_method.py").write_text(METHOD)
    one, many = (write_plain_questions(folder / f"{size}.jsonl", size) for size in (1, count + 1))
    for base in ("naive", "bm25"):
        method = {"name": "own", "base": base, "set": {"plugins.own": {"method": "own_method:two_calls"}}}
        index_job(job_of(folder, method, one), folder / "index", folder / "cache", "--in-process")
        costs = []
        for system in (method, base):
            whole, start = (processor_seconds(job_of(folder, system, file), folder) for file in (many, one))
            costs.append(1000 * (whole - start) / count)
        print(f"Over `{base}`, the method takes {costs[0]:.2f} ms a question, and `{base}` itself {costs[1]:.2f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--questions", type=int, default=4096)
    with tempfile.TemporaryDirectory() as scratch, stand_in_models():
        measure(Path(scratch), parser.parse_args().questions)
