import msgpack
import pytest
import torch
import transformers

from sigmavortex.chat.messages import SLOT, Completion, FitRequest, ReadRequest, from_user
from sigmavortex.chat.replies import Reply
from sigmavortex.model_io import Failure
from sigmavortex.models.generation import Continuation
from sigmavortex.models.resolving import resolve
from sigmavortex.models.sources import files
from sigmavortex.models.torch.generator import TorchGenerator
from sigmavortex.settings.models import ReaderSpec

SMALL = ReaderSpec(name="google/flan-t5-small")
EXACT = SMALL.model_copy(update={"precision": "fp32"})
CHAT = ReaderSpec(name="HuggingFaceTB/SmolLM2-135M-Instruct")
BUDGET = 96
HEAD = "Answer the question from the passages, in a few words.\n\n"
CONTEXT = "Metropolis is a film directed by Fritz Lang. It was released in 1927."
FILLER = "The river flows north past farms and mills. " * 30


def asking(question, context=CONTEXT):
    return [from_user(f"{HEAD}{context}\n\nQuestion: {question}\nAnswer:")]


def fitting(question, passages):
    return FitRequest(asking(question, SLOT), passages, BUDGET)


REQUESTS = [ReadRequest(asking(text), 10) for text in ("Who directed Metropolis?", "In what year was it released?")]


def test_int8_reads_as_fp32_does(run):
    fast, exact = (run(spec, "read", REQUESTS) for spec in (SMALL, EXACT))
    assert [reply.text for reply in fast] == [reply.text for reply in exact] == ["Fritz Lang", "1927"]
    for one, other in zip(fast, exact, strict=True):
        assert one.logprobs == pytest.approx(other.logprobs, abs=0.1)
        assert one[1:5] == other[1:5]
        assert ("".join(one.tokens), len(one.logprobs)) == (one.text, one.new_tokens + 1)
    assert msgpack.unpackb(msgpack.packb(fast)) == [list(reply._replace(tool_calls=[])) for reply in fast]


@pytest.mark.parametrize("spec", [EXACT, CHAT], ids=["t5", "causal"])
def test_a_padded_batch_gives_what_transformers_gives_for_each_prompt_alone(spec):
    spec = resolve(spec, on_gpu=False)
    generator = TorchGenerator(spec, 1, "padded")
    form = generator.prompt_format
    requests = [*REQUESTS, ReadRequest(asking("Where does the river flow?", FILLER[:180]), 4)]
    texts = [form.text(request.messages, {}) for request in requests]
    replies = [Continuation(*case, form) for case in zip(requests, texts, form.token_ids(texts), strict=True)]
    generator(replies)
    loader = transformers.AutoModelForSeq2SeqLM if form.is_seq2seq else transformers.AutoModelForCausalLM
    model = loader.from_pretrained(files.fetch(spec), dtype=torch.float32)
    for reply in replies:
        options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
        alone = model.generate(torch.tensor([reply.prompt_ids]), max_new_tokens=reply.request.max_new_tokens, **options)
        logprobs = torch.cat(alone.logits).log_softmax(-1).max(-1).values.tolist()
        assert reply.completion().text == form.tokenizer.decode(alone.sequences[0, -len(logprobs) :].tolist())
        assert reply.completion().logprobs == pytest.approx(logprobs, abs=1e-3)


@pytest.mark.parametrize("spec", [SMALL, EXACT], ids=["int8", "fp32"])
def test_a_reply_ends_at_its_own_budget_and_is_marked_or_at_a_stop_string(run, spec):
    first = REQUESTS[0]
    cut, stopped, whole = run(spec, "read", [first._replace(max_new_tokens=1), first._replace(stop=["tz"]), first])
    assert (cut.new_tokens, cut.truncated, stopped.truncated, whole.truncated) == (1, True, False, False)
    assert (Reply.of(stopped, ["tz"]).text, stopped.new_tokens < whole.new_tokens) == ("Fri", True)


def test_a_seed_repeats_a_sample_whatever_else_is_in_its_batch(run):
    story = ReadRequest([from_user("Write a story.")], 12, temperature=1.0, top_p=0.9)
    samples = run(EXACT, "read", [story._replace(seed=seed) for seed in (1, 2, 3)])
    assert len({sample.text for sample in samples}) == 3
    assert run(EXACT, "read", [story._replace(seed=2)])[0].text == samples[1].text


def test_a_long_passage_is_cut_and_the_question_is_not(run):
    passage, question = f"{CONTEXT} {FILLER}", "Who directed Metropolis?"
    [(kept, characters)] = run(SMALL, "fit", [fitting(question, [passage, CONTEXT])])
    [reply] = run(SMALL, "read", [ReadRequest(asking(question, passage[:characters]), 10, BUDGET)])
    assert (kept, reply.text) == ([0], "Fritz Lang")
    assert 90 < reply.prompt_tokens <= BUDGET


def test_passages_that_do_not_fit_are_skipped(run):
    assert run(SMALL, "fit", [fitting("Who?", [CONTEXT, FILLER, "Snow is white."])]) == [([0, 2], None)]


def test_what_cannot_fit_fails_and_is_never_truncated(run):
    assert isinstance(run(SMALL, "fit", [fitting(FILLER, [CONTEXT])])[0], Failure)
    failure, reply = run(SMALL, "read", [ReadRequest(asking("Who?", FILLER), 10, BUDGET), REQUESTS[0]])
    assert "reader.max_input_tokens" in failure.reason
    assert reply.text == "Fritz Lang"


def test_a_chat_model_gets_its_template_and_stops_at_its_end_of_turn(run):
    question = from_user("What is the capital of France?")
    plain, instructed = run(
        CHAT,
        "read",
        [ReadRequest([question], 12), ReadRequest([{"role": "system", "content": "Be brief."}, question], 12)],
    )
    assert (plain.text, plain.prompt_tokens, plain.new_tokens) == ("The capital of France is Paris.", 37, 7)
    assert instructed.prompt_tokens < plain.prompt_tokens  # the system message takes the place of the template's own


@pytest.mark.parametrize(
    ("completion", "expected"),
    [
        (Completion("<think>It is\n\nnear.</think>\n\nParis\n\nMore"), ("Paris", "It is\n\nnear.", False)),
        (Completion("It is near.</think> Paris"), ("Paris", "It is near.", False)),
        (Completion("<think>It is", truncated=True), ("", "It is", True)),
        (Completion("Paris", reasoning="Apart."), ("Paris", "Apart.", False)),
        (Completion("Paris\n\nIt is a", truncated=True), ("Paris", "", False)),
    ],
)
def test_reasoning_is_set_apart_and_a_stop_string_ends_only_the_answer(completion, expected):
    reply = Reply.of(completion, ["\n\n"])
    assert (reply.text, reply.reasoning, reply.truncated) == expected


def test_the_log_probability_is_that_of_the_answer_alone():
    tokens = ["<think>", "Hm", "</think>", " Paris", "\n\n", "More"]
    reply = Reply.of(Completion("".join(tokens), tokens=tokens, logprobs=[-1, -2, -4, -8, -16, -32]), ["\n\n"])
    assert (reply.tokens, reply.logprobs, reply.logprob) == ([" Paris"], [-8], -8)
