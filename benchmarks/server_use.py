"""How full a model server is kept, beside FlashRAG, and what an outage and a rate limit cost.

    python benchmarks/server_use.py [single sweep ircot flashrag faults]

The server is a stub on loopback with log-normal latency. Both sides may have 256 requests in flight, search the same
vectors, and encode their questions with MiniLM. Each is one command, timed from its start, with the index built.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from corpora import write_corpus, write_plain_questions
from flashrag_peer import FlashRag
from slow_server import SlowServer, slow_server
from timing import index_job, record_of, run_job, timed

CONCURRENCY = 256
EXECUTORS = {"on Ray": [], "in process": ["--in-process"]}
IRCOT_CALLS = 3


def prepare(folder: Path, passages: int) -> None:
    """Our index, and the same vectors and passages in FlashRAG's files."""
    import faiss
    import pandas as pd

    from sigmavortex.index.parts import as_matrix, read_part
    from sigmavortex.storage import Location

    rows = pd.read_json(write_corpus(folder / "passages.jsonl", passages), lines=True, dtype=str)
    corpus = pd.DataFrame({"id": rows.index.astype(str), "contents": rows["title"] + "\n" + rows["text"]})
    corpus.to_json(folder / "corpus.jsonl", orient="records", lines=True)
    (folder / "questions").mkdir()
    index_job(job_of(folder, 1) | {"reader": None}, folder / "index", folder / "index cache")
    [file] = folder.glob("index/*/vectors-*/*.arrow")
    vectors = as_matrix(read_part(Location.of(file))["vector"])
    flat = faiss.IndexFlatIP(vectors.shape[1])
    flat.add(vectors)
    faiss.write_index(flat, str(folder / "minilm_Flat.index"))


def job_of(folder: Path, questions: int) -> dict[str, Any]:
    path = write_plain_questions(folder / "questions" / "test.jsonl", questions)
    dataset = {"name": "questions", "path": path, "corpus": folder / "passages.jsonl"}
    return {"datasets": [dataset], "systems": ["naive"], "index": {"path": folder / "index"}, "report": False}


def ours(folder: Path, server: SlowServer, job: dict[str, Any], options: list[str]) -> tuple[float, dict[str, Any]]:
    for name in ("run", "cache"):
        shutil.rmtree(folder / name, ignore_errors=True)
    reader = {"name": "stub", "base_url": server.url, "concurrency": CONCURRENCY}
    seconds = run_job(job | {"reader": reader}, folder / "run", folder / "cache", *options).seconds
    return seconds, record_of(folder / "run")


def report(name: str, server: SlowServer, seconds: float, is_iterative: bool) -> None:
    share = server.mean_in_flight(CONCURRENCY, is_iterative) / CONCURRENCY
    print(f"{name}: {len(server.answered):,} requests in {seconds:.0f} s, {share:.0%} in flight", flush=True)


def in_both_executors(folder: Path, name: str, job: dict[str, Any]) -> None:
    for executor, options in EXECUTORS.items():
        with slow_server() as server:
            report(f"{name}, {executor}", server, ours(folder, server, job, options)[0], name == "ircot")


def flashrag(folder: Path, pipeline: str, url: str) -> None:
    from sigmavortex.models import resolving
    from sigmavortex.models.sources import files
    from sigmavortex.settings.models import EncoderSpec

    peer = FlashRag(folder, "minilm", str(files.fetch(resolving.resolve(EncoderSpec(), on_gpu=False))), 64)
    from flashrag.pipeline import IRCOTPipeline, SequentialPipeline

    config = peer.served_config(url, CONCURRENCY)
    runner = IRCOTPipeline(config, max_iter=IRCOT_CALLS) if pipeline == "ircot" else SequentialPipeline(config)
    runner.run(peer.questions(config))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["single", "sweep", "ircot", "flashrag", "faults"])
    parser.add_argument("--questions", type=int, default=6000, help="for a single run")
    parser.add_argument("--passages", type=int, default=5000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, questions = Path(scratch), arguments.questions
        prepare(folder, arguments.passages)
        if "single" in arguments.parts:
            in_both_executors(folder, "naive", job_of(folder, questions))
        if "sweep" in arguments.parts:
            in_both_executors(folder, "sweep", job_of(folder, questions // 5) | {"sweep": {"top_k": [1, 2, 3, 4, 5]}})
        if "ircot" in arguments.parts:
            ircot = {"systems": ["ircot"], "set": {"ircot.steps": IRCOT_CALLS - 1}}
            in_both_executors(folder, "ircot", job_of(folder, questions // IRCOT_CALLS) | ircot)
        for pipeline, count in (("naive", questions), ("ircot", questions // IRCOT_CALLS)):
            if "flashrag" in arguments.parts:
                job_of(folder, count)
                with slow_server() as server:
                    seconds = timed(__file__, "--peer", folder, pipeline, server.url).seconds
                    report(f"FlashRAG's {pipeline}", server, seconds, pipeline == "ircot")
        faults = {"an outage of 60 s": {"outage": (2, 62)}, "400,000 tokens a minute": {"tokens_per_minute": 400_000}}
        for name, fault in faults.items() if "faults" in arguments.parts else ():
            with slow_server(**fault) as server:
                seconds, record = ours(folder, server, job_of(folder, 1500), [])
            tokens = sum(len(json.dumps(request.messages)) for request in server.answered) // 4
            print(
                f"With {name}: {record['failed']} of {record['rows']:,} rows failed, in {seconds:.0f} s. The server "
                f"refused {server.refused:,} requests, and took about {tokens:,} tokens.",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        flashrag(Path(sys.argv[2]), *sys.argv[3:])
    else:
        main()
