"""Writes the files that jobs/fit.yaml names, so that no shipped weight sees a built-in test question.

    SIGMAVORTEX_DATA=DIR python benchmarks/fitting_data.py

MuSiQue builds its questions from single-hop ones, and took some of those from the split of Natural Questions that the
built-in `nq` tests on. Questions with such a step are left out. The steps of the others make more files: single steps,
which are the fit's only single-hop questions on Wikipedia, pairs of steps as further two-hop questions, and near
misses, whose paragraph has lost the answer. Each manual of manuals/ that is for fitting gives its questions and its
passages, and wide/wikipedia.parquet gives distractors.

It then compares every fitting question, and the bank of null questions, with the test questions that are at hand.
"""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from manuals import MANUALS, Manual
from mined_distractors import mined
from rapidfuzz import fuzz, process
from timing import data_file

from sigmavortex.datasets.documents import read_documents
from sigmavortex.datasets.loading import load_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.locations import BUILTIN
from sigmavortex.stages.calibrated.files import SHIPPED_BANK
from sigmavortex.text import sentences, words

FOLDER = Path("results/fitting")
DATA = data_file("").parent
# Of 100. MuSiQue puts an earlier answer into each step, so a step may differ a little from its source.
SAME_QUESTION = 90


def records_of(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def write_records(name: str, records: Iterable[Any]) -> None:
    (FOLDER / name).write_text("".join(json.dumps(record) + "\n" for record in records))


def plain(question: str) -> str:
    return " ".join(words(question))


def texts_of(path: str | Path) -> list[str]:
    return [plain(question.text) for question in load_questions(DatasetSpec(name="questions", path=path))]


def filled(question: str, steps: list[dict[str, Any]]) -> str:
    """With the steps' answers in the places of #1, #2 and so on."""
    return re.sub(r"#(\d)", lambda mark: steps[int(mark[1]) - 1]["answer"], question)


def steps_of(record: dict[str, Any]) -> list[dict[str, Any]]:
    steps = record["question_decomposition"]
    return [step | {"question": filled(step["question"], steps)} for step in steps]


def asking(question: str, steps: list[dict[str, Any]], record: dict[str, Any]) -> dict[str, Any]:
    """A record with the gold paragraphs of these steps, and no others."""
    gold = {step["paragraph_support_idx"] for step in steps}
    paragraphs = [paragraph for paragraph in record["paragraphs"] if paragraph["idx"] in gold]
    return {"question": question, "paragraphs": paragraphs}


def single_hops(records: list[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    """Steps such as `Milan >> country` are no questions."""
    return {
        step["id"]: asking(step["question"], [step], record) | {"answer": step["answer"]}
        for record in records
        for step in steps_of(record)
        if ">>" not in step["question"]
    }.values()


def near_misses(steps: list[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    """Every other step loses the sentences that hold its answer, and is then unanswerable. No two share a title."""
    by_title = {step["paragraphs"][0]["title"]: step for step in steps}
    for number, step in enumerate(by_title.values()):
        [paragraph] = step["paragraphs"]
        whole = sentences(paragraph["paragraph_text"])
        rest = [sentence for sentence in whole if step["answer"] not in sentence]
        if number % 2 or not 0 < len(rest) < len(whole) or step["answer"] in paragraph["title"]:
            yield step | {"answerable": True}
        else:
            paragraph = paragraph | {"paragraph_text": " ".join(rest), "is_supporting": False}
            yield step | {"answerable": False, "paragraphs": [paragraph]}


def write_manual(manual: Manual) -> None:
    passages = read_documents(manual.files)
    write_records(f"{manual.name}_corpus.jsonl", (passage._asdict() for passage in passages))
    answered = [{"question": text, "gold_ids": [gold.id]} for text, (_, gold) in manual.gold().items()]
    unanswered = [{"question": text, "answerable": False} for text in manual.unanswered]
    write_records(f"{manual.name}.jsonl", answered + unanswered)


def as_phrase(question: str) -> str:
    subject, _, relation = question.partition(" >> ")
    return f"the {relation} of {subject}" if relation else question.rstrip("? ")


def double_hops(records: list[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    """From the longer chains, each step with one before it in the place of that one's answer."""
    by_ids = {}
    for record in records:
        steps = record["question_decomposition"]
        for step in steps if len(steps) > 2 else ():
            for mark in re.findall(r"#\d", step["question"]):
                earlier = steps[int(mark[1]) - 1]
                nested = as_phrase(step["question"]).replace(mark, as_phrase(earlier["question"]))
                by_ids.setdefault((earlier["id"], step["id"]), asking(filled(nested, steps), [earlier, step], record))
    return by_ids.values()


if __name__ == "__main__":
    # All 3,610 test questions of NQ-open. Those of the built-in `nq` are among them.
    nq_test = [plain(record["question"]) for record in records_of(DATA / "predictions" / "NQ_DPR.jsonl")]

    def is_in_nq_test(question: str) -> bool:
        return bool(process.extractOne(plain(question), nq_test, scorer=fuzz.ratio, score_cutoff=SAME_QUESTION))

    musique = records_of(DATA / "fit" / "musique.jsonl")
    clean = [record for record in musique if not any(is_in_nq_test(step["question"]) for step in steps_of(record))]
    FOLDER.mkdir(parents=True, exist_ok=True)
    write_records("musique.jsonl", clean)
    write_records("single_hops.jsonl", single_hops(clean))
    write_records("double_hops.jsonl", double_hops(clean))
    write_records("near_misses.jsonl", near_misses(list(single_hops(clean))))
    for manual in MANUALS:
        if manual.is_for_fitting:
            write_manual(manual)
    mined(DATA, "fit").to_parquet(FOLDER / "wikipedia.parquet")
    print(f"Left out {len(musique) - len(clean)} of MuSiQue's {len(musique)} questions. Wrote {FOLDER}.")

    tested = {*nq_test, *(text for path in (DATA / "dev").iterdir() for text in texts_of(path))}
    tested |= {
        plain(step["question"]) for record in records_of(data_file("musique.jsonl")) for step in steps_of(record)
    }
    paths = {entry["path"] for entry in yaml.safe_load((BUILTIN / "jobs" / "fit.yaml").read_text())["datasets"]}
    seen = {path: texts_of(path) for path in sorted(paths)}
    seen["The bank"] = list(map(plain, SHIPPED_BANK.read_text().splitlines()))
    for name, texts in seen.items():
        print(f"{name}: {len(tested.intersection(texts))} of {len(texts):,} questions are test questions.")
    sys.exit(any(tested.intersection(texts) for texts in seen.values()))
