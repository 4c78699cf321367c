"""Draws one of the reference samples from a data set's official file, by the ids in samples/.

    python results/reference/draw_samples.py dev hotpotqa hotpot_dev_distractor_v1.json DIR

It writes DIR/dev/hotpotqa.json, in the file's own layout and in the sample's order, and says whether the questions,
answers and paragraphs are those that the reference results ran on.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from sigmavortex.datasets.cards import built_in_cards
from sigmavortex.datasets.containers.files import read_file
from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.yaml_files import read_mapping

SAMPLES = Path(__file__).with_name("samples")


def id_of(record: dict[str, Any]) -> str:
    """NQ's records have no id, so a hash of the question stands for one."""
    return record.get("_id") or record.get("id") or fingerprint(record["question"])[:16]


def content_of(name: str, path: Path) -> str:
    dataset = load_dataset(DatasetSpec(name=name, path=path))
    questions = [(question.text, question.answers, question.gold_ids) for question in dataset.questions]
    return fingerprint(questions, [passage.id for passage in dataset.passages()])


def draw(split: str, name: str, official: Path, folder: Path) -> str:
    sample = json.loads((SAMPLES / f"{split}.{name}.json").read_bytes())
    wanted = set(sample["ids"])
    by_id = {id_of(record): record for _, record in read_file(official) if id_of(record) in wanted}
    if lacking := wanted - by_id.keys():
        raise InputError(
            f"{official} lacks {len(lacking)} of the sample's questions. They are from {sample['source']}."
        )
    records, target = (
        [by_id[key] for key in sample["ids"]],
        folder / split / read_mapping(built_in_cards()[name])["file"],
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("x") as file:
        file.write(json.dumps(records) if target.suffix == ".json" else "\n".join(map(json.dumps, records)))
    verdict = "is" if content_of(name, target) == sample["content"] else "differs from"
    return f"Wrote {len(records)} questions to {target}. Its content {verdict} that of the reference results."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("split", choices=["dev", "fit"])
    parser.add_argument("name", choices=["hotpotqa", "2wiki", "musique", "nq"])
    parser.add_argument("official", type=Path)
    parser.add_argument("folder", type=Path)
    try:
        print(draw(**vars(parser.parse_args())))
    except (InputError, FileExistsError) as error:
        sys.exit(str(error))
