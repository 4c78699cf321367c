"""What the engine can carry when models cost next to nothing: python benchmarks/engine_speed.py [index search cache]

index: how fast 768-wide vectors reach the index on Ray, from a stand-in encoder that takes only an H100's time.
search: exact search through the command, against `faiss.knn` on the same vectors and cores.
cache: a small cached run with a million other calls in its cache, against the same run with none.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from corpora import write_corpus, write_plain_questions
from timing import index_job, record_of, run_job, stand_in_models

from sigmavortex.cache.segment import Entry
from sigmavortex.cache.shelf import Shelf, key_of
from sigmavortex.index import dense
from sigmavortex.index.parts import as_matrix, read_part
from sigmavortex.index.ranking import View
from sigmavortex.machine import usable_cores
from sigmavortex.storage import Location

WIDE_ENCODER = "intfloat/e5-base-v2"
DEPTH, QUERIES_AT_ONCE = 200, 128


def job_of(folder: Path, passages: int, questions: int) -> dict:
    corpus = write_corpus(folder / "corpus.jsonl", passages)
    dataset = {"name": "large", "path": write_plain_questions(folder / "asked.jsonl", questions), "corpus": corpus}
    return {"datasets": [dataset], "systems": ["naive"], "reader": None, "candidates": False, "report": False}


def indexing(folder: Path, passages: int) -> None:
    job = job_of(folder, passages, 1) | {"encoder": WIDE_ENCODER}
    with stand_in_models():
        start = time.time()
        seconds = index_job(job, folder / "index", folder / "cache").seconds
    first = min(file.stat().st_mtime for file in folder.glob("index/*/passages/*.arrow"))
    last = max(file.stat().st_mtime for file in folder.glob("index/*/vectors-*/*.arrow"))
    print(
        f"Indexing {passages:,} passages: {passages / seconds:,.0f} a second over the whole command, and "
        f"{passages / (last - first):,.0f} from the first shard of texts, at {first - start:.1f} s, to the last of vectors",
        flush=True,
    )


def search(folder: Path, passages: int, questions: int) -> None:
    from concurrent.futures import ThreadPoolExecutor

    import faiss

    job = job_of(folder, passages, questions) | {"index": {"path": folder / "index"}}
    with stand_in_models():
        index_job(job, folder / "index", folder / "cache")
        run_job(job, folder / "run", folder / "cache", "--in-process")
    command_rate = questions / record_of(folder / "run")["timings"]["questions_s"]

    files = sorted(folder.glob("index/*/vectors-*/*.arrow"))
    vectors = np.vstack([as_matrix(read_part(Location.of(file))["vector"]) for file in files])
    queries = np.random.default_rng(0).standard_normal((questions, vectors.shape[1]), np.float32)
    batches = np.array_split(queries / np.linalg.norm(queries, axis=1, keepdims=True), questions // QUERIES_AT_ONCE)
    start = time.perf_counter()
    theirs = np.vstack([faiss.knn(batch, vectors, DEPTH, faiss.METRIC_INNER_PRODUCT)[1] for batch in batches])
    peer_rate = questions / (time.perf_counter() - start)

    spans, threads = [dense.Span(0, vectors)], ThreadPoolExecutor(usable_cores()).map
    scan, start = dense.CpuScan(spans, usable_cores(), threads), time.perf_counter()
    ours = np.vstack(
        [dense.search(spans, scan, batch, DEPTH, [View()] * len(batch), threads).rows for batch in batches]
    )
    rate = questions / (time.perf_counter() - start)
    shared = np.mean(
        [len({*one} & {*other}) / DEPTH for one, other in zip(ours.tolist(), theirs.tolist(), strict=True)]
    )
    print(
        f"The top {DEPTH} of {passages:,} × {vectors.shape[1]}: faiss.knn {peer_rate:,.0f} a second. Ours "
        f"{rate / peer_rate:.2f} times that, and {command_rate / peer_rate:.2f} times through the command, with its "
        f"rows written. {shared:.2%} of the hits are the same.",
        flush=True,
    )


def cache(folder: Path, calls: int) -> None:
    job = {"datasets": ["demo"], "systems": ["naive"], "reader": None, "report": False}

    def best_seconds() -> float:
        times = []
        for _ in range(5):
            shutil.rmtree(folder / "run", ignore_errors=True)
            times.append(run_job(job, folder / "run", folder / "cache", "--in-process").seconds)
        return min(times)

    alone, [place] = best_seconds(), folder.glob("cache/calls-*/encoder-*/encode_queries")
    shelf, entry = Shelf(Location.of(place)), Entry(bytes(1536), 0.0)
    for start in range(0, calls, 1000):
        shelf.put({key_of(number): entry for number in range(start, start + 1000)})
        shelf.flush()
    among_many, files = best_seconds(), len(list(place.iterdir()))
    print(f"A cached run takes {among_many / alone:.2f} times as long beside {calls:,} other calls, in {files} files")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["index", "search", "cache"])
    parser.add_argument("--passages", type=int, default=1_000_000, help="to index")
    arguments = parser.parse_args()
    measurements = {
        "index": lambda folder: indexing(folder, arguments.passages),
        "search": lambda folder: search(folder, 100_000, 4096),
        "cache": lambda folder: cache(folder, 1_000_000),
    }
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            measurements[part](Path(scratch))
