"""Prompts, replies, budgets and measurements in whole runs."""

import json

import pytest
from typer.testing import CliRunner

from scripted import said
from sigmavortex.cli import app
from sigmavortex.errors import InputError
from sigmavortex.model_io import Failure
from stub_server import completion

ONE = [{"name": "demo", "limit": 1}]
GOLD = "the Seine"


def served(stub, **settings):
    return {"name": "tiny", "base_url": stub.url} | settings


def test_prompts_come_from_files_and_the_passages_can_stand_in_the_system_message(scripted):
    (scripted.folder / "system.txt").write_bytes("\ufeffRead {these}:\r\n{context}\r\n".encode())
    prompt = {
        "system": {"file": "system.txt"},
        "with_context": "Q: {question}",
        "passage": "{number}. {title}",
        "separator": "|",
    }
    with pytest.raises(InputError, match=r"needs \{text} once"):
        scripted.run(datasets=ONE, systems=["naive"], set={"prompt": prompt})
    prompt["passage"] = "{number}. {text}"
    scripted.run(datasets=ONE, systems=["naive", "closed_book"], set={"prompt": prompt, "rfg.top_m": 2})
    closed, (system, user) = sorted((request.messages for request in scripted.inputs("read")), key=len)
    assert (
        system["content"].startswith("Read {these}:\n1. ")
        and system["content"].count("|2. ") == 1
        and not system["content"].endswith("\n")
    )
    assert (user["content"][:3], [message["role"] for message in closed]) == ("Q: ", ["user"])


def test_the_extracted_answer_is_what_is_scored(scripted):
    scripted.reply = lambda prompt: f"<think>Is it the Loire?</think>It flows there. So the answer is: {GOLD}."
    sweep = {"prompt.extract": ["answer is:? (.*)", None]}
    extracted, whole = scripted.run(datasets=ONE, systems=["naive"], sweep=sweep).read("queries").itertuples()
    assert (extracted.answer, extracted.em, extracted.reasoning) == (f"{GOLD}.", 1, "Is it the Loire?")
    assert (whole.answer, whole.em, whole.accuracy) == (extracted.reply, 0, 1)


def test_a_run_whose_replies_are_mostly_cut_stops_early_and_says_what_to_raise(scripted):
    scripted.reply = lambda prompt: said("Well, to begin", truncated=True)
    job = {"systems": ["naive"], "block_size": 2, "variants": ["gold_removed"]}
    for _ in range(2):  # resuming does not get round it
        with pytest.raises(InputError, match=r"were cut off.*Raise reader\.max_new_tokens \(20\)"):
            scripted.run("out", **job)
    assert len(scripted.inputs("read")) < 32
    done = scripted.run("out", **job, set={"reader.allow_cut": True})
    assert done.read("queries")["truncated"].all()
    assert "100.0% of the answers of naive" in " ".join(done.record.notes)


def test_a_served_reasoning_model_gets_a_fair_score_by_default_also_with_one_token_questions(scripted, stub):
    def reasoning_model(path, body):
        if path.endswith("completions"):
            text = "yes" if "yes or no" in body["messages"][-1]["content"] else GOLD
            return (
                completion(f"<think>Hm.</think>{text}")
                if body["max_tokens"] > 200
                else completion("<think>Hm", "length")
            )
        return None

    stub.fault = reasoning_model
    rows = scripted.run(datasets=ONE, systems=["naive", "crag", "self_rag", "hyde"], reader=served(stub)).read(
        "queries"
    )
    assert rows["em"].tolist() == [1] * 4 and not rows["truncated"].any()


def test_sampling_settings_reach_the_server_and_a_sweep_of_seeds_shares_one_queue(scripted, stub):
    extra = {"chat_template_kwargs": {"enable_thinking": False}}
    reader = served(stub, temperature=0.7, stop="\n\n", extra_body=extra)
    done = scripted.run(datasets=ONE, systems=["closed_book"], reader=reader, sweep={"reader.seed": [1, 2]})
    bodies = [body for _, body, _ in stub.requests if "Eiffel" in str(body)]
    assert sorted(body["seed"] for body in bodies) == [1, 2]
    assert {"temperature": 0.7, "stop": ["\n\n"], **extra}.items() <= bodies[0].items()
    assert len(done.record.models) == 1


def test_a_server_gets_every_passage_unless_a_budget_is_known_and_a_budget_moves_no_rank(scripted, stub):
    job = {"systems": ["naive"], "reader": served(stub), "set": {"rfg.top_m": 50}}
    done = scripted.run(**job, sweep={"reader.max_input_tokens": [None, 150]})
    whole, limited = (done.read("queries", config_id=key) for key in done.configs.index)
    assert (whole["context_size"] == 50).all() and (limited["context_size"] < 8).all()
    assert whole["ranked_ids"].map(list).tolist() == limited["ranked_ids"].map(list).tolist()
    assert any(list(row.context_ids) != list(row.ranked_ids[: row.context_size]) for row in limited.itertuples())
    assert "100.0% of the answers of naive reader.max_input_tokens=150" in " ".join(done.record.notes)


@pytest.mark.parametrize("system", ["naive", "paper"])
def test_a_judge_that_fails_changes_no_score_and_is_asked_again(scripted, system):
    job = {
        "datasets": ONE,
        "systems": [system],
        "set": {"faithfulness": True, "sigma": False, "sdc": False, "cpg": False},
    }
    scripted.reply, scripted.fails = lambda prompt: GOLD, lambda method, given: method == "entail"
    [row] = scripted.run("out", **job).read("queries").fillna({"faithfulness": -1}).itertuples()
    assert (row.status, row.em, row.faithfulness, row.error) == ("answered", 1, -1, "NLI failed: scripted to fail")
    scripted.fails = lambda method, given: False
    rows = scripted.run("out", **job).read("queries")
    assert rows["faithfulness"].notna().all() and rows["error"].isna().all()
    assert rows["confidence"].notna().all() == (system == "paper")


@pytest.mark.parametrize(
    ("answer", "verdict", "expected"),
    [(GOLD, "no", 1), ("a river in Paris", "Yes.", 1), ("the Loire", "no", 0), ("the Loire", "perhaps", -1)],
)
def test_the_grader_fills_judged_correct(scripted, answer, verdict, expected):
    scripted.reply = lambda prompt: verdict if f"Given answer: {answer}" in prompt else answer
    rows = scripted.run(datasets=ONE, systems=["naive"], grader="other").read("queries")
    [row] = rows.fillna({"judged_correct": -1}).itertuples()
    assert (row.judged_correct, row.status, row.reader_calls) == (expected, "answered", 1)


def dry_run(tmp_path, **job):
    (tmp_path / "job.yaml").write_text(json.dumps({"datasets": ["demo"], "systems": ["naive"]} | job))
    return CliRunner().invoke(app, ["run", str(tmp_path / "job.yaml"), "--dry-run"], catch_exceptions=False).output


def test_a_dry_run_calls_no_model_and_estimates_what_the_run_then_takes(scripted, stub, tmp_path):
    reader = served(stub, input_price=1e6, output_price=0)
    calls, tokens, _, dollars = (
        float(word.strip("$,").replace(",", ""))
        for word in dry_run(tmp_path, reader=reader, systems=["bm25"])
        .partition("reader tiny: ")[2]
        .split("\n")[0]
        .split()
        if word[-1].isdigit()
    )
    assert (stub.requests, scripted.loaded) == ([], [])
    scripted.run(systems=["bm25"], reader=reader)
    assert (calls, dollars) == (16, pytest.approx(tokens, abs=1))
    assert tokens == pytest.approx(sum(map(len, stub.prompts()[1:])) / 4, rel=0.15)


def test_a_dry_run_refuses_replicas_that_could_never_start(tmp_path):
    with pytest.raises(InputError, match="does not fit on this machine's"):
        dry_run(tmp_path, reader=None, encoder={"gpus": 1, "replicas": 64})


def test_a_failure_is_a_failed_row(scripted):
    scripted.reply = lambda prompt: Failure("refused")
    [row] = scripted.run(datasets=ONE, systems=["naive"]).read("queries").itertuples()
    assert (row.status, row.error, row.em, row.accuracy) == ("failed", "refused", 0, 0)


def estimate_for(model, printed):
    """Its calls, prompt tokens and new tokens."""
    line = printed.partition(f"  {model}: ")[2].partition("\n")[0]
    return [int(word) for word in line.replace(",", "").split() if word.isdigit()]


@pytest.mark.parametrize(("budget", "tokens"), [({}, 256), ({"max_new_tokens": 7}, 7)])
def test_a_dry_run_counts_a_graders_replies_at_its_own_budget(stub, tmp_path, budget, tokens):
    printed = dry_run(tmp_path, systems=["bm25"], reader=served(stub), grader=served(stub, name="big", **budget))
    calls, _, new_tokens = estimate_for("grader big", printed)
    assert (calls, new_tokens) == (16, 16 * tokens)


def test_a_dry_run_counts_the_calls_of_a_grader_that_is_the_judge(scripted, stub, tmp_path):
    reader = served(stub, max_new_tokens=40)
    job = {"systems": ["bm25"], "reader": reader, "grader": served(stub, name="big"), "judge": "grader"}
    idle = estimate_for("grader big", dry_run(tmp_path, **job))
    judging = estimate_for("grader big", printed := dry_run(tmp_path, **job, set={"faithfulness": True}))
    assert (idle[0], judging[0]) == (16, 16 + 2 * 16)
    # Each of an answer's two sentences is sent with the passages that the reader saw.
    assert judging[1] - idle[1] > 2 * estimate_for("reader tiny", printed)[1]


def test_a_dry_run_without_a_corpus_asks_for_one_or_a_server_and_counts_the_servers_passages(stub, tmp_path):
    (tmp_path / "asked.jsonl").write_text(json.dumps({"question": "Which river?", "answer": GOLD}))
    job = {"datasets": [{"path": "asked.jsonl"}], "systems": ["bm25"], "reader": served(stub), "set": {"top_k": 5}}
    with pytest.raises(InputError, match=r"corpus: PATH.*retriever\.url"):
        dry_run(tmp_path, **job)
    printed = dry_run(tmp_path, **job, retriever={"url": f"{stub.url}/retrieve"})
    assert "Indices" not in printed
    assert 5 * 160 < estimate_for("reader tiny", printed)[1] < 6 * 160


@pytest.mark.parametrize(
    ("name", "template"),
    [("closed_book", "{question} {context}"), ("closed_book", "Why?"), ("support", "{answer}"), ("grading", "{gold}")],
)
def test_a_prompt_without_its_slots_is_refused(tmp_path, name, template):
    with pytest.raises(InputError, match=rf"`prompt.{name}`: needs \{{"):
        dry_run(tmp_path, set={f"prompt.{name}": template})
