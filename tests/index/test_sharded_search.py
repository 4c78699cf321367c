import tempfile
from collections import Counter
from itertools import repeat

import bm25s
import numpy as np
import pytest
import Stemmer
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.executors.executor import on_gpu
from sigmavortex.index.building import build_part
from sigmavortex.index.dense import flat
from sigmavortex.index.fields import terms
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import PASSAGES, Part
from sigmavortex.index.ranking import View
from sigmavortex.index.shard import ShardHost
from sigmavortex.index.sharded import ShardedIndex
from sigmavortex.records import Passage
from sigmavortex.settings.models import EncoderSpec
from sigmavortex.settings.stages import Bm25
from sigmavortex.storage import Location

VECTORS = Part("vectors", EncoderSpec())
WORDS = [Part("field", field="terms"), Part("postings", field="terms")]


def built(folder, passages, shard_size, parts, vectors=None, exact=flat):
    stored = IndexFolder.write(Location.of(folder), "corpus", passages, repeat(shard_size))
    for part in parts:
        for shard in stored.shards:
            build_part(stored, shard, part, lambda model, method, texts: [vectors[int(t)].tobytes() for t in texts])
    host = ShardHost(exact)
    return ShardedIndex(stored, lambda calls: list(map(host.run, calls)))


@pytest.mark.parametrize("exact", [flat, on_gpu])
@given(st.integers(1, 150), st.integers(1, 9), st.integers(1, 60), st.integers(1, 150), st.integers(0, 999))
def test_sharded_search_equals_brute_force_ties_included(exact, size, shards, k, distinct, seed):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(distinct, 24)).astype(np.float32)[random.integers(distinct, size=size)] / 5
    queries = np.vstack([random.normal(size=(24, 24)) / 5, np.zeros(24)]).astype(np.float32)

    def some():
        return tuple(np.flatnonzero(random.random(size) < random.random()).tolist())

    views = [random.choice([View, lambda: View(some()), lambda: View(some(), some())])() for _ in queries]
    passages = [Passage.of("", str(row)) for row in range(size)]
    with tempfile.TemporaryDirectory() as folder:
        index = built(folder, passages, -(-size // shards), [VECTORS], vectors, exact)
        hits = index.search(VECTORS, queries, k, views)
        counts = index.count_over(VECTORS, queries, np.array([-0.1, 0.2]), views)
    for query, view, rows, over in zip(queries, views, hits.rows, counts, strict=True):
        scores = (vectors.astype(float) * query).sum(axis=1).astype(np.float32)
        visible = [row for row in (range(size) if view.only is None else view.only) if row not in view.hidden]
        expected = sorted(visible, key=lambda row: (-scores[row], row))[:k]
        assert rows.tolist() == expected + [-1] * (k - len(expected))
        assert over.tolist() == [(scores[visible] >= threshold).sum() for threshold in (-0.1, 0.2)]


@pytest.mark.parametrize("shard_size", [1_000, 7])
def test_bm25_equals_bm25s_however_it_is_sharded(tmp_path, shard_size):
    demo = load_dataset(DatasetSpec(name="demo"))
    passages, questions = list(demo.passages()), [question.text for question in demo.questions] + ["the of", "zzzz"]
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "return_ids": False, "show_progress": False}
    reference = bm25s.BM25()
    reference.index(bm25s.tokenize([passage.content for passage in passages], **options), show_progress=False)

    index = built(tmp_path, passages, shard_size, WORDS)
    hits = index.match("terms", [Counter(terms(text)) for text in questions], 10, [View()] * len(questions), Bm25())
    for tokens, rows, scores in zip(bm25s.tokenize(questions, **options), hits.rows, hits.scores, strict=True):
        expected = reference.get_scores(tokens or ["zzzz"])
        assert scores[rows >= 0] == pytest.approx(np.sort(expected[expected > 0])[::-1][:10], rel=1e-5)
        assert scores[rows >= 0] == pytest.approx(expected[rows[rows >= 0]], rel=1e-5)


def test_texts_are_fetched_by_id_across_shards(tmp_path):
    passages = [Passage.of(f"Title {row}", f"Text {row}") for row in range(10)]
    index = built(tmp_path, passages, 3, [])
    assert index.locate([passages[7].id, "absent", passages[0].id]) == {passages[7].id: 7, passages[0].id: 0}
    texts = index.values(PASSAGES, "text", np.array([[9, 2], [3, 9]]))
    assert texts.tolist() == [["Text 9", "Text 2"], ["Text 3", "Text 9"]]
