import msgpack
import pytest

from sigmavortex.model_io import PASSAGE_SEPARATOR, Failure
from sigmavortex.settings.models import ReaderSpec

SMALL = ReaderSpec(name="google/flan-t5-small", max_input_tokens=96)
HEAD = "Answer the question from the passages, in a few words.\n\n"
CONTEXT = "Metropolis is a film directed by Fritz Lang. It was released in 1927."
FILLER = "The river flows north past farms and mills. " * 30


def tail(question):
    return f"\n\nQuestion: {question}\nAnswer:"


REQUESTS = [(HEAD + CONTEXT + tail(text), 10) for text in ("Who directed Metropolis?", "In what year was it released?")]


def test_int8_reads_as_fp32_does(run):
    fast = run(SMALL, "read", REQUESTS)
    exact = run(SMALL.model_copy(update={"precision": "fp32"}), "read", REQUESTS)
    assert [reply[0] for reply in fast] == [reply[0] for reply in exact] == ["Fritz Lang", "1927"]
    assert [reply[1] for reply in fast] == pytest.approx([reply[1] for reply in exact], abs=0.1)
    assert [reply[2:] for reply in fast] == [reply[2:] for reply in exact]
    assert msgpack.unpackb(msgpack.packb(fast + exact), use_list=False) == tuple(fast + exact)


def test_each_request_has_its_own_limit_on_new_tokens(run):
    short, whole = run(SMALL, "read", [(REQUESTS[0][0], 1), REQUESTS[0]])
    assert short[3] == 1 < whole[3]


def test_a_long_passage_is_cut_and_the_question_is_not(run):
    passage, question = f"{CONTEXT} {FILLER}", tail("Who directed Metropolis?")
    [(kept, characters)] = run(SMALL, "fit", [(HEAD, [passage, CONTEXT], question)])
    [(answer, _, prompt_tokens, _)] = run(SMALL, "read", [(HEAD + passage[:characters] + question, 10)])
    assert (kept, answer) == ([0], "Fritz Lang")
    assert 90 < prompt_tokens <= 96


def test_passages_that_do_not_fit_are_skipped(run):
    assert run(SMALL, "fit", [(HEAD, [CONTEXT, FILLER, "Snow is white."], tail("Who?"))]) == [([0, 2], None)]


def test_what_cannot_fit_fails_and_is_never_truncated(run):
    assert isinstance(run(SMALL, "fit", [(HEAD, [CONTEXT], tail(FILLER))])[0], Failure)
    failure, reply = run(SMALL, "read", [(FILLER + PASSAGE_SEPARATOR + REQUESTS[0][0], 10), REQUESTS[0]])
    assert "reader.max_input_tokens" in failure.reason
    assert reply[0] == "Fritz Lang"


def test_a_chat_model_gets_its_template_and_stops_at_its_end_of_turn(run):
    chat = ReaderSpec(name="HuggingFaceTB/SmolLM2-135M-Instruct")
    [(answer, logprob, prompt_tokens, new_tokens)] = run(chat, "read", [("What is the capital of France?", 12)])
    assert (answer, prompt_tokens, new_tokens) == ("The capital of France is Paris.", 37, 7)
    assert -3 < logprob < 0
