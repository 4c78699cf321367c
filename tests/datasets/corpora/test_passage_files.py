from collections import Counter

import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.datasets.corpora.corpus import Corpus
from sigmavortex.datasets.corpora.passage_files import PassageFile
from sigmavortex.datasets.inspection import describe
from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.records import Passage


def plain_fingerprint(path):
    """What stored indices of a passage file are found by."""
    return fingerprint(xxhash.xxh3_128_hexdigest(path.read_bytes()), {}, [], True)


@given(st.text(), st.text())
def test_a_passages_id_is_the_fingerprint_of_its_title_and_text(title, text):
    assert Passage.of(title, text).id == fingerprint(title, text)[:16]


@pytest.mark.parametrize(
    ("first_lines", "are_titles"),
    [
        (['"Lake Veyra"', "Pellam", '"Mills, Inc."'], True),
        (["Lake Veyra", "List of rivers of the northern counties", "Pellam is here."], True),
        (["Acme Inc.", "Airplane!"], True),
        (["Lake Veyra is deep.", "The Anselm ends there.", "Fees"], False),
        (["维拉湖很深。", "安塞姆河流入湖中。"], False),
    ],
)
def test_the_whole_file_decides_whether_contents_starts_with_a_title(write, first_lines, are_titles):
    path = write("c.jsonl", [{"id": number, "contents": f"{line}\nMore."} for number, line in enumerate(first_lines)])
    expected = [(line.strip('"'), "More.") if are_titles else ("", f"{line}\nMore.") for line in first_lines]
    assert [row[1:] for row in Corpus(file=path).rows()] == expected
    assert (Corpus(file=path).fingerprint == plain_fingerprint(path)) is are_titles


@pytest.mark.parametrize(
    ("content", "is_plain"),
    [
        ('id\ttext\ttitle\n1\t"A ""b"" c"\tT\n2\t\t\n', True),
        ('id\ttext\n1\tA 5" disk\n', True),
        ("id\ttext\ttitle\n1\tOne\tT\n2\t\tAlone\n", False),
        ('id\ttext\n1\t"One\n2\tTwo"\n', False),
    ],
)
def test_the_fingerprint_differs_from_the_plain_one_only_where_the_passages_do(write, content, is_plain):
    path = write("c.tsv", content)
    assert (Corpus(file=path).fingerprint == plain_fingerprint(path)) is is_plain


def test_a_title_alone_is_a_passage(write):
    path = write("c.jsonl", [{"_id": "a", "title": "Veyra", "text": ""}, {"_id": "b", "title": "Pellam"}, {"text": ""}])
    notes = Counter()
    assert list(Corpus(file=path).numbered(notes)) == [(0, Passage.of("Veyra", "")), (1, Passage.of("Pellam", ""))]
    assert notes == {"blank_passages": 1}
    assert list(Corpus(file=path, titles=False).numbered(notes)) == []


VALUES = st.sampled_from(["", " ", "T", " a b ", "T\nbody", '"T"\n é', "\nT\nbody", None, 7])
COLUMNS = st.sets(st.sampled_from(["id", "doc_id", "title", "text", "Contents", "body", "other"]), min_size=1)


def test_reading_by_columns_equals_reading_by_rows(write):
    @given(
        COLUMNS.flatmap(lambda names: st.lists(st.fixed_dictionaries(dict.fromkeys(sorted(names), VALUES)), max_size=6))
    )
    def check(records):
        path = write("c.jsonl", [{"contents": "T\nbody"}, *records])

        def rows():
            try:
                return list(Corpus(file=path).rows())
            except InputError as error:
                return str(error)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(PassageFile, "_uniform_rows", lambda *_: None)
            by_rows = rows()
        assert rows() == by_rows

    check()


def test_the_corpus_keeps_its_own_ids(write):
    path = write("c.csv", "id,text\nd#1,One.\nd#2,One.\nd 3,Two.\n")
    (batch,) = Corpus(file=path).batches(Counter())
    assert (batch.source_ids, batch.numbers) == (["d#1", "d 3"], [0, 2])


@pytest.mark.parametrize(("second_id", "kept"), [("p2", ["p1", "p2"]), ("p1", ["", ""])])
def test_a_pool_keeps_ids_unless_they_start_again_with_each_question(write, second_id, kept):
    records = [
        {"question": "Q?", "ctxs": [{"id": name, "text": text}]} for name, text in [("p1", "A."), (second_id, "B.")]
    ]
    corpus = load_dataset(DatasetSpec(path=write("q.jsonl", records))).corpus
    assert [source_id for source_id, _, _ in corpus.rows()] == kept


def test_a_corpus_can_be_nested_and_its_mapping_must_yield_something(write):
    path = write("c.jsonl", [{"page_content": "One.", "metadata": {"title": "A", "empty": ""}}])
    described = describe(DatasetSpec(path=path, columns={"passage_title": "metadata.title"}))
    assert (described["first_passage"]["title"], described["columns_not_used"]) == ("A", ["metadata.empty"])
    with pytest.raises(InputError, match="gives any `passage_title`"):
        describe(DatasetSpec(path=path, columns={"passage_title": "metadata.empty"}))
    with pytest.raises(InputError, match="is not a passage file"):
        load_dataset(DatasetSpec(name="demo", columns={"passage_text": "body"}))


def test_an_empty_question_column_does_not_make_a_corpus_a_question_file(write):
    path = write("c.jsonl", [{"_id": "a", "title": "A", "text": "One.", "query": ""}])
    assert describe(DatasetSpec(path=path))["format"] == "passages"
