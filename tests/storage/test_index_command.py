"""`sigmavortex index`, and the runs that name its folder."""

import json
import os
import re

import faiss
import numpy as np
import pytest
from drivers import assert_same_tables

from sigmavortex import file_notes
from sigmavortex.datasets.corpora.corpus import Corpus
from sigmavortex.datasets.judgments.gold import GoldFinder
from sigmavortex.errors import InputError
from sigmavortex.index import checksums
from sigmavortex.index.parts import read_part
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.model_io import unpack_vectors
from sigmavortex.models import resolving
from sigmavortex.models.encoder import Encoder
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.running import calibration
from sigmavortex.storage import Location

ENCODER = "encoder sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def demo():
    return make_plan(load_job({"datasets": ["demo"], "systems": ["naive"], "reader": None})).resolve_models()


@pytest.fixture
def job(demo, tmp_path):
    """The demo's questions over a table of its passages, with one repeated and one blank."""
    rows = [{"title": each.title, "text": each.text} for each in demo.datasets[0].passages()]
    rows[3:3] = [rows[0], {"title": "", "text": " "}]
    (tmp_path / "corpus.json").write_text(json.dumps(rows))
    content = {"datasets": [{"name": "demo", "corpus": "corpus.json"}], "systems": ["naive"], "reader": None}
    (tmp_path / "job.yaml").write_text(json.dumps(content | {"report": False, "index": {"shard_size": 25}}))
    return tmp_path / "job.yaml"


@pytest.fixture
def vectors(demo, executor):
    """A row for each row of the table, not of unit length."""
    texts = [passage.content for passage in demo.datasets[0].passages()]
    served = executor.submit(lambda services: services.ask(demo.models[0], "encode_passages", texts)).result()
    own = unpack_vectors([vector.output for vector in served])
    return 3 * np.insert(own, [3, 3], 0, axis=0)


@pytest.fixture
def index(sigmavortex, job, tmp_path):
    def build(*options, embeddings=None):
        if embeddings is not None:
            np.save(tmp_path / "vectors.npy", embeddings)
            options += ("--embeddings", tmp_path / "vectors.npy")
        return sigmavortex("index", job, "--out", tmp_path / "index", *options)

    return build


@pytest.fixture
def run(sigmavortex, job, tmp_path):
    def run(name, *overrides, path="index"):
        sigmavortex("run", job, f"index.path={path}", *overrides, "--out", tmp_path / name)
        return RunFolder(tmp_path / name)

    return run


def test_vectors_that_do_not_fit_are_searched_through_compact_codes_and_the_run_says_so(index, run, tmp_path):
    index()
    exact = run("exact", "index.memory_gb=0.0001")
    assert not list(tmp_path.glob("index/*/approximate-*"))
    compact = run("compact", "index.memory_gb=0.00009")
    assert list(tmp_path.glob("index/*/approximate-*"))
    notes = " ".join(compact.info["notes"])
    assert "take 92.2 kB, and there is memory for 90.0 kB" in notes
    assert "finds 100.0% of exact search's top 10" in notes
    assert "compact" not in " ".join(exact.info["notes"])
    assert list(map(list, compact.read("queries")["ranked_ids"])) == list(
        map(list, exact.read("queries")["ranked_ids"])
    )


def test_a_run_reads_the_corpus_again_only_once_it_has_changed(index, run, tmp_path, monkeypatch):
    monkeypatch.setattr(file_notes, "SMALLEST_NOTED", 0)
    monkeypatch.setattr(file_notes, "_TICK_NS", 0)
    index("systems=[bm25]")
    with monkeypatch.context() as patched:
        patched.setattr(Corpus, "_read_fingerprint", None)
        patched.setattr(GoldFinder, "_scan", None)
        unread = run("unread", "systems=[bm25]")
    assert unread.read("queries")["recall_at_5"].mean() > 0.8

    corpus, before = tmp_path / "corpus.json", (tmp_path / "corpus.json").stat()
    corpus.write_text(corpus.read_text().replace(" the ", " teh ", 1))
    os.utime(corpus, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InputError, match="holds no index of the corpus"):
        run("stale", "systems=[bm25]")


def test_nothing_is_noted_of_a_file_that_may_still_be_changing(tmp_path):
    (file := tmp_path / "corpus").write_bytes(bytes(file_notes.SMALLEST_NOTED))
    assert [file_notes.noted(file, "question", lambda answer=answer: answer) for answer in (1, 2)] == [1, 2]


def test_a_named_index_gives_the_caches_tables_and_is_not_built_twice(index, run, tmp_path):
    assert "60 passages, shards: 3" in index("systems=[hybrid]")
    built = {file: file.stat().st_mtime_ns for file in (tmp_path / "index").rglob("*")}
    index("systems=[hybrid]")
    assert_same_tables(run("named", "systems=[hybrid]"), run("cached", "systems=[hybrid]", path="null"))
    assert {file: file.stat().st_mtime_ns for file in (tmp_path / "index").rglob("*")} == built


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("titles=false", "bound to its corpus"),
        ("encoder.max_tokens=64", "holds no vectors of .*max_tokens 64.* It holds: sentence-transformers/all-MiniLM"),
        ("encoder.passage_prefix=passage", "holds no vectors"),
    ],
)
def test_another_corpus_or_encoder_is_refused_before_a_folder_is_made(index, run, tmp_path, change, cause):
    index()
    with pytest.raises(InputError, match=cause):
        run("refused", change)
    assert not (tmp_path / "refused").exists()


def test_another_precision_searches_the_same_vectors_and_never_adds_to_them(index, run, tmp_path):
    index()
    index("encoder.precision=fp32")
    own, other = run("own"), run("other", "encoder.precision=fp32")
    assert other.info["calls"] == {ENCODER: {"asked": 16, "computed": 16}}
    assert "vectors are int8, and questions are encoded in fp32" in other.info["notes"][0]
    assert other.read("queries")["recall_at_5"].mean() == pytest.approx(
        own.read("queries")["recall_at_5"].mean(), abs=0.05
    )
    (part,) = tmp_path.glob("index/*/vectors-*/00001.arrow")
    part.unlink()
    with pytest.raises(InputError, match=r"1 of the 3 shards .* encoder\.precision=int8"):
        run("unfinished", "encoder.precision=fp32")


def test_imported_vectors_are_searched_and_never_mixed_with_the_encoders_own(index, run, vectors, tmp_path):
    own = run("own", path="null")
    row = 11
    gone = json.loads((tmp_path / "corpus.json").read_text())[row]["title"]
    vectors[row] *= -1
    index(embeddings=vectors.astype(np.float16))
    imported = run("imported")
    scores = [
        each.read("candidates").set_index(["query_id", "passage_id"])["cos_sem"].sort_index()
        for each in (own, imported)
    ]
    signs = np.where(scores[0].index.get_level_values(1).map(own.titles) == gone, -1, 1)
    assert scores[1].to_numpy() == pytest.approx(scores[0].to_numpy() * signs, abs=1e-3)
    assert imported.read("candidates").groupby("query_id")["cos_sem"].is_monotonic_decreasing.all()
    with pytest.raises(InputError, match="another job"):
        run("own")
    with pytest.raises(InputError, match="already holds other vectors"):
        index(embeddings=vectors)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[:-1], "has 61 rows"),
        (lambda rows: rows[:, :100], "have 100 dimensions"),
        (lambda rows: np.roll(rows + 1e-6, 1, axis=0), "do not agree"),
        (lambda rows: np.where(np.arange(62)[:, None] == 60, np.nan, rows), "Row 60 .* not finite"),
        (lambda rows: rows.astype(int), "not a matrix of floats"),
        (lambda rows: rows.astype(object), "cannot be read as a .npy"),
    ],
    ids=["rows", "dimensions", "order", "nan", "integers", "pickle"],
)
def test_embeddings_that_do_not_fit_are_refused_and_the_right_ones_then_taken(index, vectors, spoil, cause):
    with pytest.raises(InputError, match=cause):
        index(embeddings=spoil(vectors))
    assert "Wrote" in index(embeddings=vectors)


def write_faiss(vectors, path, kind=faiss.IndexFlatIP):
    flat = kind(vectors.shape[1])
    flat.add(vectors)
    faiss.write_index(flat, str(path))


@pytest.mark.parametrize(
    "write", [write_faiss, np.ndarray.tofile, lambda rows, path: rows.astype(np.float16).tofile(path)]
)
def test_a_flat_faiss_index_or_a_raw_memmap_is_taken_as_it_is(index, run, vectors, tmp_path, write):
    write(vectors, tmp_path / "theirs")
    index("--embeddings", tmp_path / "theirs")
    imported, own = (
        found.read("queries")["context_ids"].map(set) for found in (run("imported"), run("own", path="null"))
    )
    assert imported.tolist() == own.tolist()


def test_an_approximate_faiss_index_is_refused_and_so_is_a_file_as_the_path(index, sigmavortex, job, vectors, tmp_path):
    write_faiss(vectors, tmp_path / "theirs", lambda dimensions: faiss.IndexHNSWFlat(dimensions, 8))
    with pytest.raises(InputError, match="not flat"):
        index("--embeddings", tmp_path / "theirs")
    with pytest.raises(InputError, match="--embeddings"):
        sigmavortex("run", job, "index.path=theirs", "--dry-run")


def test_vectors_of_other_code_are_used_only_if_they_agree_on_a_sample(index, run, tmp_path, monkeypatch):
    index()
    monkeypatch.setattr(resolving, "source_key", lambda *_: "a later release")
    assert run("same").info["calls"][ENCODER]["asked"] == 16
    monkeypatch.setattr(resolving, "source_key", lambda *_: "a release that pools in another way")
    monkeypatch.setattr(Encoder, "_vectors", lambda *given, real=Encoder._vectors: np.roll(real(*given), 1, axis=1))
    with pytest.raises(InputError, match=r"not those that the encoder .* gives now"):
        run("different")
    index()
    assert run("rebuilt").read("queries")["recall_at_5"].mean() > 0.9


def test_parts_of_another_sharding_are_refused(index, run, tmp_path):
    index()
    next(tmp_path.glob("index/*/index.json")).unlink()
    index("index.shard_size=20")
    with pytest.raises(InputError, match="made for other shards"):
        run("misaligned", "tve.pool=7")


def test_the_estimate_is_near_the_size_on_disk(index, tmp_path):
    needs = ["systems=[hybrid]", "index.shards=1", "search.factory=HNSW8"]
    (kilobytes,) = re.findall(r"60 passages take about ([\d.]+) kB of disk", index(*needs, "--dry-run"))
    assert not (tmp_path / "index").exists()
    index(*needs)
    taken = sum(file.stat().st_size for file in (tmp_path / "index").rglob("*.arrow"))
    assert 1000 * float(kilobytes) == pytest.approx(taken, rel=0.15)


def test_approximate_search_records_the_recall_that_its_rows_show(index, run):
    def top_tens(found):
        return [set(ids[:10]) for ids in found.read("queries")["ranked_ids"]]

    index("index.shards=1")
    exact = top_tens(run("exact"))
    recalls = []
    for nprobe in (1, 8):
        found = run(f"ivf-{nprobe}", "search.factory=IVF8,Flat", f"search.nprobe={nprobe}")
        (recall,) = found.info["datasets"]["demo"]["search_recall"].values()
        assert recall == pytest.approx(np.mean([len(a & b) / 10 for a, b in zip(exact, top_tens(found), strict=True)]))
        recalls.append(recall)
    assert recalls[0] < recalls[1] == 1


def test_a_large_index_is_searched_exactly_again_only_for_more_questions(run_job, monkeypatch):
    def notes(questions):
        search = {"search.factory": "IVF4,Flat", "search.nprobe": 3}
        found = run_job(datasets=[{"name": "demo", "limit": questions}], systems=["naive"], set=search)
        return next(note for note in found.info["notes"] if "of exact search" in note)

    monkeypatch.setattr(calibration, "_FEWEST_CHECKED_ONCE", 60)
    assert "earlier" not in (first := notes(5))
    assert notes(2) == first.removesuffix(".") + " for 5 question(s) of an earlier run."
    assert "earlier" not in notes(6)


@pytest.mark.parametrize("factory", ["HNSW16", "IVF256,PQ48", "IVF2,PQ4x4"])
def test_each_family_finds_the_neighbours_also_in_shards_too_small_to_train_it(run, factory):
    found = run("found", f"search.factory={factory}", path="null")
    assert list(found.info["datasets"]["demo"]["search_recall"].values()) == [1]


@pytest.mark.parametrize("smallest_noted", [0, 1 << 24])
def test_one_changed_byte_is_noticed_also_after_the_file_was_found_sound(
    index, run, tmp_path, monkeypatch, smallest_noted
):
    monkeypatch.setenv("SIGMAVORTEX_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(checksums, "SMALLEST_NOTED", smallest_noted)
    index("systems=[bm25]")
    for file in tmp_path.glob("index/*/*/00001.arrow"):
        sound = read_part(Location.of(file))
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            read_part(Location.of(file))
        file.unlink()
        index("systems=[bm25]")
        assert len(read_part(Location.of(file))) == len(sound)
    assert run("mended", "systems=[bm25]").finished
