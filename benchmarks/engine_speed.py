"""What the engine itself costs: python benchmarks/engine_speed.py [index search cache plugin]

index: how fast 768-wide vectors reach the index on Ray, from a stand-in encoder that takes only an H100's time.
search: exact search through the command, against `faiss.knn` on the same vectors and cores.
cache: a small cached run with a million other calls in its cache, against the same run with none.
plugin: a copy of `ircot` as a plug-in against the built-in one, with a local reader.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from corpora import write_corpus, write_plain_questions
from timing import data_file, first_questions, index_job, record_of, run_job, stand_in_models

from sigmavortex.cache.segment import Entry
from sigmavortex.cache.shelf import Shelf, key_of
from sigmavortex.index import dense
from sigmavortex.index.parts import as_matrix, read_part
from sigmavortex.index.ranking import View
from sigmavortex.locations import PACKAGE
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
        f"{passages / (last - first):,.0f} from the first shard of texts, at {first - start:.1f} s, "
        "to the last of vectors",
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
    for cores in dict.fromkeys((1, usable_cores())):
        faiss.omp_set_num_threads(cores)
        start = time.perf_counter()
        theirs = np.vstack([faiss.knn(batch, vectors, DEPTH, faiss.METRIC_INNER_PRODUCT)[1] for batch in batches])
        peer_rate = questions / (time.perf_counter() - start)
        spans, threads = [dense.Span(0, vectors)], ThreadPoolExecutor(cores).map
        scan, start = dense.CpuScan(spans, cores, threads), time.perf_counter()
        ours = [dense.search(spans, scan, batch, DEPTH, [View()] * len(batch), threads).rows for batch in batches]
        rate = questions / (time.perf_counter() - start)
        shared = np.mean([np.isin(one, other).mean() for one, other in zip(np.vstack(ours), theirs, strict=True)])
        print(
            f"The top {DEPTH} of {passages:,} × {vectors.shape[1]} on {cores} core(s): {rate / peer_rate:.2f} times "
            f"faiss.knn's {peer_rate:,.0f} a second. {shared:.2%} of the hits are the same."
        )
    print(f"Through the command, with its rows written: {command_rate / peer_rate:.2f} times.", flush=True)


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


def plugin(folder: Path, questions: int) -> None:
    shutil.copy(PACKAGE / "methods" / "ircot.py", folder / "copied.py")
    copied = {"name": "copied", "base": "naive", "set": {"plugins.copied": {"method": "copied:ircot"}}}
    dataset = {
        "name": "hotpotqa",
        "path": first_questions(data_file("hotpotqa.json"), questions, folder / "first.json"),
    }
    job = {"datasets": [dataset], "reader": "google/flan-t5-small", "report": False}
    built_in, as_plugin = (
        run_job(job | {"systems": [system]}, folder / name, folder / f"{name} cache").seconds
        for name, system in (("built-in", "ircot"), ("plug-in", copied))
    )
    print(f"As a plug-in, ircot takes {as_plugin / built_in:.2f} times the {built_in:.0f} s of the built-in one")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["index", "search", "cache", "plugin"])
    parser.add_argument("--passages", type=int, default=1_000_000, help="to index")
    arguments = parser.parse_args()
    measurements = {
        "index": lambda folder: indexing(folder, arguments.passages),
        "search": lambda folder: search(folder, 100_000, 4096),
        "cache": lambda folder: cache(folder, 1_000_000),
        "plugin": lambda folder: plugin(folder, 64),
    }
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            measurements[part](Path(scratch))
