"""Search against its peers, on one core: python benchmarks/search_speed.py [bm25] [--folder KEPT]

bm25: against bm25s with numba, on wide/wikipedia.parquet with the questions of dev/. Both are given tokens.
Times are processor time, and the best of three rounds. `--folder` keeps the indices for the next time.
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
from corpora import FILES
from timing import data_file, index_job

from sigmavortex.datasets.loading import load_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.executors.services import ShardRouter
from sigmavortex.index.fields import terms
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.ranking import View
from sigmavortex.index.sharded import ShardedIndex
from sigmavortex.settings.stages import Bm25
from sigmavortex.storage import Location

BLOCK = 128


def real_questions() -> list[str]:
    specs = (DatasetSpec(name="real", path=data_file(name)) for name in FILES)
    return [question.text for spec in specs for question in load_questions(spec)]


def milliseconds(search: Callable[[Any], np.ndarray], queries: Sequence[Any], size: int) -> tuple[float, np.ndarray]:
    """For each query, in batches of `size`, and what was found."""
    rounds = []
    for _ in range(3):
        start = time.process_time()
        found = [search(queries[first : first + size]) for first in range(0, len(queries), size)]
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
        ours, scores = milliseconds(
            lambda batch, k=k: index.match("terms", batch, k, [View()] * len(batch), Bm25()).scores, keys, size
        )
        print(
            f"BM25's top {k} of {index.size:,}, {size} at a time: {ours:.2f} ms a question, {theirs / ours:.2f} times "
            f"bm25s's {theirs:.2f}. {np.isclose(scores.clip(0), expected, rtol=1e-4).mean():.2%} of the scores agree.",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["bm25", "dense"])
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if "bm25" in arguments.parts:
            bm25(arguments.folder or Path(scratch))
