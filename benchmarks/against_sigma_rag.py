"""A σ-sweep with a reader against the `sigma-rag` package, run once per point: python benchmarks/against_sigma_rag.py

Needs `pip install --no-deps sigma-rag`. Both sides have their index built, and use the same reader and prompt. The
peer's models are loaded before its clock starts; ours is the whole command.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
from sigma_rag import SigmaIndex, SigmaRetriever
from timing import data_file, first_questions, run_job
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from sigmavortex.datasets.loading import Dataset, load_dataset
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import ReaderSpec

POINTS = [step / 2 for step in range(13)]


def peer(dataset: Dataset) -> tuple[float, list[str | None]]:
    index = SigmaIndex(chunk_size=100_000).add_documents([each.content for each in dataset.passages()]).calibrate()
    reader, template = ReaderSpec(), Settings().prompt.with_context
    tokenizer, model = AutoTokenizer.from_pretrained(reader.name), AutoModelForSeq2SeqLM.from_pretrained(reader.name)
    tokenizer.truncation_side = "left"

    def answer(question: str, n: float) -> str | None:
        if not (found := SigmaRetriever(index, n_sigma=n, max_results=5).retrieve(question).significant):
            return None
        prompt = template.format(context="\n\n".join(each.chunk.text for each in found), question=question)
        inputs = tokenizer(prompt, return_tensors="pt", truncation=True, max_length=1024)
        return tokenizer.decode(
            model.generate(**inputs, max_new_tokens=reader.max_new_tokens)[0], skip_special_tokens=True
        )

    start = time.perf_counter()
    with torch.inference_mode():
        answers = [answer(question.text, n) for n in POINTS for question in dataset.questions]
    return time.perf_counter() - start, answers


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=30)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        file = first_questions(data_file("hotpotqa.json"), parser.parse_args().questions, folder / "hotpotqa.json")
        job = {"datasets": [{"name": "hotpotqa", "path": file}], "systems": ["sigma_rag"], "report": False}
        run_job(job | {"reader": None}, folder / "index", folder / "cache")
        seconds = run_job(job | {"sweep": {"sigma.n": POINTS}}, folder / "swept", folder / "cache").seconds
        rows = pd.read_parquet(folder / "swept" / "queries").merge(
            pd.read_parquet(folder / "swept" / "configs")[["config_id", "sigma.n"]]
        )
        peer_seconds, theirs = peer(load_dataset(DatasetSpec(name="hotpotqa", path=file)))
    same = (rows.sort_values("sigma.n", kind="stable")["answer"].fillna("") == [each or "" for each in theirs]).mean()
    print(f"sigma-rag {peer_seconds:.0f} s, sigmavortex {seconds:.0f} s: {peer_seconds / seconds:.1f} times as fast")
    print(f"The same answer, or none, in {same:.1%} of {len(rows)} rows")
