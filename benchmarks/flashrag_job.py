"""Whether the built-in job `flashrag` finds and sends what FlashRAG does, on an index that FlashRAG built.

    python benchmarks/flashrag_job.py [--questions 100]

It needs FlashRAG: see flashrag_peer.py. The corpus is the paragraphs of the first HotpotQA questions, written as in
FlashRAG's Wikipedia file, where a title of several words stands in quotation marks. The reader is a stub.
"""

import argparse
import json
import os
import runpy
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from flashrag_peer import FlashRag, ids_in
from slow_server import SlowServer, slow_server
from timing import data_file, first_questions, timed

from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.models import resolving
from sigmavortex.models.sources import files
from sigmavortex.settings.models import EncoderSpec


def write_files(folder: Path, questions: int) -> None:
    file = first_questions(data_file("hotpotqa.json"), questions, folder / "hotpotqa.json")
    dataset = load_dataset(DatasetSpec(name="hotpotqa", path=file))
    contents = [f'"{title}"\n{text}' if " " in title else f"{title}\n{text}" for _, title, text in dataset.passages()]
    corpus = pd.DataFrame({"id": map(str, range(len(contents))), "contents": contents})
    corpus.to_json(folder / "corpus.jsonl", orient="records", lines=True)
    asked = [{"id": one.id, "question": one.text, "golden_answers": one.answers} for one in dataset.questions]
    (folder / "questions").mkdir()
    pd.DataFrame(asked).to_json(folder / "questions" / "test.jsonl", orient="records", lines=True)


def prompts_sent_to(server: SlowServer) -> dict[str, list[list[str]]]:
    """By question. A corpus's titles lose their quotation marks here, and texts the white space at their ends."""
    return {
        request.question.strip(): [message["content"].replace('"', "").split() for message in request.messages]
        for request in server.answered
    }


def compare(folder: Path) -> None:
    encoder = resolving.resolve(EncoderSpec(name="intfloat/e5-base-v2", precision="fp32"), on_gpu=False)
    peer = FlashRag(folder, "e5", str(files.fetch(encoder)), batch=4)
    peer.build_index(max_length=512)
    import flashrag
    from flashrag.pipeline import SequentialPipeline

    with slow_server(0) as server:
        config = peer.served_config(server.url, 8)
        theirs = ids_in(SequentialPipeline(config).run(peer.questions(config)))
    their_prompts = prompts_sent_to(server)

    dataset = {"name": "hotpotqa", "path": "questions/test.jsonl", "corpus": "corpus.jsonl"}
    script = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "flashrag_prompts.py"))
    prompts = script["standard_prompts"](Path(flashrag.__file__).parent)
    os.chdir(folder)
    for file in (peer.index_file, folder / "emb_e5.memmap"):
        job = ["flashrag", f"datasets={json.dumps([dataset])}", "systems=[naive]", "--cache", f"cache {file.name}"]
        timed("-m", "sigmavortex", "index", *job, "--embeddings", file, "--out", f"index {file.name}")
        with slow_server(0) as server:
            changes = [f"index.path=index {file.name}", f"reader.base_url={server.url}"]
            changes += [f"{name}={json.dumps(text)}" for name, text in prompts.items()]
            timed("-m", "sigmavortex", "run", *job, *changes, "--out", run := folder / f"run {file.name}")
        source_ids = pd.read_parquet(run / "passages").set_index("passage_id")["source_id"]
        ours = [source_ids[ids].tolist() for ids in pd.read_parquet(run / "queries")["context_ids"]]
        same_ids = np.mean([one == other for one, other in zip(ours, theirs, strict=True)])
        our_prompts = prompts_sent_to(server)
        same_prompts = np.mean([our_prompts.get(question) == prompt for question, prompt in their_prompts.items()])
        print(
            f"From {file.name}, {len(ours)} questions: the same five passages in the same order for {same_ids:.1%}, "
            f"and the same messages, quotation marks and white space aside, for {same_prompts:.1%}."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--questions", type=int, default=100)
    with tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch), parser.parse_args().questions)
        compare(Path(scratch))
