import gzip
import json
from math import log2

import pandas as pd
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.datasets.inspection import describe
from sigmavortex.datasets.judgments.qrels import read_judgments
from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.records import Passage

GRADES = {"q1": {"d1": 2, "d2": 0, "d3": -1}, "q2": {"d2": 1}}
ROWS = [(query, passage, grade) for query, grades in GRADES.items() for passage, grade in grades.items()]


def lines(pattern, header=""):
    return header + "".join(pattern.format(*row) for row in ROWS)


SPELLINGS = {
    "trec": lines("{} 0 {} {}\n"),
    "trec with rounds": lines("{}  4.5  {}  {}\r\n"),
    "trec with tabs": lines("{}\tQ0\t{}\t{}\n"),
    "trec with one tab": lines("{}\t0 {} {}\n"),
    "trec with two tabs": lines("{} 0\t{}\t{}\n"),
    "trec with a header": lines("{} 0 {} {}\n", "topic iteration docno relevance\n"),
    "trec with a comment": lines("{} 0 {} {}\n\n", "\ufeff# round 1\n"),
    "trec under a title": lines("{}\t0\t{}\t{}\n", "Our judgments\t\t\t\n\t\t\t\n"),
    "beir": lines("{}\t{}\t{}\n", "query-id\tcorpus-id\tscore\n"),
    "beir without a header": lines("{}\t{}\t{}\n"),
    "three fields": lines("{} {} {}\n"),
    "commas": lines("{},{},{}.0\n"),
    "commas and spaces": lines("{}, {}, {}\n"),
    "pyterrier": lines("{},{},{}\n", "qid,docno,label\n"),
    "another order": lines("{2};{1};{0}\n", "Rel;DocID;QID\n"),
    "bare names": lines("{},{},{}\n", "query,doc,rel\n"),
    "an unusual grade": lines("{}\t{}\t{}\n", "query_id\tdoc_id\tusefulness\n"),
    "ir_datasets": lines('{{"query_id": "{}", "doc_id": "{}", "relevance": {}, "iteration": "0"}}\n'),
    "pytrec_eval": json.dumps(GRADES),
    "parquet": pd.DataFrame(ROWS, columns=["query-id", "corpus-id", "score"]).to_parquet(),
    "gzip": gzip.compress(lines("{} 0 {} {}\n").encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_usual_spelling_gives_the_same_grades_under_any_name(write, spelling):
    path = write("labels.txt", SPELLINGS[spelling])
    assert read_judgments(path) == GRADES == pytrec_eval.parse_qrel(SPELLINGS["trec"].splitlines())
    described = describe(DatasetSpec(path=path))
    assert [described[key] for key in ("format", "judged_questions", "gold_passages")] == ["qrels", 2, 2]


@pytest.mark.parametrize("content", ["q1\td1\n", "q1 d1\n", "qid,pid\nq1,d1\n", '{"q1": ["d1"]}'])
def test_pairs_without_grades_are_relevant(write, content):
    assert read_judgments(write("qrels", content)) == {"q1": {"d1": 1}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("q1 Q0 d1 1 9.5 bm25\n", "line 1 has 6 field"),
        ("qid,docno,rank,score\nq1,d1,1,9.5\n", "a ranking"),
        ("q1 0 d1 1\nq1 0 d2\n", "line 2 has 3 field"),
        ("qid,docno,label\nq1,d1,\n", "line 2 .* not a number"),
        ("qid,docno,first,second\nq1,d1,0,1\n", "'first' or 'second'"),
        ("1\t0\t7\t\n", "line 1 .* not a number"),
        ("", "no judgments"),
    ],
)
def test_unclear_judgments_are_refused(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read_judgments(write("qrels", content))


def beir(write, qrels, passages, queries=None):
    write("beir/corpus.jsonl", [{"_id": name, "title": "", "text": text} for name, text in passages.items()])
    write(
        "beir/queries.jsonl",
        [{"_id": name, "title": "", "text": text} for name, text in (queries or {"q": "Q?"}).items()],
    )
    return load_dataset(DatasetSpec(path=write("beir/qrels/test.tsv", qrels).parents[1]))


def test_gold_and_grades_give_the_metrics_of_pytrec_eval(write):
    names = [f"d{number}" for number in range(12)]
    ids = {name: Passage.of("", f"Text {name}.").id for name in names}

    @given(st.dictionaries(st.sampled_from([*names, "absent"]), st.integers(0, 3), min_size=1), st.permutations(names))
    def check(grades, ranking):
        qrels = "".join(f"q 0 {name} {grade}\n" for name, grade in grades.items())
        (question,) = beir(write, qrels, {name: f"Text {name}." for name in names}).questions
        assert {judgment.name: judgment.grade for judgment in question.gold} == {k: v for k, v in grades.items() if v}
        gain_of = {passage_id: judgment.grade for judgment in question.gold for passage_id in judgment.passage_ids}
        gains = [gain_of.get(ids[name], 0) for name in ranking]
        actual, ideal = (
            sum(gain / log2(rank + 2) for rank, gain in enumerate(order[:10]))
            for order in (gains, sorted(gain_of.values(), reverse=True))
        )
        run = {"q": {name: float(-rank) for rank, name in enumerate(ranking)}}
        official = pytrec_eval.RelevanceEvaluator({"q": grades}, {"ndcg_cut.10", "recall.5"}).evaluate(run)["q"]
        assert actual / (ideal or 1) == pytest.approx(official["ndcg_cut_10"])
        assert sum(map(bool, gains[:5])) / (len(question.gold) or 1) == pytest.approx(official["recall_5"])

    check()


def test_a_query_is_not_its_own_hit_unless_it_is_judged_one(write):
    passages = {"1": "Why?", "2": "Because.", "3": "So."}
    dataset = beir(write, "1\t2\t1\n3\t3\t1\n", passages, {"1": "Why?", "3": "How?"})
    assert [question.hidden_ids for question in dataset.questions] == [(Passage.of("", "Why?").id,), ()]
    assert dataset.notes["queries_in_corpus"] == 1


def test_ms_marco_is_read_without_headers_and_its_ids_may_collide(write):
    queries = write("marco/queries.dev.tsv", "1\twindows error 10\n2\twhat is a lake\n")
    write("marco/queries.train.tsv", "7\twho\n")
    collection = write("marco/collection.tsv", '0\t"Error 10" is about drivers.\n1\tA lake is water.\n')
    write("marco/qrels.dev.tsv", "1\t0\t0\t1\n")
    spec = DatasetSpec(path=queries.parent, split="dev")
    (question,) = load_dataset(spec.resolved(queries.parent)).questions
    assert (question.gold_ids, question.hidden_ids) == ((Passage.of("", '"Error 10" is about drivers.').id,), ())
    for path, counts in [(queries, (2, 0)), (collection, (0, 2))]:
        for named in (
            path,
            write("unnamed.txt", path.read_bytes()) if path is queries else write("a", path.read_bytes()),
        ):
            described = describe(DatasetSpec(path=named))
            assert (described["questions"], described["passages"]) == counts


@pytest.mark.parametrize("name", ["qrels/dev.txt", "qrels.txt", "nq.qrels"])
def test_a_folder_with_one_file_of_judgments_uses_it(write, name):
    write("beir/corpus.jsonl", [{"_id": "d", "text": "So."}])
    write(f"beir/{name}", "q 0 d 1\n")
    queries = write("beir/queries.jsonl", [{"_id": "q", "text": "Why?"}])
    assert load_dataset(DatasetSpec(path=queries.parent)).questions[0].gold_ids == (Passage.of("", "So.").id,)


def test_ids_that_pandas_wrote_as_decimals_still_match(write):
    entry = {"corpus": write("c.csv", "id,text\n7,So.\n"), "path": write("q.csv", "id,question,gold_ids\n1,Why?,7.0\n")}
    for qrels in (None, write("qrels", "1.0 0.0 7.0 1.0\n")):
        (question,) = load_dataset(DatasetSpec(**entry, qrels=qrels)).questions
        assert question.gold_ids == (Passage.of("", "So.").id,)
