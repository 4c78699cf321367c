"""Corpora and question files of any size, made from the real data."""

import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from timing import data_file

from sigmavortex.datasets.loading import load_dataset, load_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.records import Passage

FILES = ("hotpotqa.json", "2wiki.json", "musique.jsonl", "nq.jsonl")
CAPITALISED = re.compile(r"\b[A-Z][a-z]{2,}\b")
# Words in more passages than this, such as "The" and "American", are the same in every copy.
MOST_PASSAGES_OF_A_NAME = 30


def passages_of(split: str) -> list[Passage]:
    paths = (data_file(name).parent.with_name(split) / name for name in FILES)
    return [passage for path in paths for passage in load_dataset(DatasetSpec(name="real", path=path)).passages()]


def renamed_copies(passages: list[Passage]) -> Iterator[Passage]:
    holders = Counter(word for passage in passages for word in set(CAPITALISED.findall(passage.content)))
    names = sorted(word for word, passage_count in holders.items() if passage_count <= MOST_PASSAGES_OF_A_NAME)
    for seed in count():
        exchanged = dict(zip(names, random.Random(seed).sample(names, len(names)), strict=True))
        for _, *title_and_text in passages:
            yield Passage.of(*(with_names(text, exchanged) for text in title_and_text))


def with_names(text: str, exchanged: dict[str, str]) -> str:
    return CAPITALISED.sub(lambda word: exchanged.get(word[0], word[0]), text)


def write_corpus(path: Path, size: int) -> Path:
    """The real paragraphs, and then copies of those of fit/ in which the rarer names are exchanged."""
    fitting = passages_of("fit")
    corpus = dict.fromkeys(passages_of("dev") + fitting)
    copies = renamed_copies(fitting)
    while len(corpus) < size:
        corpus[next(copies)] = None
    lines = (json.dumps({"title": passage.title, "text": passage.text}) + "\n" for passage in islice(corpus, size))
    with path.open("w") as file:
        file.writelines(lines)
    return path


def write_plain_questions(path: Path, size: int) -> Path:
    """Distinct questions without gold passages, in FlashRAG's layout. Past the real ones they repeat with a number."""
    paths = [data_file(name).parent.with_name(split) / name for split in ("dev", "fit") for name in FILES]
    real = {
        question.text: question for file in paths for question in load_questions(DatasetSpec(name="real", path=file))
    }
    questions = list(real.values())
    with path.open("w") as file:
        for number in range(size):
            copy, place = divmod(number, len(questions))
            text = f"{questions[place].text} ({copy})" if copy else questions[place].text
            record = {"id": str(number), "question": text, "golden_answers": questions[place].answers}
            print(json.dumps(record), file=file)
    return path
