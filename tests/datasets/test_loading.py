import tracemalloc
from collections import Counter
from itertools import compress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.datasets.corpora.corpus import Corpus, _SeenIds
from sigmavortex.datasets.loading import load_dataset, load_questions
from sigmavortex.datasets.questions.question_files import distinct_ids
from sigmavortex.datasets.scorers import has_answer
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.records import Passage


def load(**entry):
    return load_dataset(DatasetSpec(**entry))


def texts(dataset, ids):
    by_id = {passage.id: passage.text for passage in dataset.passages()}
    return [by_id.get(passage_id) for passage_id in ids]


def test_limit_and_sample_leave_the_corpus_whole():
    whole, first, drawn = load(name="demo"), load(name="demo", limit=3), load(name="demo", sample=5, seed=1)
    assert first.questions == whole.questions[:3]
    assert len(set(drawn.questions) & set(whole.questions)) == 5
    assert set(load(name="demo", sample=2, seed=1).questions) < set(drawn.questions)
    assert drawn.questions != load(name="demo", sample=5, seed=2).questions
    assert list(first.passages()) == list(whole.passages())
    assert whole.corpus_fingerprint == first.corpus_fingerprint == drawn.corpus_fingerprint
    assert len({whole.fingerprint, first.fingerprint, drawn.fingerprint}) == 3


def test_fingerprints_follow_content_not_names(write):
    def prints(name, answer="a", text="A text."):
        corpus = write(f"{name}.tsv", f"id\ttext\n1\t{text}\n")
        dataset = load(path=write(f"{name}.csv", f"question,answer\nQ?,{answer}\n"), corpus=corpus)
        return dataset.corpus_fingerprint, dataset.fingerprint

    corpus, whole = prints("one")
    assert prints("two") == (corpus, whole)
    assert prints("one", answer="b")[0] == corpus
    assert prints("one", answer="b")[1] != whole
    assert not {corpus, whole} & set(prints("one", text="Another."))


def test_oddities_are_counted_and_nothing_is_dropped(write, hotpot):
    bare = {"_id": "h2", "question": "Where?", "answer": "There", "unknown": {"a": 1}}
    lacking = hotpot | {"supporting_facts": [["Hollowick", 0], ["Pellam", 0]]}
    dataset = load(path=write("odd.json", [bare, hotpot, lacking]))
    assert [question.id for question in dataset.questions] == ["h2", "h1", "h1#2"]
    assert texts(dataset, dataset.questions[2].gold_ids) == ["Hollowick is on the Anselm. It holds a fair.", None]
    assert dataset.format == "hotpotqa"
    assert dataset.notes == dict.fromkeys(
        ["repeated_ids", "questions_without_gold", "questions_without_paragraphs", "gold_not_in_corpus"], 1
    )


def test_gold_that_only_another_question_brings_is_in_the_pool_but_not_in_its_own_paragraphs(write, hotpot):
    path = write("fullwiki.json", [hotpot | {"_id": "h0", "context": hotpot["context"][:2]}, hotpot])
    pooled, own = load(path=path), load(path=path, corpus="per_question")
    assert pooled.questions[0].gold_ids == pooled.questions[1].gold_ids
    assert (pooled.per_question, pooled.notes) == (False, {})
    assert (own.per_question, own.notes) == (True, {"gold_not_in_corpus": 1})


def test_questions_without_a_corpus_say_what_to_add(write):
    spec = DatasetSpec(path=write("q.csv", "question\nWhy?\n"))
    assert [question.text for question in load_questions(spec)] == ["Why?"]
    with pytest.raises(InputError, match="Add `corpus: PATH`"):
        load_dataset(spec)


def test_gold_is_found_in_a_corpus_that_joins_sentences_differently(write, hotpot):
    rows = [{"id": 1, "contents": f'"{title}"\n' + "  ".join(text)} for title, text in hotpot["context"]]
    dataset = load(path=write("q.json", [hotpot]), corpus=write("corpus.jsonl", rows))
    assert (dataset.gold_match, dataset.notes) == ("passage", {})
    assert dataset.questions[0].gold_ids == tuple(passage.id for passage in dataset.passages())[1:]


def test_gold_is_matched_by_document_in_a_corpus_that_is_cut_differently(write, hotpot):
    hotpot["context"][1][0] = hotpot["supporting_facts"][0][0] = "Hollowick &amp; District"
    table = (
        'id\ttext\ttitle\r\n1\t"The ""Anselm"" is a river."\tRiver Anselm\r\n2\tIt is long.\tRiver Anselm\r\n'
        "3\tA town.\tHollowick & District\r\n4\tA resort.\tPellam\r\n"
    )
    entry = {"path": write("q.json", [hotpot]), "corpus": write("psgs.tsv", table)}
    dataset = load(**entry)
    (question,) = dataset.questions
    assert (dataset.gold_match, question.gold_titles) == ("document", ("Hollowick & District", "River Anselm"))
    assert texts(dataset, question.gold_ids) == ["A town.", 'The "Anselm" is a river.', "It is long."]
    assert load(**entry, gold_match="passage").notes == {"gold_not_in_corpus": 2}
    with pytest.raises(InputError, match="needs titles"):
        load(**entry, titles=False)


def test_kilt_names_gold_documents(write):
    record = {"id": "k", "input": "Q?", "output": [{"answer": "a"}, {"provenance": [{"title": "Pellam"}]}]}
    dataset = load(path=write("kilt.jsonl", [record]), corpus=write("c.csv", "title,text\nPellam,A resort.\n"))
    (question,) = dataset.questions
    assert (dataset.gold_match, question.gold_titles, question.answers) == ("document", ("Pellam",), ("a",))


@pytest.mark.parametrize(
    "qrels",
    [
        "query-id\tcorpus-id\tscore\r\nq1\td2\t1\r\nq1\td1\t0\r\nq1\td9\t2\r\n",
        "q1 0 d2 1\nq1 0 d1 0\nq1 0 d9 2\n",
    ],
)
def test_a_beir_folder_finds_its_own_parts(write, qrels):
    write("beir/corpus.jsonl", [{"_id": f"d{number}", "text": f"Text {number}."} for number in (1, 2)])
    write("beir/qrels/test.tsv", qrels)
    queries = write("beir/queries.jsonl", [{"_id": name, "text": "Q?"} for name in ("q0", "q1")])
    dataset = load(path=queries.parent)
    (question,) = dataset.questions
    assert texts(dataset, question.gold_ids) == ["Text 2.", None]
    assert dataset.notes["questions_left_out_as_unjudged"] == dataset.notes["gold_not_in_corpus"] == 1


def test_a_folder_of_documents_is_a_corpus_and_its_files_can_be_gold(write):
    write("docs/other.txt", "Nothing here.")
    lake = write("docs/lakes/veyra (old).md", "# Lake Veyra\nIt is deep.")
    dataset = load(
        path=write("q.csv", "question,gold_titles\nHow deep?,lakes/veyra (old).md\n"), corpus=lake.parents[1]
    )
    (question,) = dataset.questions
    assert (dataset.gold_match, question.gold_titles) == ("document", ("Lake Veyra (lakes/veyra (old).md)",))
    assert texts(dataset, question.gold_ids) == ["It is deep."]


def test_without_titles_gold_follows_its_passage():
    titled, untitled = load(name="demo"), load(name="demo", titles=False)
    assert {passage.title for passage in untitled.passages()} == {""}
    assert titled.corpus_fingerprint != untitled.corpus_fingerprint
    for before, after in zip(titled.questions, untitled.questions, strict=True):
        assert texts(titled, before.gold_ids + before.own_ids) == texts(untitled, after.gold_ids + after.own_ids)


def test_data_sets_that_merge_the_same_files_share_a_corpus(write, hotpot, musique):
    files = [write("h.json", [hotpot]), write("m.jsonl", [musique()]), write("p.csv", "title,text\nA,B.\n")]
    first, second = load(path=files[0], distractors=files), load(path=files[1], distractors=[files[2], files[0]])
    assert first.corpus_fingerprint == second.corpus_fingerprint
    assert len(list(first.passages())) == 7
    assert first.questions == load(path=files[0]).questions


def test_repeated_and_blank_passages_are_counted_and_rows_keep_their_numbers(write):
    corpus = write("c.csv", "Name,Inhalt,Nr\nA,One.,1\nA,One.,2\n,,3\nA,Two.,4\n")
    columns = {"passage_title": "Name", "passage_text": "Inhalt"}
    dataset = load(path=write("q.csv", "question,answer\nQ?,a\n"), corpus=corpus, columns=columns)
    assert list(dataset.corpus.numbered(Counter())) == [(0, Passage.of("A", "One.")), (3, Passage.of("A", "Two."))]
    assert list(dataset.passages()) == list(dataset.passages())
    assert dataset.notes == {"questions_without_gold": 1, "repeated_passages": 1, "blank_passages": 1}


def test_a_corpus_file_is_streamed(write):
    path = write("big.jsonl", [{"text": f"{number} " + "word " * 2000} for number in range(3000)])
    tracemalloc.start()
    count = sum(1 for _ in Corpus(file=path).numbered(Counter()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3000
    assert peak < path.stat().st_size / 3


@given(st.lists(st.lists(st.integers(0, 20) | st.integers(2**64 - 20, 2**64 - 1))))
def test_seen_ids_behave_as_a_set_across_merges(batches):
    seen = _SeenIds()
    seen.MERGE_AT = 3
    new = [key for keys in batches for key in compress(keys, seen.add([f"{key:016x}" for key in keys]))]
    assert new == list(dict.fromkeys(key for keys in batches for key in keys))


@given(st.lists(st.sampled_from(["a", "a#2", "a#3", "b"])))
def test_ids_become_distinct(ids):
    assert len(set(distinct_ids(ids))) == len(ids)


def test_the_demo_answers_stand_in_their_gold_passages():
    demo = load(name="demo")
    assert (len(demo.questions), len(list(demo.passages())), demo.notes) == (16, 60, {})
    for question in demo.questions:
        assert len(question.gold_ids) == question.hops >= 2
        assert has_answer(" ".join(texts(demo, question.gold_ids)), question.answers)


def test_each_worked_case_has_gold_and_drifting_passages():
    cases = load(name="worked_cases").questions
    assert len({case.type for case in cases}) == 8
    assert all(set() < set(case.gold_ids) < set(case.own_ids) for case in cases)


def test_relative_paths_are_looked_for_beside_the_job_then_here_then_in_the_data_folder(write, tmp_path, monkeypatch):
    files = [write(f"{folder}/q.csv", "question\nQ?\n") for folder in ("job", "here", "data")]
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("SIGMAVORTEX_DATA", str(tmp_path / "data"))
    for file in files:
        assert DatasetSpec(path="q.csv").resolved(tmp_path / "job").path == file
        file.unlink()
    with pytest.raises(InputError, match=r"No such file: .*job/q\.csv"):
        DatasetSpec(path="q.csv").resolved(tmp_path / "job")


def test_a_card_gives_the_hub_unless_the_data_folder_holds_that_split(write, tmp_path, monkeypatch):
    monkeypatch.delenv("SIGMAVORTEX_DATA", raising=False)
    hub = DatasetSpec(name="hotpotqa").resolved(tmp_path)
    assert (hub.hub, hub.config, hub.split, hub.path) == ("hotpotqa/hotpot_qa", "distractor", "validation", None)
    monkeypatch.setenv("SIGMAVORTEX_DATA", str(tmp_path))
    file = write("dev/hotpotqa.json", "[]")
    local = DatasetSpec(name="hotpotqa").resolved(tmp_path)
    assert (local.path, local.hub, local.scorer) == (file, None, "hotpotqa")
    assert (local.resolved(Path("/")), hub.resolved(Path("/"))) == (local, hub)
    assert DatasetSpec(name="hotpotqa", split="train").resolved(tmp_path).path is None
    with pytest.raises(InputError, match="SIGMAVORTEX_DATA is set"):
        DatasetSpec(name="nq").resolved(tmp_path)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"name": "hotpot"}, "Did you mean 'hotpotqa'"),
        ({"name": "demo", "scorer": "sqad"}, "Did you mean 'squad'"),
        ({"name": "demo", "columns": {"answer": "A"}}, "Did you mean 'answers'"),
        ({"name": "demo", "limit": 1, "sample": 1}, "both `limit` and `sample`"),
        ({"name": "demo", "corpus": "absent.tsv"}, "No such file"),
        ({"name": "demo", "split": "train"}, "is one file"),
    ],
)
def test_a_bad_entry_fails_before_any_reading(tmp_path, entry, cause):
    with pytest.raises(InputError, match=cause):
        DatasetSpec(**entry).resolved(tmp_path)
