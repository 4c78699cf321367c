"""Search against its peers, on one core: python benchmarks/search_speed.py [bm25 dense] [--folder KEPT]

bm25: against bm25s with numba, on wide/wikipedia.parquet with the questions of dev/. Both are given tokens.
dense: compact codes against FAISS's `IndexFlatIP`, with MiniLM. The share of the exact hits is taken on `--passages`
real ones, or on those of `--vectors`. The speed is taken on 300,000, for which those are repeated with noise.
Times are processor time, and the best of three rounds. `--folder` keeps the indices and vectors for the next time.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from corpora import FILES, passages_of
from model_speed import ours
from timing import data_file, index_job

from sigmavortex.datasets.loading import load_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.executors.services import ShardRouter
from sigmavortex.index.approximate import ApproximateScan, train
from sigmavortex.index.dense import CpuScan, Span, search
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.lexical.fields import terms
from sigmavortex.index.parts import as_matrix, read_part
from sigmavortex.index.ranking import View
from sigmavortex.index.sharded import ShardedIndex
from sigmavortex.model_io import unit_length, unpack_vectors
from sigmavortex.settings.models import EncoderSpec
from sigmavortex.settings.stages import COMPACT, Bm25
from sigmavortex.storage import Location

BLOCK = 128


def real_questions() -> list[str]:
    specs = (DatasetSpec(name="real", path=data_file(name)) for name in FILES)
    return [question.text for spec in specs for question in load_questions(spec)]


def milliseconds(find: Callable[[Any], np.ndarray], queries: Sequence[Any], size: int) -> tuple[float, np.ndarray]:
    """For each query, in batches of `size`, and what was found."""
    rounds = []
    for _ in range(3):
        start = time.process_time()
        found = [find(queries[first : first + size]) for first in range(0, len(queries), size)]
        rounds.append(time.process_time() - start)
    return 1000 * min(rounds) / len(queries), np.vstack(found)


def bm25(folder: Path) -> None:
    import bm25s
    import Stemmer

    corpus, questions = data_file("nq.jsonl").parents[1] / "wide" / "wikipedia.parquet", real_questions()
    dataset = {"name": "wikipedia", "path": data_file("nq.jsonl"), "corpus": corpus}
    index_job({"datasets": [dataset], "systems": ["bm25"]}, folder / "words", folder / "cache", "--in-process")
    [stored] = (IndexFolder.open(Location.of(manifest.parent)) for manifest in folder.glob("words/*/index.json"))
    index = ShardedIndex(stored, ShardRouter(is_beside_shards=True))

    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    if not (folder / "bm25s").exists():
        table, peer = pd.read_parquet(corpus), bm25s.BM25(backend="numba")
        peer.index(bm25s.tokenize(list(table["title"] + "\n" + table["text"]), **options), show_progress=False)
        peer.save(folder / "bm25s")
    peer = bm25s.BM25.load(folder / "bm25s")
    tokens, keys = bm25s.tokenize(questions, return_ids=False, **options), [Counter(terms(text)) for text in questions]
    for k, size in ((10, BLOCK), (200, BLOCK), (10, 1), (200, 1)):
        theirs, expected = milliseconds(
            lambda batch, k=k: peer.retrieve(batch, k=k, show_progress=False, n_threads=1).scores, tokens, size
        )
        own, scores = milliseconds(
            lambda batch, k=k: index.match("terms", batch, k, [View()] * len(batch), Bm25()).scores, keys, size
        )
        # We drop the few repeated passages, which moves the mean length a little.
        print(
            f"BM25's top {k} of {index.size:,}, {size} at a time: {own:.2f} ms a question, {theirs / own:.2f} times "
            f"bm25s's {theirs:.2f}. {np.isclose(scores.clip(0), expected, rtol=1e-2).mean():.2%} are within 1%.",
            flush=True,
        )


def encoded(file: Path, method: str, texts: Callable[[], list[str]]) -> np.ndarray:
    if not file.exists():
        np.save(file, unpack_vectors(ours(EncoderSpec(), method, texts())))
    return np.load(file)


def dense(folder: Path, count: int, stored: Path | None) -> None:
    import faiss

    def passages() -> list[str]:
        table = pd.read_parquet(data_file("nq.jsonl").parents[1] / "wide" / "wikipedia.parquet")
        paragraphs = [passage.content for passage in passages_of("dev") + passages_of("fit")]
        return list(dict.fromkeys([*paragraphs, *(table["title"] + "\n" + table["text"])]))[:count]

    if stored:
        real = np.vstack([as_matrix(read_part(Location.of(file))["vector"]) for file in sorted(stored.glob("*.arrow"))])
    else:
        real = encoded(folder / "passages.npy", "encode_passages", passages)
    queries = encoded(folder / "questions.npy", "encode_queries", real_questions)
    random = np.random.default_rng(0)
    noise = random.standard_normal((300_000, real.shape[1]), np.float32) / 30
    faiss.omp_set_num_threads(1)
    for vectors in (real, unit_length(np.resize(real, noise.shape) + noise)):
        spans = [Span(start, vectors[start : start + 100_000]) for start in range(0, len(vectors), 100_000)]
        codes = [(start, train(held, COMPACT)) for start, held in spans]
        scan, flat = ApproximateScan(codes), faiss.IndexFlatIP(real.shape[1])
        flat.add(vectors)

        def compact(batch: np.ndarray, spans: list[Span] = spans, scan: ApproximateScan = scan) -> np.ndarray:
            return search(spans, scan, batch, 10, [View()] * len(batch)).rows

        if vectors is real:
            exact = search(spans, CpuScan(spans, 1), queries, 10, [View()] * len(queries)).rows
            share = (exact[:, :, None] == compact(queries)[:, None]).any(axis=2).mean()
            smaller = vectors.nbytes / sum(held.nbytes for _, held in codes)
            print(
                f"{share:.3%} of the exact top 10 of {len(real):,} for {len(queries):,} questions, in 1/{smaller:.1f}"
            )
            continue
        # FAISS uses matrix products only for a batch of several hundred.
        for size, asked in ((1, queries[::100]), (512, queries[::4][:512])):
            theirs, _ = milliseconds(lambda batch, flat=flat: flat.search(batch, 10)[1], asked, size)
            own, _ = milliseconds(compact, asked, size)
            print(f"{size} at a time: {own:.2f} ms a question, {theirs / own:.1f} times IndexFlatIP's {theirs:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["bm25", "dense"])
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--passages", type=int, default=50_000)
    parser.add_argument("--vectors", type=Path, help="the folder vectors-* of an index with the default encoder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if "bm25" in arguments.parts:
            bm25(arguments.folder or Path(scratch))
        if "dense" in arguments.parts:
            dense(arguments.folder or Path(scratch), arguments.passages, arguments.vectors)
