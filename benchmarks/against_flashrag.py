"""A cold `naive` run, from index to answers, against FlashRAG: python benchmarks/against_flashrag.py

It needs FlashRAG: see flashrag_peer.py. Each side is one process
timed from its start, with the same models, prompt, passages and questions. Downloads and conversion come before.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from flashrag_peer import FlashRag, ids_in
from timing import data_file, first_questions, run_job, timed


def flashrag(folder: Path) -> None:
    given = json.loads((folder / "given.json").read_bytes())
    peer = FlashRag(folder, "minilm", given["encoder"], given["encode_batch"])
    start = time.perf_counter()
    peer.build_index(max_length=256)
    indexed = time.perf_counter()
    config = peer.config(
        framework="hf",
        generator_model="flan-t5",
        generator_model_path=given["reader"],
        generator_batch_size=given["read_batch"],
        generation_params={"max_tokens": 20},
    )
    from flashrag.pipeline import SequentialPipeline
    from flashrag.prompt import PromptTemplate

    prompt = given["prompt"].replace("{context}\n\n", "{reference}")
    template = PromptTemplate(config, user_prompt=prompt, reference_template="{title}\n{text}\n\n")
    done = SequentialPipeline(config, template).run(peer.questions(config))
    phases = f"indexing {indexed - start:.0f} s, answering {time.perf_counter() - indexed:.0f} s"
    (folder / "flashrag.json").write_text(json.dumps({"answers": done.pred, "ids": ids_in(done), "phases": phases}))


def compare(folder: Path, arguments: argparse.Namespace) -> None:
    import numpy as np
    import pandas as pd

    from sigmavortex.datasets.loading import load_dataset
    from sigmavortex.datasets.scorers import score_answer
    from sigmavortex.datasets.spec import DatasetSpec
    from sigmavortex.models import resolving
    from sigmavortex.models.sources import files
    from sigmavortex.settings.configuration import Settings

    file = first_questions(data_file("hotpotqa.json"), arguments.questions, folder / "hotpotqa.json")
    dataset, defaults = load_dataset(DatasetSpec(name="hotpotqa", path=file)), Settings()
    passages = pd.DataFrame({"id": passage.id, "contents": passage.content} for passage in dataset.passages())
    passages.to_json(folder / "corpus.jsonl", orient="records", lines=True)
    (folder / "questions").mkdir()
    questions = pd.DataFrame({"id": q.id, "question": q.text, "golden_answers": q.answers} for q in dataset.questions)
    questions.to_json(folder / "questions" / "test.jsonl", orient="records", lines=True)
    given = {
        "prompt": defaults.prompt.with_context,
        "encode_batch": arguments.encode_batch,
        "read_batch": arguments.read_batch,
    }
    for role in ("encoder", "reader"):
        spec = resolving.resolve(getattr(defaults, role), on_gpu=False)
        resolving.prepare(spec)
        given[role] = str(files.fetch(spec))
    (folder / "given.json").write_text(json.dumps(given))

    peer = timed(__file__, "--peer", folder).seconds
    theirs = json.loads((folder / "flashrag.json").read_bytes())
    em = np.mean(
        [
            score_answer("hotpotqa", *case)[0]
            for case in zip(theirs["answers"], questions["golden_answers"], strict=True)
        ]
    )
    print(f"{len(questions)} questions, {len(passages):,} passages")
    print(f"FlashRAG: {peer:.0f} s ({theirs['phases']}), EM {em:.1%}", flush=True)
    for precision in arguments.precisions:
        job = {"datasets": [{"name": "hotpotqa", "path": file}], "systems": ["naive"]}
        job["set"] = {"encoder.precision": precision, "reader.precision": precision}
        seconds = run_job(job, folder / precision, folder / f"{precision} cache").seconds
        ours = pd.read_parquet(folder / precision / "queries")
        same = np.mean(
            [set(one) == set(other) for one, other in zip(ours["ranked_ids"].str[:5], theirs["ids"], strict=True)]
        )
        print(
            f"sigmavortex {precision}: {seconds:.0f} s, {peer / seconds:.2f} times as fast, "
            f"EM {ours['em'].mean():.1%}, the same five passages for {same:.1%}, "
            f"the same answer for {(ours['answer'] == theirs['answers']).mean():.1%}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=200)
    parser.add_argument("--precisions", nargs="*", default=["int8", "fp32"], help="ours; none times FlashRAG alone")
    parser.add_argument("--encode-batch", type=int, default=4, help="FlashRAG's; it pads without sorting by length")
    parser.add_argument("--read-batch", type=int, default=1, help="FlashRAG's")
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        sys.exit(flashrag(options.peer))
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), options)
