import inspect
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from tokenizers import Tokenizer

from sigmavortex.datasets.corpora.chunks import TextBlock, cut
from sigmavortex.datasets.documents import read_documents
from sigmavortex.errors import InputError
from sigmavortex.records import Passage
from sigmavortex.settings.models import EncoderSpec


def chunks(text, **options):
    return [passage.text for passage in read_documents([text], **options)]


def test_chunks_end_at_sentences_and_overlap():
    text = "One is here. Two is here.\nThree is here. Four is here."
    assert chunks(text, chunk_words=7) == [
        "One is here. Two is here.",
        "Two is here. Three is here.",
        "Three is here. Four is here.",
    ]
    assert chunks(text, chunk_words=7, overlap_sentences=0)[1:] == ["Three is here. Four is here."]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=12), st.integers(1, 25), st.integers(0, 3))
def test_chunks_are_bounded_and_keep_every_word_in_order(lengths, chunk_words, overlap):
    text = " ".join(" ".join(f"W{at}x{word}" for word in range(size)) + "." for at, size in enumerate(lengths))
    found = [chunk.split() for chunk in chunks(text, chunk_words=chunk_words, overlap_sentences=overlap)]
    assert max(map(len, found)) <= chunk_words
    assert list(dict.fromkeys(word for chunk in found for word in chunk)) == text.split()


def test_a_folder_gives_prose_under_titles_that_name_the_file(write, tmp_path):
    write("a/index.md", "---\ntags: x\n---\n# Lake *Veyra*\r\n\r\nIt is [deep](https://example.org).")
    write("b/index.md", "\ufeff# Lake Veyra\n\nIt is cold.")
    write("json.rst.txt", ".. _top:\n\n:mod:`json` module\n==================\n\nCall ``dumps`` or :func:`~load`.")
    write("river_anselm.TXT", "It is long.")
    write("empty.txt", " \n")
    write("photo.png", b"\x89PNG")
    write(".git/notes.txt", "Hidden.")
    figure = Figure()
    figure.text(0.1, 0.5, "Pellam has a pier.")
    figure.savefig(tmp_path / "pellam.pdf")
    notes = Counter()
    assert {passage.title: passage.text for passage in read_documents(tmp_path, notes=notes)} == {
        "Lake Veyra (a/index.md)": "It is deep.",
        "Lake Veyra (b/index.md)": "It is cold.",
        "json module (json.rst.txt)": "Call dumps or load.",
        "river anselm (river_anselm.TXT)": "It is long.",
        "pellam (pellam.pdf)": "Pellam has a pier.",
    }
    assert notes == {"documents_without_text": 1, "files_of_other_types": 1}


def test_changing_one_document_leaves_the_others_passages_alone(write, tmp_path):
    write("one.txt", "The first.")
    before = read_documents(str(tmp_path))
    write("a/one.txt", "The second.")
    assert set(before) < set(read_documents(tmp_path))


def test_a_list_may_name_files(write):
    files = [write("a/note.txt", "The first."), str(write("b/note.txt", "The second."))]
    assert [passage.title for passage in read_documents(files)] == ["note (a/note.txt)", "note (b/note.txt)"]


def test_texts_that_start_alike_are_distinct_documents():
    opening = "The same opening words stand here. " * 3
    passages = read_documents([f"{opening}One.", f"{opening}Two.", "Short.", "Brief."], chunk_words=18)
    assert len({passage.document for passage in passages}) == 4


def test_tables_of_every_kind_agree(write):
    rows = [{"title": "A", "text": "One."}, {"title": None, "text": "Two."}]
    expected = [Passage.of("A", "One."), Passage.of("", "Two.")]
    for source in (rows, pd.DataFrame(rows), pa.Table.from_pylist(rows), expected, write("t.jsonl", rows)):
        assert read_documents(source) == expected


def test_bad_sources_name_the_cause(write, tmp_path):
    for source, cause in [
        (tmp_path, "holds no text"),
        (tmp_path / "absent", "No such file"),
        (["absent.md"], "No such file"),
        ("A long text. " * 100, "put them in a list"),
        (pd.DataFrame({"words": ["One."]}), "no text column"),
        ([1], "Item 1"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_documents(source)
    with pytest.raises(InputError, match="as a PDF"):
        read_documents(write("broken.pdf", "%PDF-1.4"))
    with pytest.raises(InputError, match=r"old\.txt is not UTF-8"):
        read_documents(write("old.txt", "Café".encode("cp1252")))


def test_all_unreadable_files_are_named_at_once(write, tmp_path):
    for name, content in {
        "a.md": b"Fine.",
        "b.txt": b"Caf\xe9",
        "c.pdf": b"%PDF",
        "d.docx": b"PK",
        "~$d.docx": b"",
    }.items():
        write(name, content)
    with pytest.raises(
        InputError, match=r"(?s)^3 files.*b\.txt is not UTF-8.*c\.pdf.*d\.docx cannot be read as a Word"
    ):
        read_documents(tmp_path)


def test_chunks_stay_within_a_section_and_name_it():
    text = "Hello.\n\n## Fees\n### Refunds\nOne is due. Two is due.\n```\n## code\n```\n"
    text += "## Why?\nBecause.\n## Empty\n## End\nBye."
    assert chunks(text, chunk_words=12, overlap_sentences=0) == [
        "Hello.",
        "Fees > Refunds:\nOne is due.",
        "Fees > Refunds:\nTwo is due. ``` ## code ```",
        "Why?\nBecause.",
        "Empty",
        "End:\nBye.",
    ]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 12)), min_size=1, max_size=10), st.integers(1, 40))
def test_no_word_of_a_heading_is_lost_and_headings_count_towards_the_size(shapes, chunk_words):
    blocks = [TextBlock(" ".join(f"w{at}x{n}" for n in range(size)), level) for at, (level, size) in enumerate(shapes)]
    found = [chunk.split() for chunk in cut("", blocks, chunk_words, 1)]
    assert max(map(len, found)) <= chunk_words
    words = {word.rstrip(":") for chunk in found for word in chunk} - {">"}
    assert words == {word for block in blocks for word in block.text.split()}


def test_default_chunks_of_code_and_numbers_fit_the_default_encoder():
    tokenizer = Tokenizer.from_pretrained(EncoderSpec().name)
    tokenizer.no_truncation()
    code = Path(inspect.getfile(cut)).read_text()
    numbers = " ".join(f"{number * 7919 / 13:.3f} 0x{number * 104729:X}" for number in range(400))
    passages = read_documents({"A long title (manuals/reference/part_2/chunks.txt)": code + numbers})
    assert 200 < max(len(tokenizer.encode(passage.content)) for passage in passages) <= 256
