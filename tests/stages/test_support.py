"""The judge's support, and the FV and `confidence` of `calibrated` that rest on it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scripted import said
from sigmavortex.errors import InputError
from sigmavortex.records import Passage
from sigmavortex.stages.support.claims import claims_in
from sigmavortex.stages.support.measuring import Judged, joint_support
from sigmavortex.stages.support.statements import statement

QUESTION = "Where was the builder of Marlow born?"
PASSAGES = {
    "Marlow": "Marlow is a ferry. Its builder was Ned Varley. It is painted red.",
    "Ned Varley": "Ned Varley was a shipwright. He liked chess. He was born in Hull.",
    "Ada Finch": "Ada Finch was a builder of barges. She was born in Leith.",
}
CONTEXT = tuple(Passage.of(*passage) for passage in PASSAGES.items())


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        (QUESTION, "Hull", "the builder of Marlow was born in Hull."),
        ("Who built the Marlow?", "Ned Varley", "Ned Varley built the Marlow."),
        ("How many decks does Marlow have?", "two", "Marlow have two decks."),
        ("Which is older, Marlow or Tern?", "Tern", "Of Marlow and Tern, Tern is the one that is older."),
        ("Did Varley build Marlow?", "no", "Varley build Marlow."),
    ],
)
def test_a_question_and_its_answer_become_a_statement(question, answer, expected):
    assert statement(question, answer) == expected


def test_the_sentences_of_both_hops_are_chosen_and_the_answers_comes_first():
    [(_, claim)] = claims_in(QUESTION, "Hull", CONTEXT)
    chosen = [sentence.text for sentence in claim.evidence]
    assert chosen[0] == "He was born in Hull." and "Its builder was Ned Varley." in chosen
    assert "He liked chess." not in chosen and "Ned Varley: He was born in Hull." in claim.premise


@given(st.text(max_size=60), st.text(max_size=200), st.text(max_size=200), st.floats(0, 1))
def test_any_answer_has_a_support_from_0_to_1(question, answer, text, entailment):
    for claim in claims_in(question, answer, (Passage.of("", text),)):
        assert 0 < Judged(*claim, entailment).support < 1


def test_a_system_without_fv_gets_its_delta_r_from_the_judge_alone(scripted):
    scripted.reply = lambda prompt: "Hull"
    datasets = scripted.dataset(QUESTION, PASSAGES, "Hull", ["Marlow", "Ned Varley"])
    [row] = scripted.run(datasets=datasets, systems=["oracle"], set={"faithfulness": True}).read("queries").itertuples()
    assert row.faithfulness > 0.8 and row.delta_r == pytest.approx(1 - row.faithfulness)
    assert len(scripted.inputs("entail")) == 1


def test_an_unsupported_answer_is_read_again_without_the_passage_that_it_came_from(scripted):
    scripted.reply = lambda prompt: "barges" if "barges" in prompt else "Hull"
    changes = {"sigma": False, "sdc.delta": 0, "rfg.min_share": 0, "cpg": False, "fv.attempts": 2, "fv.delta": 0.2}
    run = scripted.run(datasets=scripted.dataset(QUESTION, PASSAGES, "Hull"), systems=["calibrated"], set=changes)
    [row] = run.read("queries").itertuples()
    assert (row.answer, row.attempts, row.context_size) == ("Hull", 2, 2)
    assert row.first_faithfulness < row.faithfulness


@pytest.mark.parametrize("has_fv", [True, False])
def test_a_reader_without_probabilities_is_never_taken_as_certain(scripted, has_fv):
    scripted.reply = lambda prompt: said("Paris", logprobs=(), tokens=())
    changes = {"sigma": False, "fv": has_fv}
    run = scripted.run(datasets=scripted.dataset(QUESTION, PASSAGES, "Hull"), systems=["calibrated"], set=changes)
    confidence = run.read("queries")["confidence"]
    assert (confidence < 0.4).all() if has_fv else confidence.isna().all()


BISECT = Passage.of(
    "git-bisect",
    "The script should exit with code 0 if the source is good, and with a code up to 127 if it is bad. "
    "The special exit code 125 should be used when the source cannot be tested. "
    "Give --no-checkout to leave the working tree alone. Give --first-parent to follow only one side of a merge.",
)


def support_of(question, answer, passages, entailment):
    return joint_support([Judged(*claim, entailment) for claim in claims_in(question, answer, passages)])


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("Which exit code says that the source cannot be tested?", "125", "127"),
        ("Which option leaves the working tree alone?", "--no-checkout", "--first-parent"),
    ],
)
def test_a_detail_from_elsewhere_in_the_passage_is_unsupported_where_nli_cannot_tell(question, right, wrong):
    assert support_of(question, wrong, (BISECT,), 0.05) < 0.5 < support_of(question, right, (BISECT,), 0.05)


def test_one_invented_sentence_among_many_true_ones_makes_the_answer_unsupported():
    true = (
        "Marlow is a ferry. Its builder was Ned Varley. It is painted red. Ned Varley was a shipwright. He liked chess."
    )
    invented = "Storms wrecked the vessel near Lisbon, drowning seventeen sailors and ruining its wealthy owners."
    judged = [
        Judged(*claim, 0.01 if claim[0] == invented else 0.99)
        for claim in claims_in(QUESTION, f"{true} {invented}", CONTEXT)
    ]
    assert joint_support(judged) < 0.5 < 0.8 < joint_support(judged[:-1])


def test_list_marks_attributions_and_courtesies_claim_nothing():
    answer = "Sure!\n1. According to passage 2, he was born in Hull.\n2. He liked chess (Passage 2)\nHope this helps."
    claims = claims_in(QUESTION, answer, CONTEXT)
    assert [claim.hypothesis for _, claim in claims] == ["he was born in Hull.", "He liked chess"]


@pytest.mark.parametrize(("last", "support"), [("He liked chess.", 1), ("He liked golf.", 0), ("He liked tea.", None)])
def test_the_grader_can_be_the_judge_of_each_sentence(scripted, last, support):
    def reply(prompt):
        if "bear out" not in prompt:
            return f"The builder was Ned Varley, who was born in Hull. {last}"
        assert "Its builder was Ned Varley." in prompt
        return "No." if "golf" in prompt else "Perhaps." if "tea" in prompt else "Yes."

    scripted.reply = reply
    datasets = scripted.dataset(QUESTION, PASSAGES, gold=["Marlow", "Ned Varley"])
    run = scripted.run(datasets=datasets, systems=["oracle"], set={"faithfulness": True}, judge="grader", grader="big")
    [row] = run.read("queries").itertuples()
    assert row.reader_calls == 1 and not scripted.inputs("entail")
    assert row.faithfulness == support if support is not None else row.error.startswith("The grader failed")


def test_a_grader_that_is_to_judge_must_be_named(scripted):
    with pytest.raises(InputError, match="needs a `grader`"):
        scripted.run(systems=["calibrated"], judge="grader")
