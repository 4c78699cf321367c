import csv
import gzip
import io
import json
import tracemalloc
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.datasets import json_records
from sigmavortex.datasets.limits import MAX_NESTING, MAX_RECORD_CHARS
from sigmavortex.datasets.loading import load_dataset, load_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError

CLEAN = 'id,question,answer\n1,"Who, then?",NA\n2,Which agent?,007\n3,Is it?,no\n4,What is left?,None\n'
EXPECTED = [
    ("1", "Who, then?", ("NA",)),
    ("2", "Which agent?", ("007",)),
    ("3", "Is it?", ("no",)),
    ("4", "What is left?", ("None",)),
]
ROWS = [{"id": int(name), "question": text, "answer": answer} for name, text, (answer,) in EXPECTED]


def read(path, **options):
    return [(found.id, found.text, found.answers) for found in load_questions(DatasetSpec(path=path, **options))]


def table(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([rows[0].keys(), *(row.values() for row in rows)])
    return out.getvalue()


SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "semicolons": table(ROWS, ";"),
    "sep line": "sep=;\n" + table(ROWS, ";"),
    "tabs": table(ROWS, "\t"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "header case": CLEAN.replace("id,question,answer", "ID, Question ,ANSWER"),
    "title rows": "Questions,,\nExported today\n\n" + CLEAN,
    "header again": CLEAN.replace("\n3,", "\nid,question,answer\n3,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "array": json.dumps(ROWS, indent=2),
    "wrapped array": json.dumps({"data": ROWS, "version": "1"}),
    "lines": "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
    "parquet": pd.DataFrame(ROWS).to_parquet(),
    "gzipped parquet": gzip.compress(pd.DataFrame(ROWS).to_parquet()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved_or_named(write, form):
    assert read(write("questions.json", SAVED[form])) == EXPECTED


@pytest.mark.parametrize("cell", ["['a b', \"it's\"]", '["a b", "it\'s"]', "['a b' \"it's\"]"])
def test_a_cell_can_hold_a_list_of_answers(write, cell):
    assert read(write("q.csv", table([{"question": "Q?", "answers": cell}])))[0][2] == ("a b", "it's")


def test_json_numbers_stay_as_written(write):
    assert read(write("q.jsonl", '{"id": 0, "question": "Q?", "answer": [1.50, 0]}')) == [("0", "Q?", ("1.50", "0"))]


def test_a_single_column_keeps_its_commas(write):
    assert [text for _, text, _ in read(write("q.csv", 'question\nWho, then?\n"And, why?"\n'))] == [
        "Who, then?",
        "And, why?",
    ]


def test_columns_can_be_mapped(write):
    path = write("q.csv", "Nr;Text;Antwort\n1;Wer?;Niemand\n")
    columns = {"id": "Nr", "question": "Text", "answers": "Antwort"}
    assert read(path, columns=columns) == [("1", "Wer?", ("Niemand",))]
    with pytest.raises(InputError, match="no column 'Answer'"):
        read(path, columns=columns | {"answers": "Answer"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no questions"),
        ("a,b\n1,2\n", "no header row"),
        ("question,answer\nWho, then?,x\n", "line 2 has 3 cell"),
        ("question,answer\nQ?,x\nTotal\n", "line 3 has 1 cell"),
        ('question,answer\n"Q?,x\nR?,y\n', "quotation mark"),
        ("question,answer,Answer\nQ?,x,y\n", "'answer' twice"),
        ("question,answer\n,x\n", "line 2 .* no question"),
        ("question,answer\nCafé?,x\n".encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ('{"question": "Q?"}\n{"question": "R', "line 2 .* cut off"),
        ('[{"question": "Q?"}', "cut off"),
        ('{"question": "Q?"}\n{"question" 1}\n{"question": "R?"}', "line 2 is not valid JSON"),
        ('{"question": "\\ud800"}', "line 1"),
        ('{"question": {"a": 1}}', "where text belongs"),
        (json.dumps({"question": "Q?", "supporting_facts": "[" * 5000}), "line 1 cannot be read"),
        ('{"title": "T", "text": "A passage."}', "belongs under `corpus`"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be read"),
        (b"PK\x03\x04", "save it as CSV"),
        (b"PAR1 and nothing else", "cannot be read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_names_the_cause(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write("q.dat", content))


@pytest.mark.parametrize("start", [b'{"question": "', b"question,answer\n"])
def test_an_oversized_record_is_refused_without_being_read_whole(write, start):
    path = write("bomb.gz", gzip.compress(start) + gzip.compress(b"x" * MAX_RECORD_CHARS) * 100)
    tracemalloc.start()
    with pytest.raises(InputError, match="over the limit"):
        read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * MAX_RECORD_CHARS


def test_an_oversized_parquet_row_is_refused(write):
    with pytest.raises(InputError, match="over the limit"):
        read(write("q.parquet", pd.DataFrame({"question": ["x" * (MAX_RECORD_CHARS + 1)]}).to_parquet()))


def test_nesting_is_limited(write):
    def nested(depth):
        return write("q.json", '{"question": "Q?", "extra": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}")

    assert len(read(nested(MAX_NESTING))) == 1
    for depth in (MAX_NESTING + 1, 100_000):
        with pytest.raises(InputError, match="nested deeper"):
            read(nested(depth))


TEXT = st.text(st.characters(codec="utf-8"), min_size=1, max_size=30).map(lambda text: f"x{text}x")
VALUES = st.recursive(
    st.none() | st.booleans() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["title", "text", "qas", "id"]), inner),
    max_leaves=8,
)
KEYS = st.sampled_from(
    [
        *("id", "answers", "context", "supporting_facts", "paragraphs", "question_decomposition", "ctxs", "hops"),
        *("output", "input", "golden_answers", "metadata", "answers_objects", "answerable", "gold_ids"),
    ]
)


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=5))
def test_any_text_survives_every_container(tmp_path_factory, pairs):
    rows = [{"id": str(number), "question": text, "answer": answer} for number, (text, answer) in enumerate(pairs)]
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    path = tmp_path_factory.mktemp("any") / "questions"
    for content in [*(table(rows, mark).encode() for mark in ",;\t"), lines.encode(), pd.DataFrame(rows).to_parquet()]:
        path.write_bytes(content)
        assert read(path) == [(row["id"], row["question"], (row["answer"],)) for row in rows]


@given(st.lists(st.fixed_dictionaries({"field": VALUES}), max_size=5), st.integers(1, 9), st.booleans())
def test_streamed_json_equals_json_read_whole_wherever_the_buffer_ends(records, chunk, as_array):
    text = json.dumps(records, indent=1) if as_array else "\n".join(map(json.dumps, records))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "_CHUNK", chunk)
        assert [record for _, record in json_records.json_records(io.StringIO(text), "file")] == records


@given(st.dictionaries(KEYS, VALUES, max_size=4).map(lambda record: json.dumps(record | {"question": "Q?"}).encode()))
def test_a_record_of_any_shape_loads_or_is_an_input_error(tmp_path_factory, content):
    path = tmp_path_factory.mktemp("shape") / "questions"
    path.write_bytes(content)
    with suppress(InputError):
        assert [question.text for question in load_dataset(DatasetSpec(path=path)).questions] == ["Q?"]


@given(st.sampled_from(sorted(SAVED)), st.integers(0, 400), st.binary(max_size=6))
def test_a_damaged_file_loads_or_is_an_input_error(tmp_path_factory, form, at, noise):
    content = SAVED[form].encode() if isinstance(SAVED[form], str) else SAVED[form]
    path = tmp_path_factory.mktemp("damage") / "questions"
    path.write_bytes(content[:at] + noise + content[at + 3 :])
    with suppress(InputError):
        assert all(text for _, text, _ in read(path))
