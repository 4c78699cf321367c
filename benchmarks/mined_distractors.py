"""The passages of wide/wikipedia.parquet that could mislead the multi-hop questions, so that not all need be encoded.

They are BM25's best for each question, and the pages whose titles its paragraphs mention. Those paragraphs are its
gold ones and as many others, so that having linked pages in the corpus does not give the gold away.
"""

from collections import defaultdict
from pathlib import Path

import bm25s
import pandas as pd

from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.index.lexical.names import Words, main_heading, names_in
from sigmavortex.index.lexical.word_forms import stems_of
from sigmavortex.records import Passage, Question

BY_BM25, BY_EACH_PARAGRAPH = 7, 2


def closest(question: Question, passages: list[Passage], count: int) -> list[Passage]:
    asked = stems_of(question.text)
    return sorted(passages, key=lambda passage: -len(asked & stems_of(passage.content)))[:count]


def linked(question: Question, pool: dict[str, Passage], by_heading: dict[Words, list[Passage]]) -> list[Passage]:
    gold = [pool[key] for key in question.gold_ids if key in pool]
    others = [pool[key] for key in question.own_ids if key not in question.gold_ids]
    found = []
    for paragraph in gold + closest(question, others, len(gold)):
        names = dict.fromkeys(name.words for name in names_in(paragraph.text) if name.is_whole)
        pages = [page for name in names for page in by_heading.get(name, ())]
        found += closest(question, pages, BY_EACH_PARAGRAPH)
    return found


def mined(data: Path, split: str, at_random: int = 0) -> pd.DataFrame:
    """The titles and texts for the questions of `fit` or `dev`, and `at_random` more, drawn by their hashes."""
    table = pd.read_parquet(data / "wide" / "wikipedia.parquet")
    passages, by_heading = list(map(Passage.of, table["title"], table["text"])), defaultdict(list)
    for passage in passages:
        by_heading[main_heading(passage._replace(text=""))].append(passage)
    bm25 = bm25s.BM25()
    bm25.index(bm25s.tokenize([passage.content for passage in passages], show_progress=False), show_progress=False)
    found = set(sorted(passages)[:at_random])
    for name in ("hotpotqa.json", "2wiki.json", "musique.jsonl"):
        dataset = load_dataset(DatasetSpec(name="questions", path=data / split / name))
        pool = {passage.id: passage for passage in dataset.corpus.held}
        queries = bm25s.tokenize([question.text for question in dataset.questions], show_progress=False)
        found.update(passages[row] for row in bm25.retrieve(queries, k=BY_BM25, show_progress=False)[0].ravel())
        found.update(page for question in dataset.questions for page in linked(question, pool, by_heading))
    return pd.DataFrame(sorted(found))[["title", "text"]]
