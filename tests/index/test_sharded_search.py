import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from itertools import repeat
from unittest import mock

import bm25s
import numpy as np
import pytest
import Stemmer
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.index import dense
from sigmavortex.index.approximate import ApproximateScan, bytes_per_vector, train
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.host import ShardHost
from sigmavortex.index.lexical import max_score
from sigmavortex.index.lexical.fields import field_table, terms
from sigmavortex.index.part_tables import derive_part, pieces_of, vectors_table
from sigmavortex.index.parts import PASSAGES, Part, SearchSpace, postings_part, write_part
from sigmavortex.index.ranking import View, merge
from sigmavortex.index.sharded import ShardedIndex
from sigmavortex.model_io import unit_length
from sigmavortex.models.torch.search import HalfScan
from sigmavortex.records import Passage
from sigmavortex.settings.models import EncoderSpec
from sigmavortex.settings.stages import Bm25, Search
from sigmavortex.storage import Location

VECTORS = Part("vectors", EncoderSpec())
WORDS = postings_part("terms").with_sources()


class TwoHosts:
    """Each holds every other shard."""

    def __init__(self, accelerate):
        self._host = ShardHost(2, accelerate)

    def look_up(self, lookups):
        return self._host.look_up(lookups)[0]

    def match(self, request):
        return merge([self._host.match(request, request.folder.shards[first::2])[0] for first in (0, 1)])

    def search(self, request, queries, views):
        held = filter(None, (request.folder.shards[first::2] for first in (0, 1)))
        return merge([self._host.search(request, shards, queries, views)[0] for shards in held]), 0


def built(folder, passages, shard_size, parts, vectors=None, accelerate=None):
    stored = IndexFolder.write(Location.of(folder), "corpus", zip(passages, repeat("")), repeat(shard_size))
    for part in parts:
        for shard in stored.shards:
            [piece] = pieces_of(stored, shard, part, shard_size)
            if part.sources:
                derive_part(stored, shard, part)
            elif part.field:
                write_part(piece.target, field_table(part.field, piece.passages()))
            else:
                write_part(piece.target, vectors_table(vectors[list(map(int, piece.contents()))]))
    return ShardedIndex(stored, TwoHosts(accelerate))


@pytest.fixture(autouse=True, scope="module")
def small_tiles():
    with mock.patch.multiple(dense, _TILE_ROWS=16, _FIRST_TILE_ROWS=4, _SPARE_CANDIDATES=2):
        yield


@pytest.mark.parametrize("exact", [None, partial(HalfScan, device="cpu")], ids=["cpu", "half precision"])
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
        hits, _ = index.search(SearchSpace(VECTORS), queries, k, views)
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


@pytest.mark.parametrize("interpreted", [np.inf, -1], ids=["interpreted", "compiled"])
@pytest.mark.parametrize("bm25", [Bm25(), Bm25(k1=0), Bm25(k1=3, b=1)], ids=str)
def test_skipping_postings_changes_no_hit_ties_and_views_included(tmp_path, monkeypatch, interpreted, bm25):
    monkeypatch.setattr(max_score, "_MOST_POSTINGS_INTERPRETED", interpreted)
    random, size, words = np.random.default_rng(0), 4000, np.array([f"w{rank}" for rank in range(400)])
    drawn = [(400 ** random.random(random.integers(1, 12))).astype(int) - 1 for _ in range(size)]
    index = built(tmp_path, [Passage.of("", " ".join(words[ranks])) for ranks in drawn], 1300, WORDS)
    counts, keys = np.array([np.bincount(ranks, minlength=400) for ranks in drawn]), terms(" ".join(words))
    damping = bm25.k1 * (1 - bm25.b + bm25.b * counts.sum(axis=1, keepdims=True) / counts.sum(axis=1).mean())
    idf = np.log((size + 1) / ((counts > 0).sum(axis=0) + 0.5))
    gains = idf * np.divide(counts, counts + damping, out=np.zeros(counts.shape), where=counts > 0)

    def some():
        return tuple(np.flatnonzero(random.random(size) < random.random()).tolist())

    asked = [{rank: random.integers(1, 3) for rank in ranks[1:]} for ranks in drawn[:24]]
    views = [View(), View(some()), View(some(), some())] * 8
    for k in (1, 10, 300):
        hits = index.match("terms", [{keys[rank]: query[rank] for rank in query} for query in asked], k, views, bm25)
        for query, view, rows, found in zip(asked, views, hits.rows, hits.scores, strict=True):
            scores = (gains[:, list(query)] @ list(query.values())).astype(np.float32)
            visible = view.visible(np.flatnonzero(scores))
            expected = visible[np.argsort(-scores[visible], kind="stable")][:k]
            assert rows.tolist() == [*expected, *[-1] * (k - len(expected))]
            assert found[rows >= 0].tolist() == scores[expected].tolist()


def test_a_small_run_imports_no_compiler():
    imports = "import sys; from sigmavortex.index.lexical.max_score import scanner"
    code = f"{imports}; scanner(30_000); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_texts_are_fetched_by_id_across_shards(tmp_path):
    passages = [Passage.of(f"Title {row}", f"Text {row}") for row in range(10)]
    index = built(tmp_path, passages, 3, [])
    assert index.locate([passages[7].id, "absent", passages[0].id]) == {passages[7].id: 7, passages[0].id: 0}
    texts = index.values(PASSAGES, "text", np.array([[9, 2], [3, 9]]))
    assert texts.tolist() == [["Text 9", "Text 2"], ["Text 3", "Text 9"]]


def test_half_precision_misses_none_of_many_near_ties(tmp_path):
    random = np.random.default_rng(0)
    centre = random.normal(size=64) / 8
    vectors = (centre + random.normal(size=(500, 64)) * 1e-4).astype(np.float32)
    passages, queries = [Passage.of("", str(row)) for row in range(500)], centre[None].astype(np.float32)
    index = built(tmp_path, passages, 200, [VECTORS], vectors, partial(HalfScan, device="cpu"))
    scores = (vectors.astype(float) @ queries[0].astype(float)).astype(np.float32)
    hits, _ = index.search(SearchSpace(VECTORS), queries, 5, [View()])
    assert hits.rows[0].tolist() == np.lexsort((np.arange(500), -scores))[:5].tolist()


@pytest.mark.parametrize("factory", ["PCA16,Flat", "NSG32", "OPQ4,IVF4,PQ4", "compact"])
@pytest.mark.parametrize("size", [1, 3])
def test_a_tiny_last_shard_is_searched_exactly(factory, size):
    vectors = np.eye(32, dtype=np.float32)[:size]
    scan = ApproximateScan([(100, train(vectors, factory))])
    assert scan.nearest(vectors, 1)[1].ravel().tolist() == [*range(100, 100 + size)]


@pytest.mark.parametrize("dimension", [64, 67, 385, 1536])
def test_compact_codes_take_a_sixteenth_and_find_the_exact_hits_with_their_exact_scores(tmp_path, dimension):
    random, size = np.random.default_rng(0), 4003
    centres = random.standard_normal((200, dimension), np.float32)
    vectors = unit_length(centres[random.integers(200, size=size)] + random.standard_normal((size, dimension), "f") / 2)
    space, passages = SearchSpace(VECTORS, Search(factory="compact")), [Passage.of("", str(row)) for row in range(size)]
    index = built(tmp_path, passages, 1000, space.approximate.with_sources(), vectors)
    views = [View(tuple(range(row, row + 50))) for row in range(20)]
    found, exact = (index.search(each, vectors[:20], 10, views)[0] for each in (space, SearchSpace(VECTORS)))
    np.testing.assert_array_equal(found, exact)
    assert bytes_per_vector(dimension, "compact") <= -(-4 * dimension // 16)


def test_many_shards_give_all_the_best_hits_also_where_one_holds_most_of_them():
    random = np.random.default_rng(0)
    vectors, queries = (random.standard_normal((count, 16), np.float32) for count in (6003, 5))
    vectors[600:750] += 3 * queries[1]
    vectors[1200:1260] += 3 * queries[1]
    scan = ApproximateScan((start, train(vectors[start : start + 300], "Flat")) for start in range(0, 6003, 300))
    expected = np.argsort(-(queries @ vectors.T))[:, :200]
    np.testing.assert_array_equal(np.sort(scan.nearest(queries, 200)[1]), np.sort(expected))


def test_a_large_scan_gives_the_hits_of_a_plain_product():
    random = np.random.default_rng(0)
    vectors, queries = (random.standard_normal((count, 24), np.float32) for count in (60_000, 7))
    spans = [dense.Span(0, vectors)]
    hits = dense.search(spans, dense.CpuScan(spans, 2), queries, 30, [View()] * 7)
    assert (hits.rows == np.argsort(-(queries.astype(float) @ vectors.T.astype(float)))[:, :30]).all()
