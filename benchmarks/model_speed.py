"""Encoding, indexing and NLI against their peers, on the same inputs: python benchmarks/model_speed.py

Loading is outside the clock. A peer runs all inputs at each of its batch sizes, and its best time counts.
"""

import argparse
import multiprocessing
import os
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
from timing import data_file

from sigmavortex.chat.messages import PASSAGE_SEPARATOR
from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.executors.replicas import batch_limit
from sigmavortex.machine import usable_cores
from sigmavortex.models import resolving
from sigmavortex.models.host import ModelHost
from sigmavortex.models.parser import features
from sigmavortex.models.sources import files, spacy_source
from sigmavortex.settings.models import EncoderSpec, ModelSpec, NliSpec, ParserSpec

Work = Callable[[Sequence[Any]], Any]

CPU_BATCHES = (1, 8, 32)
NLI_BATCHES = (1, 4)
PARSER_CHUNK = 64


@cache
def resolved(spec: ModelSpec) -> ModelSpec:
    spec = resolving.resolve(spec, on_gpu=bool(spec.gpus))
    resolving.prepare(spec)
    return spec


@cache
def host(spec: ModelSpec) -> ModelHost:
    return ModelHost(resolved(spec))


def ours(spec: ModelSpec, method: str, inputs: Sequence[Any]) -> list[Any]:
    """In batches and lanes, as the model's queue would give them."""
    size = batch_limit(resolved(spec), method)
    batches = [inputs[start : start + size] for start in range(0, len(inputs), size)]
    with ThreadPoolExecutor(host(spec).lanes()) as lanes:
        return [served.output for batch in lanes.map(partial(host(spec).run, method), batches) for served in batch]


def folder(spec: ModelSpec) -> str:
    return str(files.fetch(resolved(spec)))


def timed(work: Work, inputs: Sequence[Any]) -> tuple[float, Any]:
    work(inputs[:2])
    start = time.perf_counter()
    outputs = work(inputs)
    return time.perf_counter() - start, outputs


def at_best_batch(work: Callable[..., Any], inputs: Sequence[Any], sizes: Sequence[int]) -> tuple[int, float, Any]:
    runs = [(size, *timed(partial(work, batch_size=size), inputs)) for size in sizes]
    return min(runs, key=lambda run: run[1])


def report(work: str, count: int, peer: str, peer_seconds: float, seconds: float, agreement: str) -> None:
    rates = f"{count / seconds:.1f}/s against {count / peer_seconds:.1f}/s ({peer})"
    print(f"{work}: {peer_seconds / seconds:.2f}x, {rates}; {agreement}", flush=True)


def cosines(vectors: Sequence[bytes], reference: Any) -> str:
    rows = np.frombuffer(b"".join(vectors), np.float32).reshape(len(vectors), -1)
    values = (rows * reference).sum(1) / np.linalg.norm(np.asarray(reference, np.float32), axis=1)
    return f"cosine to the peer's vectors {values.mean():.4f}, least {values.min():.4f}"


def encoding(texts: list[str], specs: Sequence[EncoderSpec]) -> None:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder(specs[0]), device="cpu").float()
    size, peer_seconds, reference = at_best_batch(model.encode, texts, CPU_BATCHES)
    peer = f"sentence-transformers fp32, batch {size}"
    for spec in specs:
        seconds, vectors = timed(partial(ours, spec, "encode_passages"), texts)
        work = f"Encoding, {spec.name.rpartition('/')[2]} {resolved(spec).precision}"
        report(work, len(texts), peer, peer_seconds, seconds, cosines(vectors, reference))


def load_parser(all_loaded: Any) -> None:
    ours(ParserSpec(), "parse", ["Load the model."])
    all_loaded.wait()


def indexing(texts: list[str]) -> None:
    """Both sides take the same features from a parse."""
    import spacy
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder(EncoderSpec()), device="cpu")
    nlp = spacy.load(spacy_source.fetch(ParserSpec().name))
    peer_seconds, reference = timed(lambda texts: [(model.encode(text), features(nlp(text))) for text in texts], texts)

    parse = partial(ours, ParserSpec(), "parse")
    os.environ["OMP_NUM_THREADS"] = "1"  # for the parsers' processes, as Ray sets it for its actors
    cores, context = usable_cores(), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(cores, context, load_parser, (context.Barrier(cores),)) as parsers:
        list(parsers.map(parse, [["Start a parser."]] * cores))

        def index(texts: Sequence[str]) -> tuple[list[bytes], list[Any]]:
            chunks = [texts[start : start + PARSER_CHUNK] for start in range(0, len(texts), PARSER_CHUNK)]
            parses = parsers.map(parse, chunks)
            return ours(EncoderSpec(), "encode_passages", texts), list(chain.from_iterable(parses))

        seconds, (vectors, parses) = timed(index, texts)
    same = sum(parse == peer for parse, (_, peer) in zip(parses, reference, strict=True))
    agreement = f"{cosines(vectors, [vector for vector, _ in reference])}; {same} of {len(texts)} parses equal"
    report("Indexing for paper", len(texts), "one text at a time", peer_seconds, seconds, agreement)


def nli(pairs: list[tuple[str, str]], count: int) -> None:
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(folder(NliSpec()), device="cpu")
    # The peer would truncate a longer pair, where ours scores all its windows.
    pairs = [pair for pair in pairs if len(model.tokenizer(*pair).input_ids) <= model.max_seq_length][:count]
    size, peer_seconds, reference = at_best_batch(partial(model.predict, apply_softmax=True), pairs, NLI_BATCHES)
    for spec in (NliSpec(), NliSpec(precision="fp32")):
        seconds, scores = timed(partial(ours, spec, "entail"), pairs)
        errors = np.abs(scores - reference[:, model.config.label2id["entailment"]])
        agreement = f"probabilities differ by {errors.mean():.4f}, at most {errors.max():.4f}"
        peer = f"CrossEncoder fp32, batch {size}"
        report(f"NLI, {resolved(spec).precision}", len(pairs), peer, peer_seconds, seconds, agreement)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passages", type=int, default=512)
    parser.add_argument("--pairs", type=int, default=32)
    arguments = parser.parse_args()

    dataset = load_dataset(DatasetSpec(name="hotpotqa", path=data_file("hotpotqa.json")))
    contents = {passage.id: passage.content for passage in dataset.passages()}
    texts = random.Random(0).sample(list(contents.values()), len(contents))
    pairs = [
        (PASSAGE_SEPARATOR.join(contents[gold] for gold in question.gold_ids), f"{question.text} {question.answers[0]}")
        for question in dataset.questions
    ]

    import torch

    torch.set_num_threads(usable_cores())
    print(f"HotpotQA, {usable_cores()} cores")
    encoding(texts[: arguments.passages], [EncoderSpec(), EncoderSpec(precision="fp32")])
    indexing(texts[: arguments.passages])
    nli(pairs, arguments.pairs)


if __name__ == "__main__":
    main()
