"""Gold in corpora that are cut in other ways than the labels."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.datasets.judgments.overlap import TextSearch, letters, overlap
from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec

FIRST = "The Anselm rises in the Grey Hills above the village of Pellam."
SECOND = "It flows north for ninety kilometres, past Hollowick and Marlstow."
THIRD = "Its mouth is in Lake Veyra, where a lighthouse has stood since 1931."
OTHER = "Marlstow is a mill town that holds a wool fair every autumn."


def gold_texts(dataset, question=0):
    """For each judgment, the texts of its passages."""
    texts = {passage.id: passage.text for passage in dataset.passages()}
    return [[texts.get(name) for name in judgment.passage_ids] for judgment in dataset.questions[question].gold]


@pytest.fixture
def load(write):
    def load(labels, corpus, **options):
        questions = [{"question": f"Q{number}?", "answer": "a"} | fields for number, fields in enumerate(labels)]
        return load_dataset(DatasetSpec(path=write("q.jsonl", questions), corpus=write("c.jsonl", corpus), **options))

    return load


def test_all_chunks_that_share_an_id_are_one_gold_document(load):
    corpus = [{"doc_id": name, "text": text} for name, text in [("a", FIRST), ("m", OTHER), ("a", SECOND)]]
    dataset = load([{"doc_id": "a"}], corpus)
    assert (gold_texts(dataset), dataset.questions[0].gold[0].name) == ([[FIRST, SECOND]], "a")
    assert len(dataset.questions[0].gold_ids) == 2


@pytest.mark.parametrize(("label", "expected"), [({"doc_id": 1}, [FIRST, SECOND]), ({"gold_ids": [1]}, [OTHER])])
def test_a_label_can_name_a_chunk_or_its_document(load, label, expected):
    rows = [(0, FIRST), (1, OTHER), (2, SECOND)]
    corpus = [{"id": name, "doc_id": 0 if text == OTHER else 1, "text": text} for name, text in rows]
    assert gold_texts(load([label], corpus)) == [expected]


def test_matching_ids_by_document_finds_the_whole_document(load):
    corpus = [{"id": number, "title": "Anselm", "text": text} for number, text in enumerate([FIRST, SECOND])]
    assert gold_texts(load([{"gold_ids": [1]}], corpus, gold_match="document")) == [[FIRST, SECOND]]


@pytest.mark.parametrize(
    ("gold", "passages", "matching"),
    [
        (SECOND, [f"{FIRST} {SECOND} {THIRD}", OTHER], [0]),
        (SECOND, [f"{FIRST} {SECOND}", SECOND], [1]),
        (SECOND, [f"{FIRST} {SECOND}", f"{SECOND} {THIRD}"], [0, 1]),
        (f"{FIRST} {SECOND} {THIRD}", [FIRST, OTHER, f"{SECOND} {THIRD[:30]}", f"{THIRD[-9:]} {OTHER}"], [0, 2]),
        (SECOND, [f"{FIRST} {SECOND[:50]}", f"{SECOND[50:]} {THIRD}"], [0]),
        (f"## {SECOND.upper()}".replace(",", " ,"), [f"{FIRST} “{SECOND}”"], [0]),
        ("Lake Veyra, where", [f"{FIRST} {THIRD}"], [0]),
        ("安塞姆河流入维拉湖。", ["它向北流。安塞姆河流入维拉湖，湖边有灯塔。", "磨坊在河边。"], [0]),
    ],
    ids=["inside", "exact wins", "overlapping chunks", "cut up", "runs on", "markup", "short", "chinese"],
)
@pytest.mark.parametrize("title", ["", "Anselm"])
def test_untitled_gold_text_is_found_however_the_corpus_is_cut(load, gold, passages, matching, title):
    dataset = load([{"context": gold}], [{"title": title, "text": text} for text in passages])
    assert gold_texts(dataset) == [[passages[number] for number in matching]]
    assert (dataset.gold_match, dataset.notes) == ("passage", {})


def test_a_titled_fact_is_found_in_its_own_article_only(load):
    corpus = [{"title": "Anselm", "body": f"{FIRST} {SECOND} {THIRD}"}, {"title": "Copy", "body": SECOND}]
    labels = [{"evidence_list": [{"title": "Anselm", "fact": SECOND}]}]
    assert gold_texts(load(labels, corpus, chunk_words=13)) == [[FIRST, SECOND, THIRD]]
    dataset = load(labels, corpus, chunk_words=13, gold_match="passage")
    assert (gold_texts(dataset), dataset.questions[0].gold_titles) == ([[SECOND]], ("Anselm",))


def test_gold_text_is_found_in_a_folder_of_documents(write):
    write("docs/mill.txt", OTHER)
    folder = write("docs/river.md", f"# Anselm\n\n{FIRST} **{SECOND}**\n").parent
    questions = write("q.jsonl", [{"question": "Q?", "answer": "a", "title": "Anselm", "context": SECOND}])
    assert gold_texts(load_dataset(DatasetSpec(path=questions, corpus=folder))) == [[f"{FIRST} {SECOND}"]]


def test_a_gold_text_is_found_in_chunks_that_open_with_headings(load):
    corpus = [{"text": f"## The river\n{FIRST} {SECOND} {THIRD} {OTHER}"}]
    dataset = load([{"context": f"{SECOND} {THIRD}"}], corpus, chunk_words=16)
    assert gold_texts(dataset) == [[f"The river:\n{SECOND}", f"The river:\n{THIRD}"]]


def test_untitled_gold_that_cannot_be_matched_is_null_and_not_missed(load):
    corpus = [{"title": "Anselm", "text": f"{FIRST} {THIRD}"}]
    labels = [{"text": FIRST}, {"text": THIRD.replace("1931", "1932")}]
    dataset = load(labels, corpus)
    assert [len(question.gold_ids) for question in dataset.questions] == [1, 0]
    assert dataset.notes == {"gold_not_in_corpus": 1, "questions_with_unmatched_gold": 1}
    assert "null" in dataset.caveats[0]
    assert load(labels[1:], corpus).gold_match is None
    assert gold_texts(load(labels, corpus, gold_match="passage"), 1) == [[None]]


def test_untitled_gold_is_missed_in_a_corpus_that_holds_the_others_as_they_are(load):
    dataset = load([{"text": text} for text in (FIRST, SECOND, THIRD)], [{"text": FIRST}, {"text": SECOND}])
    assert (gold_texts(dataset, 2), dataset.notes, dataset.caveats) == ([[None]], {"gold_not_in_corpus": 1}, ())


@given(st.randoms(use_true_random=True), st.integers(12, 300), st.integers(0, 300), st.integers(39, 300))
def test_the_search_proposes_every_passage_that_overlaps(random, gold_length, start, length):
    text = bytes(random.choices(b"abcdefgh", k=700))
    gold, passages = text[150 : 150 + gold_length], [text[:start][-50:], text[start : start + length]]
    if overlap(gold, passages[1]):
        assert gold in TextSearch([gold, text[600:]]).candidates(passages)[1]
    assert letters(text.decode().upper() + " —\u00a0") == text


def test_one_option_cuts_long_passages_into_chunks_that_keep_their_id(load):
    corpus = [{"id": "a", "text": f"{FIRST} {SECOND} {THIRD}"}, {"id": "m", "text": "A  short one."}]
    dataset = load([{"gold_ids": "a"}], corpus, chunk_words=13)
    assert gold_texts(dataset) == [[FIRST, SECOND, THIRD]]
    (batch, *later) = dataset.corpus.batches(Counter())
    assert [name for part in (batch, *later) for name in part.source_ids] == ["a", "a", "a", "m"]
    assert list(dataset.passages())[-1].text == "A  short one."
    assert dataset.corpus_fingerprint != load([{"gold_ids": "a"}], corpus).corpus_fingerprint


def test_a_questions_own_paragraphs_are_cut_too(write):
    path = write("q.jsonl", [{"question": "Q?", "context": f"{FIRST} {SECOND}"}])
    dataset = load_dataset(DatasetSpec(path=path, corpus="per_question", chunk_words=13))
    assert gold_texts(dataset) == [[FIRST, SECOND]]
    assert dataset.questions[0].own_ids == dataset.questions[0].gold_ids


def test_chinese_is_cut_by_characters_at_its_own_sentence_ends(load):
    dataset = load([{"gold_ids": 1}], [{"id": 1, "text": "安塞姆河向北流。河长90公里。它流入维拉湖。"}], chunk_words=12)
    assert gold_texts(dataset) == [["安塞姆河向北流。河长90公里。", "河长90公里。它流入维拉湖。"]]


@pytest.mark.parametrize(("cell", "expected"), [("a, b", [[FIRST], [SECOND]]), ("[a]", [[FIRST]]), ("a,b", [[THIRD]])])
def test_the_corpus_tells_a_typed_list_of_ids_from_an_id_with_a_comma(load, cell, expected):
    corpus = [{"id": name, "text": text} for name, text in [("a", FIRST), ("b", SECOND), ("a,b", THIRD)]]
    assert gold_texts(load([{"gold_ids": cell}], corpus)) == expected


def test_many_gold_texts_under_one_title_each_find_their_own_passage(load):
    facts = [f"Valve {number} of the pump is checked every {number + 2} weeks." for number in range(30)]
    passages = [fact if number % 2 else f"{OTHER} {fact}" for number, fact in enumerate(facts)]
    labels = [{"title": "Manual", "context": fact} for fact in facts]
    dataset = load(labels, [{"title": "Manual", "text": text} for text in passages], gold_match="passage")
    assert [gold_texts(dataset, number) for number in range(30)] == [[[text]] for text in passages]
