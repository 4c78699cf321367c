"""A cold `naive` run against a plain script in fp32: python benchmarks/cold_run.py [--questions 200] [--in-process]

Each side is timed from its start, on the same HotpotQA questions, paragraphs, models and prompt. Downloads and
conversion come before. The script sorts its passages by length and reads one prompt at a time, which suits a CPU best.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from timing import data_file, first_questions, run_job, timed


def plain_script(folder: Path) -> None:
    from sentence_transformers import SentenceTransformer
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    given, answers = json.loads((folder / "given.json").read_bytes()), []
    encoder, tokenizer = SentenceTransformer(given["encoder"]), AutoTokenizer.from_pretrained(given["reader"])
    reader = AutoModelForSeq2SeqLM.from_pretrained(given["reader"])
    passages, questions = (encoder.encode(given[name], batch_size=8) for name in ("passages", "questions"))
    for question, rows in zip(given["questions"], (-questions @ passages.T).argsort()[:, :5], strict=True):
        prompt = given["prompt"].format(context="\n\n".join(given["passages"][row] for row in rows), question=question)
        tokens = reader.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=20)
        answers.append(tokenizer.decode(tokens[0], skip_special_tokens=True))
    (folder / "answers.json").write_text(json.dumps(answers))


def compare(folder: Path, count: int, options: list[str]) -> None:
    import pandas as pd

    from sigmavortex.datasets.loading import load_dataset
    from sigmavortex.datasets.spec import DatasetSpec
    from sigmavortex.models import resolving
    from sigmavortex.models.sources import files
    from sigmavortex.settings.configuration import Settings

    file = first_questions(data_file("hotpotqa.json"), count, folder / "hotpotqa.json")
    dataset, defaults = load_dataset(DatasetSpec(name="hotpotqa", path=file)), Settings()
    given = {"prompt": defaults.prompt.with_context, "questions": [question.text for question in dataset.questions]}
    given["passages"] = [passage.content for passage in dataset.passages()]
    for role in ("encoder", "reader"):
        resolving.prepare(spec := resolving.resolve(getattr(defaults, role), on_gpu=False))
        given[role] = str(files.fetch(spec))
    (folder / "given.json").write_text(json.dumps(given))

    theirs = timed(__file__, "--peer", folder).seconds
    job = {"datasets": [{"name": "hotpotqa", "path": file}], "systems": ["naive"], "report": False}
    own = run_job(job, folder / "run", folder / "cache", *options).seconds
    answers = pd.read_parquet(folder / "run" / "queries")["answer"]
    same = (answers == json.loads((folder / "answers.json").read_bytes())).mean()
    print(f"{own:.0f} s, {theirs / own:.2f} times as fast as the script's {theirs:.0f} s. {same:.0%} answer the same.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--questions", type=int, default=200)
    parser.add_argument("--in-process", action="store_true")
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    chosen = parser.parse_args()
    if chosen.peer:
        sys.exit(plain_script(chosen.peer))
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), chosen.questions, ["--in-process"] * chosen.in_process)
