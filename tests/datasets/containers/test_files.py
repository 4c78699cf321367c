import bz2
import csv
import gzip
import io
import json
import lzma
import tracemalloc
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.datasets.containers import json_text, lines
from sigmavortex.datasets.containers.batch import Wanted
from sigmavortex.datasets.containers.files import read_file
from sigmavortex.datasets.limits import MAX_NESTING, MAX_RECORD_CHARS
from sigmavortex.datasets.loading import load_dataset, load_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.datasets.values import decoded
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


def workbook(rows):
    out = io.BytesIO()
    pd.DataFrame(rows).to_excel(out, index=False)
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
    "wrapped twice": json.dumps({"info": {"rows": 4}, "export": {"goldens": ROWS}}),
    "columns": json.dumps(pd.DataFrame(ROWS).to_dict("list")),
    **{f"pandas {form}": pd.DataFrame(ROWS).to_json(orient=form) for form in ("columns", "index", "split", "table")},
    "keyed by id": pd.DataFrame(ROWS).set_index("id").to_json(orient="index"),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "excel": workbook(ROWS),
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
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),  # the time would be part of the test's id
        ('{"question": ["Q?", "R?"], "answer": ["x"]}', "'answer' has 1 values for 2 rows"),
        (json.dumps({"train": ROWS, "test": ROWS}), "both 'train' and 'test'"),
        ('{"question": "Q?"}\n{"answer": "x"}', "line 2 .* no question"),
        ('{"question": "Q?", "id": ' + "9" * 5000 + "}", "too many digits"),
        (b"\xd0\xcf\x11\xe0", "Save it as plain .xlsx"),
        (b"PK\x03\x04", "save it as CSV"),
        (b"PAR1 and nothing else", "cannot be read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_names_the_cause(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write("q.dat", content))


@pytest.mark.parametrize("start", [b'{"question": "Q?"}\n{"question": "', b"question,answer\n"])
def test_an_oversized_record_is_refused_without_being_read_whole(write, start):
    path = write("huge", start + b"x" * MAX_RECORD_CHARS * 7)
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
        *("choices", "reference", "ground_truth", "evidence_list", "positive", "entity_pages", "title", "answer"),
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


@given(
    st.lists(st.fixed_dictionaries({"question": TEXT, "field": VALUES | st.integers()}), min_size=2, max_size=9),
    st.sampled_from([40, 99, 1 << 20]),
    st.sampled_from(["array", "lines", "wrapped"]),
)
def test_streamed_json_equals_json_read_whole_wherever_the_block_ends(records, block, form):
    whole = {"count": 1234567, "examples": records} if form == "wrapped" else records
    text = "\n".join(map(json.dumps, records)) if form == "lines" else json.dumps(whole, indent=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_BYTES", block)
        if form != "lines":
            patch.setattr(json_text, "BLOCK_BYTES", block)
            patch.setattr(json_text, "MAX_JSON_BYTES", block)
        batches = json_text.json_batches(io.BytesIO(text.encode()), "f", Wanted())
        placed = [pair for batch in batches for pair in batch.placed()]
    unit = "line" if form == "lines" else "record"
    assert placed == [(f"f, {unit} {number}", record) for number, record in enumerate(records, 1)]


def test_only_a_list_can_be_too_large_to_be_read_whole(write, monkeypatch):
    monkeypatch.setattr(json_text, "MAX_JSON_BYTES", 10)
    wrapped = '\ufeff{"Domain": {"name": "Web"}, "Data": [{"id": 1, "question": "Q?", "answer": 1.50}], "Version": 1.0}'
    assert read(write("q.json", wrapped)) == [("1", "Q?", ("1.50",))]
    for content, cause in [(SAVED["columns"], "Save it as JSON Lines"), (SAVED["array"][:-9], "after record 3")]:
        with pytest.raises(InputError, match=cause):
            read(write("q.json", content))


def test_objects_may_follow_one_another_on_several_lines_each(write):
    assert read(write("q.json", "\n".join(json.dumps(row | {"score": np.nan}, indent=1) for row in ROWS))) == EXPECTED


CELLS = st.text("ab \"',;\t\n\ré", max_size=6).map(lambda text: f"x{text}x") | st.sampled_from(["", '"x"', '"x'])


def rows_in_blocks(path, block_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_BYTES", block_bytes)
        return [(place, list(record.values())) for place, record in read_file(path)]


@given(st.lists(st.tuples(CELLS, CELLS), max_size=60), st.sampled_from(",;\t"), st.integers(5, 99))
def test_a_quoted_table_reads_the_same_in_blocks_of_any_size(tmp_path_factory, pairs, separator, block_bytes):
    rows = [{"id": f"d{number}", "text": text, "title": title} for number, (text, title) in enumerate(pairs)]
    rows.insert(0, {"id": "first", "text": 'A "quoted" word', "title": ""})
    path = tmp_path_factory.mktemp("blocks") / "table"
    path.write_bytes(table(rows, separator).encode())
    placed = rows_in_blocks(path, block_bytes)
    assert [cells for _, cells in placed] == [list(row.values()) for row in rows]
    assert placed == rows_in_blocks(path, 1 << 20)


@given(st.lists(st.tuples(*[st.text('ab" ', max_size=5).map(str.strip)] * 2), max_size=60), st.integers(1, 400))
def test_an_unquoted_table_keeps_every_row_whatever_its_quotation_marks(tmp_path_factory, pairs, block_bytes):
    rows = [["d", '"Orm is a lake', "Orm"], *([f"d{number}", *pair] for number, pair in enumerate(pairs))]
    path = tmp_path_factory.mktemp("unquoted") / "table"
    path.write_text("id\ttext\ttitle\n" + "".join("\t".join(row) + "\n" for row in rows))
    assert [cells for _, cells in rows_in_blocks(path, block_bytes)] == rows


def test_two_stray_quotation_marks_do_not_swallow_the_rows_between(write):
    path = write("q.tsv", 'question\tanswer\nFirst?\t"Orm\nSecond?\tKef\nThird?\t12"\n')
    assert [answers for _, _, answers in read(path)] == [('"Orm',), ("Kef",), ('12"',)]


@pytest.mark.parametrize(
    ("bad_row", "cause"), [('9\t"Orm" is\tT', "line 52 .* quotation mark"), ("9\tOrm", "line 52 has 2 cell")]
)
def test_a_bad_row_deep_in_a_quoted_table_is_named_by_its_line(write, bad_row, cause):
    good = '1\t"A ""good"" row"\tT\n' * 50
    with pytest.raises(InputError, match=cause):
        rows_in_blocks(write("c.tsv", f"id\ttext\ttitle\n{good}{bad_row}\n{good}"), 100)


def test_filler_deep_in_a_table_is_skipped(write):
    good = "1,One\n" * 50
    assert len(rows_in_blocks(write("c.csv", f"Id,Text\n{good},\n{good}\n{good}Id,Text\n{good}"), 100)) == 200


@given(st.lists(st.lists(TEXT, max_size=3), max_size=3) | st.lists(TEXT, max_size=3))
def test_a_list_in_a_cell_is_that_list_however_it_was_printed(items):
    arrays = np.empty(len(items), object)
    arrays[:] = [np.array(item, object) if isinstance(item, list) else item for item in items] or []
    for printed in (json.dumps(items), repr(items), str(arrays)):
        assert decoded(printed) == items


@pytest.mark.parametrize("text", ["[citation needed]", "[1] Orm is deep.", "[12:30]", "[1,000]", "['a'] or ['b']"])
def test_text_in_brackets_is_not_a_list(text):
    assert decoded(text) == text


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress], ids=["gzip", "bzip2"])
def test_a_file_of_legal_records_that_unpacks_too_far_is_refused_before_it_is_parsed(write, monkeypatch, compress):
    path = write("bomb", compress(CLEAN.encode()) + compress(b"5,Why?,So\n" * 40_000) * 2000)
    monkeypatch.setattr("sigmavortex.datasets.containers.files.table_batches", None)
    with pytest.raises(InputError, match="over the limit of 100 times its size"):
        read(path)


def test_the_number_of_questions_is_limited(write, monkeypatch):
    monkeypatch.setattr("sigmavortex.datasets.limits.MAX_QUESTIONS", 3)
    with pytest.raises(InputError, match=r"line 5: .* limit of 3 questions"):
        read(write("q.csv", CLEAN))


def test_nesting_is_limited_on_later_lines_too(write):
    deep = '{"question": "Q?", "extra": ' + "[" * MAX_NESTING + "]" * MAX_NESTING + "}\n"
    with pytest.raises(InputError, match=r"line 3: .* nested deeper"):
        read(write("q.jsonl", '{"question": "Q?"}\n' * 2 + deep))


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


@pytest.mark.parametrize(
    ("top", "columns"),
    [
        ("", {}),
        ("Queries\t\n\n", {}),
        ("2024\tExport\nid\tquery\n", {}),
        ("Nr\tFrage\n", {"id": "Nr", "question": "Frage"}),
    ],
)
def test_a_table_of_ids_and_texts_may_have_a_header_or_none(write, top, columns):
    rows = [(str(number), "title" if number == 3 else f"why {number}", ()) for number in range(9)]
    assert read(write("q.tsv", top + "".join(f"{name}\t{text}\n" for name, text, _ in rows)), columns=columns) == rows
