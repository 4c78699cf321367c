"""What the baselines do, with a reader whose every reply is dictated."""

import inspect
from importlib import import_module

import pytest

from scripted import said
from sigmavortex.errors import InputError
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.methods import Method

QUESTION = "Where was the director of Salt Orchard born?"
PASSAGES = {
    "Salt Orchard": "Salt Orchard is a film. Its director was Ines Varga. It runs long.",
    "Orchard": "An orchard is where apples are born.",
    "Ines Varga": "Ines Varga comes from Szeged.",
    "Szeged": "Szeged lies on a river.",
    "Tisza": "Tisza floods each spring.",
}
FIRST_HOP, SECOND_HOP = "Ines Varga made it.", "Ines Varga comes from Szeged."


@pytest.fixture
def run(scripted):
    """Gives the one row, with titles in place of ids, and its trace."""

    def run(system, reply=None, **parameters):
        scripted.reply = reply or scripted.reply
        datasets = scripted.dataset(QUESTION, PASSAGES, "Szeged", ["Salt Orchard", "Ines Varga"])
        changes = {"rfg.top_m": 2} | {name.replace("__", "."): value for name, value in parameters.items()}
        done = scripted.run(datasets=datasets, systems=[system], set=changes)
        [row], traces = done.read("queries").to_dict("records"), done.read("traces")
        row["context"], row["ranked"] = (
            [done.titles[key] for key in row[ids]] for ids in ("context_ids", "ranked_ids")
        )
        return row, traces

    return run


def searches(traces):
    return traces["query"].dropna().tolist()


def reasoning_so_far(prompt):
    return prompt.rpartition("Reasoning:")[2].strip()


def test_the_reranker_puts_its_highest_score_first_and_leaves_the_rest(run, scripted, monkeypatch):
    plain = run("naive")[0]["ranked"]
    monkeypatch.setattr(
        scripted, "rerank", lambda pairs: [float(plain.index(text.partition("\n")[0])) for _, text in pairs]
    )
    assert run("naive", rerank=True, rerank__depth=3)[0]["ranked"] == [*plain[2::-1], *plain[3:]]


def test_hyde_finds_what_its_draft_is_about(run):
    assert "Tisza" not in run("naive")[0]["context"]
    row, traces = run("hyde", lambda prompt: PASSAGES["Tisza"] if "Paragraph:" in prompt else "x")
    assert "Tisza" in row["context"]
    assert (row["reader_calls"], traces["kind"].tolist()) == (2, ["read", "search", "search", "read"])


@pytest.mark.parametrize(
    ("grade", "expected"),
    [
        (0.9, {"Salt Orchard", "Orchard"}),
        (0.5, {"Salt Orchard", "Orchard", "Ines Varga", "Tisza"}),
        (0.1, {"Ines Varga", "Tisza"}),
    ],
    ids=["correct: keeps", "ambiguous: adds", "incorrect: replaces"],
)
def test_crags_three_branches(run, grade, expected):
    def reply(prompt):
        return "Tisza floods spring Varga comes from" if "Keywords:" in prompt else said("yes", grade)

    row, traces = run("crag", reply)
    assert set(row["context"]) == expected
    assert len(searches(traces)) == (1 if grade == 0.9 else 2)


def test_crag_reads_only_its_best_strips(run):
    def reply(prompt):
        return said("yes" if "Its director" in prompt else "no", 0.9)

    row, traces = run("crag", reply, crag__strip_sentences=1, crag__strips=1)
    assert row["context"] == ["Salt Orchard"]
    assert "\n\nSalt Orchard\nIts director was Ines Varga.\n\n" in traces["prompt"].iloc[-1]


@pytest.mark.parametrize("critic", ["help to answer", "support this answer", "useful answer"])
def test_self_rag_keeps_the_answer_that_any_one_critique_favours(run, critic):
    def reply(prompt):
        if "in a few words" in prompt:
            return "apples" if "apples" in prompt else "Varga"
        return said("yes" if "specific people" in prompt or (critic in prompt and "apples" in prompt) else "no", 0.9)

    row, _ = run("self_rag", reply)
    assert (row["answer"], row["context"], row["reader_calls"]) == ("apples", ["Orchard"], 1 + 2 * 4)


def test_self_rag_answers_from_memory_where_it_decides_not_to_retrieve(run):
    row, traces = run("self_rag", lambda prompt: said("no", 0.9) if "specific people" in prompt else "Szeged")
    assert (row["status"], row["em"], row["context"], searches(traces)) == ("answered", 1, [], [])


def reasons(prompt):
    if "Reasoning:" not in prompt:
        return "Szeged" if SECOND_HOP in prompt else "nowhere"
    return {"": f"{FIRST_HOP} She is tall.", FIRST_HOP: SECOND_HOP}.get(
        reasoning_so_far(prompt), "So the answer is: Szeged."
    )


def test_ircot_searches_with_each_sentence_and_reads_all_that_it_found(run):
    row, traces = run("ircot", reasons, ircot__k=1)
    assert searches(traces) == [QUESTION, FIRST_HOP, SECOND_HOP]
    assert (row["answer"], row["context"][2:], row["context_recall"]) == ("Szeged", ["Ines Varga"], 1)
    reads = traces[traces["kind"] == "read"]
    assert (row["reader_calls"], row["total_prompt_tokens"]) == (4, reads["prompt_tokens"].sum())
    assert (row["prompt_tokens"], traces["step"].tolist()) == (reads["prompt_tokens"].iloc[-1], [*range(1, 8)])


def test_ircot_can_search_with_calibrated(run):
    row, traces = run("calibrated", reasons, ircot=True, sigma=False)
    assert (row["answer"], row["context_recall"], len(searches(traces))) == ("Szeged", 1, 3)


def test_iter_retgen_searches_with_its_last_answer_and_reads_only_the_new_passages(run):
    def reply(prompt):
        return (
            f"{SECOND_HOP} So the answer is: Szeged."
            if "\nInes Varga comes" in prompt
            else "Ines Varga comes from afar"
        )

    row, traces = run("iter_retgen", reply, iter_retgen__rounds=2)
    assert searches(traces) == [QUESTION, f"Ines Varga comes from afar {QUESTION}"]
    assert (row["answer"], row["reply"]) == ("Szeged", f"{SECOND_HOP} So the answer is: Szeged.")
    assert "Ines Varga" in row["context"] and len(row["context"]) == 2


@pytest.mark.parametrize(("chance", "answer"), [(0.1, "Szeged"), (0.9, "Rome")])
def test_flare_searches_only_for_an_unsure_draft_and_without_its_unsure_words(run, chance, answer):
    def reply(prompt):
        so_far = reasoning_so_far(prompt)
        if so_far != FIRST_HOP:
            return f"So the answer is: {so_far.split()[-1]}" if so_far else FIRST_HOP
        draft = said("Ines Varga comes from Rome.", lambda word: chance if word == "Rome." else 0.95)
        return SECOND_HOP if "\nInes Varga comes" in prompt else draft

    row, traces = run("flare", reply)
    assert row["answer"] == answer
    assert searches(traces)[1:] == (["Ines Varga comes from"] if chance < 0.8 else [])


def test_flare_refuses_a_reader_without_probabilities(run):
    with pytest.raises(InputError, match="probability of each token"):
        run("flare", lambda prompt: said(SECOND_HOP if reasoning_so_far(prompt) else FIRST_HOP, tokens=[], logprobs=[]))


def test_self_ask_answers_each_follow_up_from_a_search(run):
    first, second = "Who is the director of Salt Orchard?", "Ines Varga comes from where?"

    def reply(prompt):
        if "in a few words" in prompt:
            return "Szeged" if SECOND_HOP in prompt else "Ines Varga"
        last = prompt.strip().rpartition("\n")[2]
        return {"Follow up:": first, "Intermediate answer: Ines Varga": f"Follow up: {second}"}.get(
            last, "So the final answer is: Szeged"
        )

    row, traces = run("self_ask", reply, self_ask__k=1)
    assert (searches(traces), row["answer"], row["context"]) == (
        [first, second],
        "Szeged",
        ["Salt Orchard", "Ines Varga"],
    )


def test_self_ask_never_gives_a_follow_up_as_its_answer(run):
    def reply(prompt):
        if "in a few words" in prompt:
            return "Szeged" if "Who directed Salt Orchard? Ines Varga" in prompt else "Ines Varga"
        return "Who directed Salt Orchard?"

    assert run("self_ask", reply)[0]["answer"] == "Szeged"


def test_a_chat_models_labels_are_no_part_of_its_reasoning(run):
    reply = f"Reasoning step by step:\n\n1. {FIRST_HOP}\n2. So the answer is: Szeged."
    assert searches(run("ircot", lambda prompt: reply)[1]) == [QUESTION, FIRST_HOP]


def test_compress_reads_the_nearest_sentences_and_needs_no_reader_to_choose_them(run):
    row, traces = run("compress", compress__keep=2)
    assert "\n\nSalt Orchard\nIts director was Ines Varga.\n\n" in traces["prompt"].iloc[-1]
    unread, _ = run("compress", compress__keep=2, reader=None)
    assert (unread["status"], unread["context"]) == ("selected", row["context"])


@pytest.mark.parametrize("name", [name for name, group in Settings() if isinstance(group, Method)])
def test_a_copy_of_a_method_has_the_defaults_of_the_built_in_one(name):
    parameters = inspect.signature(getattr(import_module(f"sigmavortex.methods.{name}"), name)).parameters
    defaults = {
        key: parameter.default for key, parameter in parameters.items() if parameter.default is not parameter.empty
    }
    assert defaults == getattr(Settings(), name).model_dump(exclude={"enabled"})
