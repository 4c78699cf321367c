"""The files of other evaluation tools, read as each tool means them."""

import json

import pandas as pd
import pytest

from sigmavortex.datasets.inspection import describe
from sigmavortex.datasets.loading import load_dataset, load_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.records import Judgment, Passage

ASKED, ANSWER = "Where does the Anselm end?", "Lake Veyra"
RIVER, TOWN, MILL = "The Anselm ends in Lake Veyra.", "Hollowick's on the Anselm, upstream.", "Marlstow has a mill."

# By layout: its format, a record, the gold texts and the other texts.
RECORDS = {
    "ragas results, first generation": (
        "ragas",
        {"question": ASKED, "answer": "At sea", "contexts": [MILL, RIVER], "ground_truth": ANSWER},
        *([], [MILL, RIVER]),
    ),
    "ragas test set, first generation": (
        "ragas",
        {"question": ASKED, "contexts": [RIVER], "ground_truth": ANSWER, "evolution_type": "simple"},
        *([RIVER], []),
    ),
    "ragas, second generation": (
        "ragas",
        {"user_input": ASKED, "response": "At sea", "reference": ANSWER, "retrieved_contexts": [MILL, RIVER]}
        | {"reference_contexts": [f"<1-hop>\n\n{TOWN}", f"<2-hop>\n\n{RIVER}"]},
        *([TOWN, RIVER], [MILL]),
    ),
    "deepeval": (
        "deepeval",
        {"input": ASKED, "actual_output": "At sea", "expected_output": ANSWER, "context": [TOWN, RIVER]}
        | {"retrieval_context": [MILL], "source_file": None},
        *([TOWN, RIVER], [MILL]),
    ),
    "deepeval, joined by bars": (
        "deepeval",
        {
            "input": ASKED,
            "expected_output": ANSWER,
            "context": f"{TOWN}|{RIVER}",
            "retrieval_context": f"{MILL}|{TOWN}",
        },
        *([TOWN, RIVER], [MILL]),
    ),
    "llamaindex": (
        "llamaindex",
        {"query": ASKED, "query_by": {"type": "ai"}, "reference_contexts": [RIVER], "reference_answer": ANSWER},
        *([RIVER], []),
    ),
    "multihop-rag": (
        "multihop_rag",
        {"query": ASKED, "answer": ANSWER, "evidence_list": [{"title": "News", "source": "Post", "fact": RIVER}]},
        *([RIVER], []),
    ),
    "rgb": (
        "rgb",
        {"id": 0, "query": ASKED, "answer": [[ANSWER]], "positive": [[RIVER], [TOWN]], "negative": [MILL]},
        *([RIVER, TOWN], [MILL]),
    ),
    "triviaqa on the hub": (
        "triviaqa",
        {"question": ASKED, "answer": {"value": ANSWER, "aliases": [ANSWER], "normalized_aliases": ["lake veyra"]}}
        | {"entity_pages": {"title": ["Anselm"], "wiki_context": [RIVER]}}
        | {"search_results": {"title": ["Mills"], "rank": [1], "search_context": [MILL]}},
        *([RIVER], [MILL]),
    ),
    "ms marco on the hub": (
        "questions",
        {"query": ASKED, "answers": [ANSWER], "passages": {"is_selected": [0, 1], "passage_text": [MILL, RIVER]}},
        *([RIVER], [MILL]),
    ),
    "a list of contexts": (
        "questions",
        {"question": ASKED, "answer": ANSWER, "context": [RIVER, TOWN]},
        [RIVER, TOWN],
        [],
    ),
    "ids of the record's own paragraphs": (
        "questions",
        {"question": ASKED, "answer": ANSWER, "gold_ids": ["b"]}
        | {"paragraphs": [{"id": "a", "text": MILL}, {"id": "b", "text": RIVER}]},
        *([RIVER], [MILL]),
    ),
}
SAVERS = {
    "json": lambda record, path: path.write_text(json.dumps({"examples": [record]})),
    "jsonl": lambda record, path: path.write_text(json.dumps(record)),
    "csv": lambda record, path: pd.DataFrame([record]).to_csv(path),
    "xlsx": lambda record, path: pd.DataFrame([record]).to_excel(path),
    "parquet": lambda record, path: pd.DataFrame([record]).to_parquet(path),
}


def answers(write, *records, **columns):
    questions = load_questions(DatasetSpec(path=write("q.jsonl", list(records)), columns=columns))
    return [question.answers for question in questions]


@pytest.mark.parametrize("suffix", SAVERS)
@pytest.mark.parametrize("layout", RECORDS)
def test_a_layout_reads_the_same_in_every_kind_of_file(tmp_path, layout, suffix):
    format, record, gold, others = RECORDS[layout]
    SAVERS[suffix](record, path := tmp_path / f"questions.{suffix}")
    dataset = load_dataset(DatasetSpec(path=path))
    texts = {passage.id: passage.text for passage in dataset.passages()}
    (question,) = dataset.questions
    assert (dataset.format, question.text, question.answers) == (format, ASKED, (ANSWER,))
    assert [texts[passage_id] for passage_id in question.gold_ids] == gold
    assert sorted(texts.values()) == sorted(gold + others)


@pytest.mark.parametrize("extra", ["supporting_facts", "question_decomposition", "answers_objects", "text", "answers"])
@pytest.mark.parametrize("blank", [None, "", []])
def test_an_empty_extra_field_changes_nothing(write, extra, blank):
    record = {"question": ASKED, "answer": ANSWER, "context": RIVER}
    plain, padded = (load_dataset(DatasetSpec(path=write("q", [each]))) for each in (record, {extra: blank} | record))
    assert (padded.format, padded.fingerprint) == (plain.format, plain.fingerprint)


def test_llamaindex_pairs_keep_their_whole_corpus_and_its_ids(write):
    pairs = {"queries": {"x": ASKED}, "corpus": {"m": MILL, "r": RIVER}, "relevant_docs": {"x": ["r", "gone"]}}
    dataset = load_dataset(DatasetSpec(path=write("pairs.json", json.dumps(pairs))))
    assert [row[::2] for row in dataset.corpus.rows()] == [("m", MILL), ("r", RIVER)]
    assert (dataset.questions[0].id, dataset.questions[0].gold_ids[0]) == ("x", Passage.of("", RIVER).id)
    assert dataset.notes["gold_not_in_corpus"] == 1


@pytest.mark.parametrize("through_csv", [False, True])
def test_autorag_lists_alternatives_inside_what_is_needed(tmp_path, through_csv):
    record = {"qid": "x", "query": ASKED, "retrieval_gt": [["r", "t"], ["m"]], "generation_gt": [ANSWER]}
    pd.DataFrame([record]).to_parquet(questions := tmp_path / "qa.parquet")
    pd.DataFrame({"doc_id": list("rtm"), "contents": [RIVER, TOWN, MILL]}).to_parquet(tmp_path / "corpus.parquet")
    if through_csv:
        pd.read_parquet(questions).to_csv(tmp_path / "qa.csv", index=False)
        questions.unlink()
    dataset = load_dataset(DatasetSpec(path=tmp_path))
    river, town, mill = (passage.id for passage in dataset.passages())
    assert dataset.questions[0].gold == (Judgment("r", (river, town)), Judgment("m", (mill,)))


def test_triviaqa_names_its_evidence_pages(write):
    answer = {"Value": "Lac-Veyra", "Aliases": ["Veyra"], "NormalizedAliases": ["veyra", "lac veyra"]}
    record = {"Answer": answer, "EntityPages": [{"Title": "River Anselm"}], "Question": ASKED, "QuestionId": "tc_1"}
    path = write("dev.json", json.dumps({"Data": [record], "Domain": "Wikipedia", "Version": 1.0}))
    dataset = load_dataset(DatasetSpec(path=path, corpus=write("evidence/River_Anselm.txt", RIVER).parent))
    (question,) = dataset.questions
    assert (question.id, question.answers) == ("tc_1", ("Lac-Veyra", "Veyra", "lac veyra"))
    assert question.gold_ids == tuple(passage.id for passage in dataset.passages())


def test_popqa(write):
    path = write("test.tsv", f'id\tprop\tobj\tquestion\tpossible_answers\n7\tmouth\tVeyra\t{ASKED}\t["Veyra", "Vey"]\n')
    described = describe(DatasetSpec(path=path))
    assert (described["format"], described["first_question"]["answers"]) == ("popqa", ["Veyra", "Vey"])
    assert described["columns_not_used"] == ["prop", "obj"]


def test_an_answer_of_rgb_needs_all_its_parts(write):
    record = {"query": ASKED, "answer": [["Veyra", "Vey"], "1931"], "positive": [RIVER], "negative": []}
    assert answers(write, record) == [("Veyra, 1931", "Vey, 1931")]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"answer": [["a b", "c"], ["d"]]}, ("a b", "c", "d")),
        ({"answer": 0}, ("0",)),
        ({"answer": False}, ("no", "false")),
        ({"answer": {"text": "Veyra", "aliases": ["Vey"]}}, ("Veyra", "Vey")),
        ({"answers": "{'text': array(['Veyra'], dtype=object), 'answer_start': array([3], dtype=int32)}"}, ("Veyra",)),
        ({"answer": '{"lake": "Veyra"}'}, ('{"lake": "Veyra"}',)),
        ({"answer": 1, "choices": ["Orm", "Veyra"]}, ("Veyra",)),
        ({"answer": 0, "choices": ["1", "0"]}, ("1",)),
        ({"answer": "0", "choices": ["1", "0"]}, ("0",)),
        ({"answer": 1931, "choices": ["1931", "1932"]}, ("1931",)),
        ({"answer": "B", "options": {"A": "Orm", "B": "Veyra"}}, ("Veyra",)),
        ({"answerKey": "2", "choices": {"label": ["1", "2"], "text": ["Orm", "Veyra"]}}, ("Veyra",)),
        ({"answer": "the lake", "choices": ["Orm", "Veyra"]}, ("the lake",)),
        ({"answers": ["said"], "ground_truths": ["gold"]}, ("gold",)),
        ({"answer": "said", "ground_truth": ""}, ()),
        ({"answer": "said", "reference": "gold", "contexts": []}, ("gold",)),
        ({"answer": "gold", "reference": ""}, ("gold",)),
        ({"answer": "gold", "reference": "gold"}, ("gold",)),
    ],
    ids=str,
)
def test_the_forms_of_an_answer(write, fields, expected):
    assert answers(write, {"question": ASKED} | fields) == [expected]


def test_one_index_among_the_answers_makes_them_all_indices(write):
    path = write("q.csv", "question,choices,answer\nA?,\"['4', '7', '1']\",1\nB?,\"['x', 'y']\",0\n")
    assert [question.answers for question in load_questions(DatasetSpec(path=path))] == [("7",), ("x",)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"answer": "Veyra", "reference": "Atlas, p. 4"}, "could be 'reference' or 'answer'"),
        ({"ground_truth": "Veyra", "expected_output": "Orm"}, "could be 'ground_truth' or 'expected_output'"),
        ({"answer": 2, "choices": ["Orm", "Veyra"]}, "Positions count from 0"),
        ({"answer": {"lake": "Veyra"}}, "It has: lake"),
    ],
)
def test_an_unclear_answer_is_refused(write, fields, cause):
    with pytest.raises(InputError, match=cause):
        answers(write, {"question": ASKED} | fields)


def test_a_mapping_chooses_between_two_golds(write):
    assert answers(write, {"question": ASKED, "answer": "a", "reference": "b"}, answers="reference") == [("b",)]


NESTED = {
    "prompt": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": ASKED}],
    "extra": {"ask": ASKED, "gold": {"target": [ANSWER]}, "empty": None},
    "proof": [{"quote": RIVER, "page": "Anselm"}, {"quote": TOWN, "page": "Hollowick"}],
}


@pytest.mark.parametrize("suffix", SAVERS)
@pytest.mark.parametrize("question", ["extra.ask", "prompt.1.content", "prompt"])
def test_a_dotted_path_names_a_nested_value(tmp_path, suffix, question):
    SAVERS[suffix](NESTED, path := tmp_path / f"nested.{suffix}")
    columns = {"question": question, "answers": "extra.gold.target", "context": "proof.quote", "title": "proof.page"}
    (read,) = load_questions(DatasetSpec(path=path, columns=columns))
    assert (read.text, read.answers) == (ASKED, (ANSWER,))
    assert read.gold_ids == (Passage.of("Anselm", RIVER).id, Passage.of("Hollowick", TOWN).id)


@pytest.mark.parametrize(
    "columns", [{"answers": "extra.empty"}, {"answers": "extra.absent"}, {"context": "proof"}, {"gold_ids": "absent"}]
)
def test_a_mapping_that_yields_nothing_is_an_error(write, columns):
    with pytest.raises(InputError, match=f"no column '{next(iter(columns.values()))}' that gives any"):
        answers(write, NESTED, question="extra.ask", **columns)


def test_a_mapped_column_may_be_missing_from_some_records(write):
    assert answers(write, {"question": "A?"}, {"question": "B?", "Gold": "b"}, answers="Gold") == [(), ("b",)]


def test_inspect_lists_the_columns_that_it_used_and_those_that_it_did_not(write):
    record = {"Question": ASKED, "answer": "At sea", "ground_truth": ANSWER, "extra": {"kind": "river", "page": 4}}
    described = describe(DatasetSpec(path=write("q.jsonl", [record]), columns={"type": "extra.kind"}))
    assert sorted(described["columns_used"]) == ["Question", "extra.kind", "ground_truth"]
    assert described["columns_not_used"] == ["answer", "extra.page"]


def test_a_blank_question_is_counted_and_its_paragraph_kept(write):
    dataset = load_dataset(DatasetSpec(path=write("q.csv", f"question,answer,context\n ,x,{MILL}\nWhy?,y,{RIVER}\n")))
    assert (len(dataset.questions), len(list(dataset.passages())), dataset.notes) == (1, 2, {"blank_questions": 1})
