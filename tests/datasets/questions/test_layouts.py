import json

import datasets
import pandas as pd
import pytest

from sigmavortex.datasets.inspection import describe
from sigmavortex.datasets.loading import load_dataset, load_questions
from sigmavortex.datasets.scorers import has_answer
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.records import Passage, Question

MILL = Passage.of("Marlstow", "Marlstow is a mill town.")
TOWN = Passage.of("Hollowick", "Hollowick is on the Anselm. It holds a fair.")
RIVER = Passage.of("River Anselm", "The Anselm is a river. It reaches Lake Veyra.")
HOTPOT_QUESTION = Question(
    id="h1",
    text="Which lake does the river of Hollowick reach?",
    answers=("Lake Veyra",),
    gold_ids=(TOWN.id, RIVER.id),
    gold_titles=(TOWN.title, RIVER.title),
    own_ids=(MILL.id, TOWN.id, RIVER.id),
    type="bridge",
    hops=2,
)


def column_wise(record):
    titles, sentences = zip(*record["context"], strict=True)
    facts, indices = zip(*record["supporting_facts"], strict=True)
    return {name: record[name] for name in ("question", "answer", "type")} | {
        "id": record["_id"],
        "context": {"title": list(titles), "sentences": list(sentences)},
        "supporting_facts": {"title": list(facts), "sent_id": list(indices)},
    }


def as_2wiki(record):
    context = [[title, [sentence.strip() for sentence in text if sentence]] for title, text in record["context"]]
    return record | {"context": context, "evidences": [], "answer_id": "Q1"}


def as_flashrag(record):
    return {"id": "h1", "question": record["question"], "golden_answers": ["Lake Veyra"]} | {
        "metadata": {name: column_wise(record)[name] for name in ("type", "context", "supporting_facts")}
    }


def as_json_text(record):
    return record | {name: json.dumps(record[name]) for name in ("context", "supporting_facts")}


@pytest.mark.parametrize("layout", [dict, column_wise, as_2wiki, as_flashrag, as_json_text])
def test_every_layout_of_a_question_gives_the_same_question(write, hotpot, layout):
    dataset = load_dataset(DatasetSpec(path=write("any.json", [layout(hotpot)])))
    assert dataset.questions == [HOTPOT_QUESTION]
    assert list(dataset.passages()) == [MILL, TOWN, RIVER]
    assert (dataset.scorer, dataset.notes) == ("2wiki" if layout is as_2wiki else "hotpotqa", {})


def test_2wiki_takes_aliases_from_the_file_beside_it(write, hotpot):
    write("id_aliases.json", [{"Q_id": "Q1", "aliases": ["Veyra"], "demonyms": ["Veyran"]}])
    (question,) = load_questions(DatasetSpec(path=write("dev.json", [as_2wiki(hotpot)])))
    assert question.answers == ("Lake Veyra", "Veyra", "Veyran")


def test_musique_tells_paragraphs_with_one_title_apart(write, musique):
    dataset = load_dataset(DatasetSpec(path=write("m.jsonl", [musique()])))
    first, _, third = dataset.passages()
    (question,) = dataset.questions
    assert question.gold_ids == (first.id, third.id)
    assert (question.answers, question.hops, dataset.scorer) == (("Lake Veyra", "Veyra"), 2, "musique")


@pytest.mark.parametrize("holder", ["2hop__1_2", "2hop__7_2"], ids=["its twin", "a question with the same hop"])
@pytest.mark.parametrize("flagged", [True, False])
def test_an_unanswerable_question_cannot_find_its_removed_paragraph(write, musique, holder, flagged):
    records = [musique(second_hop=None), musique(holder)]
    if not flagged:
        records = [{name: value for name, value in record.items() if name != "answerable"} for record in records]
    removed, whole = load_dataset(DatasetSpec(path=write("full.jsonl", records))).questions
    assert (removed.answerable, removed.gold_ids, removed.answers) == (False, (), ())
    assert removed.hidden_ids == (Passage.of("Anselm", "The Anselm reaches Lake Veyra.").id,)
    assert (whole.answerable, whole.hidden_ids) == (True, ())
    assert removed.id != whole.id


def test_squad_marks_its_unanswerable_questions(write):
    qas = [
        {"id": "a", "question": "What town?", "answers": [{"text": "mill", "answer_start": 14}]},
        {"id": "b", "question": "What port?", "answers": [], "is_impossible": True},
    ]
    squad = {"version": "v2.0", "data": [{"title": MILL.title, "paragraphs": [{"context": MILL.text, "qas": qas}]}]}
    questions = load_dataset(DatasetSpec(path=write("dev.json", json.dumps(squad)))).questions
    assert [(found.answerable, found.answers, found.gold_ids, found.own_ids) for found in questions] == [
        (True, ("mill",), (MILL.id,), (MILL.id,)),
        (False, (), (), (MILL.id,)),
    ]


def test_a_retrieved_passage_that_holds_the_answer_is_not_gold(write):
    record = {"question": "q", "answers": ["mill"], "ctxs": [MILL._asdict() | {"has_answer": True}]}
    dataset = load_dataset(DatasetSpec(path=write("results.json", [record])))
    assert (dataset.gold_match, dataset.questions[0].own_ids) == (None, (MILL.id,))


def test_ids_made_from_the_text_do_not_depend_on_the_file(write):
    (alone,) = load_questions(DatasetSpec(path=write("a.tsv", "who\t['x']\r\n")))
    records = [{"question": text, "answer": ["x"]} for text in ("what", "who")]
    assert load_questions(DatasetSpec(path=write("b.jsonl", records)))[1] == alone


@pytest.fixture
def hub_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")

    def make(records, split, config=None):
        folder = tmp_path / "repository"
        data = folder / (config or "data")
        data.mkdir(parents=True)
        pd.DataFrame(records).to_parquet(data / f"{split}-00000-of-00001.parquet")
        pd.DataFrame(records * 3).to_parquet(data / "train-00000-of-00001.parquet")
        files = [{"split": name, "path": f"{data.name}/{name}-*"} for name in ("train", split)]
        header = json.dumps({"configs": [{"config_name": config or "default", "data_files": files}]})
        (folder / "README.md").write_text(f"---\n{header}\n---\n")
        return folder

    return make


@pytest.mark.parametrize(("name", "config"), [("hotpotqa", "distractor"), ("2wiki", None)])
def test_the_hub_layout_of_hotpotqa_and_2wiki(hub_folder, hotpot, name, config):
    dataset = load_dataset(DatasetSpec(name=name, path=hub_folder([column_wise(hotpot)], "validation", config)))
    assert (dataset.questions, dataset.scorer) == ([HOTPOT_QUESTION], name)


def test_the_hub_layout_of_musique(hub_folder, musique, write):
    from_hub = load_dataset(DatasetSpec(name="musique", path=hub_folder([musique()], "validation")))
    assert from_hub.fingerprint == load_dataset(DatasetSpec(path=write("m.jsonl", [musique()]))).fingerprint


def test_the_hub_layout_of_nq_has_gold_passages(hub_folder):
    record = {"example_id": -(2**62), "question": "q", "answers": ["mill"], "text": MILL.text, "idx_gold_in_corpus": 9}
    folder = hub_folder([record], "test")
    (question,) = load_dataset(DatasetSpec(name="nq", path=folder)).questions
    assert (question.id, question.gold_ids) == (str(-(2**62)), (Passage.of("", MILL.text).id,))
    with pytest.raises(InputError, match="Choose one with `split`"):
        load_dataset(DatasetSpec(name="mine", path=folder))


@pytest.mark.parametrize(
    ("name", "questions", "passages"),
    [("hotpotqa", 500, 4930), ("2wiki", 500, 3418), ("musique", 313, 4989), ("nq", 850, 845)],
)
def test_the_real_dev_files(real_data, name, questions, passages):
    dataset = load_dataset(DatasetSpec(name=name))
    ids = [passage.id for passage in dataset.passages()]
    assert (len({question.id for question in dataset.questions}), len(ids)) == (questions, passages)
    assert all(question.gold_ids and question.answers for question in dataset.questions)
    assert {gold for question in dataset.questions for gold in question.gold_ids} <= set(ids)


@pytest.mark.parametrize(
    ("file", "format", "questions", "passages", "notes"),
    [
        ("beir/nq", "beir", 50, 0, {"questions_without_answers": 50}),
        ("beir/nq/qrels/test.tsv", "qrels", 0, 0, {}),
        ("dpr/biencoder_nq_dev_5.json", "dpr", 5, 749, {}),
        ("dpr/nq_test_qa_50.tsv", "questions", 50, 0, {"questions_without_gold": 50}),
        ("flashrag/2wikimultihopqa_dev.jsonl", "flashrag", 11, 103, {}),
        ("flashrag/corpus_50.jsonl", "passages", 0, 50, {}),
        ("flashrag/hotpotqa_dev.jsonl", "flashrag", 12, 120, {"gold_not_in_corpus": 13}),
        ("flashrag/musique_dev.jsonl", "flashrag", 12, 24, {}),
        ("flashrag/nq_test.jsonl", "flashrag", 17, 0, {"questions_without_gold": 17}),
        ("hf_hotpot_qa/hotpotqa.jsonl", "hf_hotpotqa", 15, 150, {}),
        ("hipporag/musique_train_5.json", "musique", 5, 100, {}),
        ("hipporag/musique_train_corpus_50.json", "passages", 0, 50, {}),
        ("ircot/hotpotqa_dev.jsonl", "ircot", 14, 140, {}),
        ("kilt/hotpotqa-dev-kilt.jsonl", "kilt", 30, 0, {}),
        ("kilt/nq-dev-kilt.jsonl", "kilt", 5, 0, {}),
        ("musique_full/musique_full_20.json", "musique", 20, 393, {"unanswerable_questions": 10}),
        (
            *("musique_test_unlabelled/musique_test.jsonl", "musique", 10, 199),
            {"questions_without_answers": 10, "questions_without_gold": 10},
        ),
        ("nq_open/nq_open.jsonl", "nq_open", 50, 0, {"questions_without_gold": 50}),
        ("squad2/dev-v2.0_normans_5_paragraphs.json", "squad", 31, 5, {"unanswerable_questions": 17}),
    ],
)
def test_the_real_layouts(real_data, file, format, questions, passages, notes):
    found = describe(DatasetSpec(path=real_data / "formats" / file))
    assert [found[key] for key in ("format", "questions", "passages", "notes")] == [format, questions, passages, notes]


def test_the_real_file_that_was_cut_off(real_data):
    with pytest.raises(InputError, match=r"line 4 .* cut off"):
        load_dataset(DatasetSpec(path=real_data / "formats/broken_real/musique_cut_off_last_line.jsonl"))


def test_2wiki_without_its_aliases_or_ids_says_that_its_scores_are_not_official(write, hotpot):
    record = as_2wiki(hotpot)
    assert "can be lower" in load_dataset(DatasetSpec(path=write("dev.json", [record]))).caveats[0]
    write("id_aliases.json", [{"Q_id": "Q1", "aliases": ["Lake Veyra", "Veyra"], "demonyms": []}])
    assert load_dataset(DatasetSpec(path=write("dev.json", [record]))).caveats == ()
    del record["answer_id"]
    dataset = load_dataset(DatasetSpec(path=write("dev.json", [record])))
    assert dataset.questions[0].answers == ("Lake Veyra", "Veyra")
    assert "matched by text" in dataset.caveats[0]


def test_every_chinese_answer_is_found_in_its_own_paragraph(real_data):
    dataset = load_dataset(DatasetSpec(path=real_data / "other" / "xquad.zh.json"))
    texts = {passage.id: passage.text for passage in dataset.passages()}
    assert dataset.scorer == "characters"
    assert [q.answers for q in dataset.questions if not has_answer(texts[q.gold_ids[0]], q.answers)] == []
