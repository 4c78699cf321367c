"""Everything that runs on a GPU, against its peers: python benchmarks/gpu_speed.py [PART ...]

The parts are index, reader, cross_encoders, search, calibrated and cold. Ours is timed through the command, and its
start-up, taken from a run of one item, is stated apart. Peers are timed without loading, at their best batch size.
Each part also compares our outputs with its peer's. `--size small` fits a card of 16 GB and a machine with as much
memory, and `--size trial` runs on any machine, to check the script itself.
"""

import argparse
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from corpora import write_corpus, write_plain_questions
from model_speed import at_best_batch, cosines, folder, ours, resolved, timed
from timing import data_file, first_questions, index_job, record_of, run_job

from sigmavortex.index import dense
from sigmavortex.index.parts import as_matrix, read_part
from sigmavortex.index.ranking import View
from sigmavortex.models.torch.search import HalfScan
from sigmavortex.settings.models import EncoderSpec, NliSpec, ReaderSpec, RerankerSpec
from sigmavortex.storage import Location

ON_GPU = torch.cuda.is_available()
DEVICE, HALF = ("cuda", torch.float16) if ON_GPU else ("cpu", torch.float32)
READER_TYPE = torch.bfloat16 if ON_GPU and torch.cuda.get_device_capability() >= (8, 0) else torch.float32
BERT_BASE = "intfloat/e5-base-v2"


class Sizes(NamedTuple):
    passages: int
    questions: int
    pairs: int
    searched: int
    peer_passages: int
    # The peers' batch sizes, of which the best counts.
    batches: tuple[int, ...]
    reader_batches: tuple[int, ...]


SIZES = {
    "full": Sizes(400_000, 4000, 8000, 21_000_000, 50_000, (64, 256, 1024), (32, 128)),
    "small": Sizes(100_000, 1000, 2000, 5_000_000, 10_000, (32, 128), (8, 32)),
    "trial": Sizes(40, 8, 8, 2000, 8, (4,), (4,)),
}


@contextmanager
def gpu_use() -> Iterator[list[int]]:
    """The first GPU's use in percent, five times a second. The list is filled at the end."""
    samples: list[int] = []
    query = ["nvidia-smi", "--id=0", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"]
    sampler = subprocess.Popen(query, stdout=subprocess.PIPE, text=True) if ON_GPU else None
    try:
        yield samples
    finally:
        if sampler:
            sampler.terminate()
            samples += map(int, sampler.communicate()[0].split())


def busy_share(samples: list[int]) -> str:
    """From the GPU's first work to its last."""
    return f"{np.mean(np.trim_zeros(samples)):.0f}%" if any(samples) else "none"


def job_of(place: Path, passages: int, questions: int, **more: Any) -> dict[str, Any]:
    corpus = place / f"corpus-{passages}.jsonl"
    dataset = {"name": "large", "path": write_plain_questions(place / f"asked-{questions}.jsonl", questions)}
    dataset["corpus"] = corpus if corpus.exists() else write_corpus(corpus, passages)
    return {"datasets": [dataset], "systems": ["naive"], "reader": None, "candidates": False, "report": False} | more


def cold(place: Path, command: Any, job: dict[str, Any], *options: str) -> float:
    for name in ("out", "cache"):
        shutil.rmtree(place / name, ignore_errors=True)
    return command(job, place / "out", place / "cache", *options).seconds


def contents(place: Path, count: int) -> list[str]:
    rows = pd.read_json(write_corpus(place / "texts.jsonl", count), lines=True, dtype=str)
    return (rows["title"] + "\n" + rows["text"]).tolist()


def indexing(place: Path, sizes: Sizes) -> None:
    from sentence_transformers import SentenceTransformer

    for name in (EncoderSpec().name, BERT_BASE):
        spec = resolved(EncoderSpec(name=name, precision="fp32", engine="stock"))
        model = SentenceTransformer(folder(spec), device=DEVICE).to(HALF)
        texts = [(spec.passage_prefix or "") + text for text in contents(place, sizes.peer_passages)]
        _, peer_seconds, reference = at_best_batch(model.encode, texts, sizes.batches)
        peer_rate = len(texts) / peer_seconds
        del model
        torch.cuda.empty_cache()
        start_up = cold(place, index_job, job_of(place, 1, 1, encoder=name))
        job = job_of(place, sizes.passages, 1, encoder=name)
        with gpu_use() as samples:
            rate = sizes.passages / (cold(place, index_job, job) - start_up)
        first_shard = read_part(Location.of(min(place.glob("out/*/vectors-*/*.arrow"))))
        vectors = list(map(bytes, as_matrix(first_shard["vector"])[: len(texts)]))
        print(
            f"Indexing with {name}: {rate:,.0f} a second after {start_up:.0f} s of start-up, {rate / peer_rate:.1f} "
            f"times sentence-transformers. GPU use: {busy_share(samples)}; {cosines(vectors, reference)}."
        )


def reader(place: Path, sizes: Sizes) -> None:
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    spec, corpus = ReaderSpec(), min(sizes.passages, 20_000)
    start_up = cold(place, run_job, job_of(place, corpus, 1, reader=spec.name, systems=["bm25"]))
    job = job_of(place, corpus, sizes.questions, reader=spec.name, systems=["bm25"])
    with gpu_use() as samples:
        rate = sizes.questions / (cold(place, run_job, job) - start_up)
    traces = pd.read_parquet(place / "out" / "traces").dropna(subset="prompt")
    prompts, replies = zip(*sorted(traces[["prompt", "reply"]].to_numpy(), key=lambda row: len(row[0])), strict=True)
    tokenizer, model = AutoTokenizer.from_pretrained(spec.name), AutoModelForSeq2SeqLM.from_pretrained(spec.name)
    model.to(DEVICE, READER_TYPE)

    def read(texts: list[str], batch_size: int) -> list[str]:
        answers = []
        for start in range(0, len(texts), batch_size):
            inputs = tokenizer(texts[start : start + batch_size], padding=True, return_tensors="pt").to(DEVICE)
            tokens = model.generate(**inputs, max_new_tokens=spec.max_new_tokens)
            answers += tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return answers

    _, peer_seconds, reference = at_best_batch(read, list(prompts), sizes.reader_batches)
    peer_rate = len(prompts) / peer_seconds
    same = np.mean([reply.strip() == answer.strip() for reply, answer in zip(replies, reference, strict=True)])
    print(
        f"Reading: {rate:,.1f} a second after {start_up:.0f} s of start-up and indexing, {rate / peer_rate:.1f} times "
        f"a sorted plain script. GPU use: {busy_share(samples)}; {same:.1%} of the replies are the same."
    )


def cross_encoders(place: Path, sizes: Sizes) -> None:
    """These have no command of their own, so both sides are timed without loading."""
    from sentence_transformers import CrossEncoder

    passages = contents(place, sizes.pairs)
    questions = pd.read_json(write_plain_questions(place / "asked.jsonl", sizes.pairs), lines=True)["question"]
    for kind, method, columns in (
        (NliSpec, "entail", (passages, questions)),
        (RerankerSpec, "rerank", (questions, passages)),
    ):
        spec, pairs = kind(gpus=1) if ON_GPU else kind(precision="fp32"), list(zip(*columns, strict=True))
        peer = CrossEncoder(folder(spec), device=DEVICE).to(HALF)
        predict = partial(peer.predict, activation_fn=torch.nn.Identity(), apply_softmax=kind is NliSpec)
        _, peer_seconds, reference = at_best_batch(predict, pairs, sizes.batches[:2])
        reference = reference[:, peer.config.label2id["entailment"]] if kind is NliSpec else reference
        seconds, scores = timed(partial(ours, spec, method), pairs)
        errors = np.abs(scores - reference)
        print(
            f"{spec.label}: {len(pairs) / seconds:,.0f} a second, {peer_seconds / seconds:.1f} times CrossEncoder; "
            f"scores differ by {errors.mean():.4f}, at most {errors.max():.4f}."
        )


def search(place: Path, sizes: Sizes) -> None:
    """The shards are one block of random vectors, used again and again, so that the machine needs no 64 GB file."""
    random, size = np.random.default_rng(0), min(sizes.searched, 500_000)
    block = random.standard_normal((size, 768), np.float32) / np.float32(768**0.5)
    spans = [dense.Span(start, block) for start in range(0, sizes.searched, size)]
    queries = random.standard_normal((sizes.questions, 768), np.float32) / np.float32(768**0.5)
    scan = HalfScan(spans, DEVICE)
    seconds, hits = timed(lambda batch: dense.search(spans, scan, batch, 100, [View()] * len(batch)), queries)
    on_cpu = dense.search(spans, dense.CpuScan(spans, 1), queries[:8], 100, [View()] * 8)
    print(
        f"Exact search of {sizes.searched:,} × 768, top 100, with rescoring: {len(queries) / seconds:,.0f} a second; "
        f"{(hits.rows[:8] == on_cpu.rows).mean():.1%} of eight questions' hits are the CPU's."
    )


def calibrated(place: Path, sizes: Sizes) -> None:
    cold(place, run_job, job_of(place, sizes.passages, sizes.questions, systems=["calibrated"]))
    timings = record_of(place / "out")["timings"]
    print(
        f"calibrated on {sizes.passages:,} passages: {sizes.questions / timings['questions_s']:,.0f} questions a "
        f"second, after {timings['calibration_s']:.0f} s of calibration."
    )


def cold_start(place: Path, sizes: Sizes) -> None:
    dataset = {"name": "hotpotqa", "path": first_questions(data_file("hotpotqa.json"), 8, place / "eight.json")}
    seconds = cold(place, run_job, {"datasets": [dataset], "systems": ["naive", "paper"]})
    print(f"A cold run of naive and paper on eight questions, with a reader: {seconds:.0f} s.")


PARTS = {
    "index": indexing,
    "reader": reader,
    "cross_encoders": cross_encoders,
    "search": search,
    "calibrated": calibrated,
    "cold": cold_start,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--size", choices=SIZES, default="full")
    arguments = parser.parse_args()
    if not ON_GPU and arguments.size != "trial":
        parser.error("torch finds no GPU. `--size trial` checks the script without one.")
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts:
            PARTS[part](Path(scratch), SIZES[arguments.size])
            torch.cuda.empty_cache()
