"""From a reply to its reasoning, answer, refusal or verdict."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sigmavortex.chat.answers import answer_in, verdict_in
from sigmavortex.chat.messages import Completion
from sigmavortex.chat.replies import Reply
from sigmavortex.chat.tool_calls import UNREADABLE
from sigmavortex.settings.prompt import Prompt

ANSWERS = [
    "Mara Lindt",
    "1911",
    "3.5 km",
    "the Orsk Weir",
    "St. Louis",
    "J. R. Hale",
    "C#",
    "No, No, Nanette",
    "Zoë's Café",
    "no",
]
ANSWERS += ["Gen. Robert E. Lee", "Sept. 11, 2001", "Wham! The Final"]
FORMS = [
    "{}",
    "**{}**",
    "Answer: {}",
    "**Answer:** {}",
    "**Final Answer**: {}.",
    "Answer - {}",
    "{{'answer': '{}'}}",
    "## Answer\n\n{}",
    "The passages name two people. So the answer is {}.",
    "The answer is:\n{}",
    "The answer is **{}**, as the second passage says.",
    "<answer> {} </answer>",
    "It follows that \\boxed{{{}}}",
    "\\boxed{{\\text{{{}}}}}",
    '```json\n{{"reason": "it says so", "answer": "{}"}}\n```',
]
REASONING = ["", "<think>The answer is Pell.</think>\n", "[THINK]Answer: Pell[/THINK]", "Pell, perhaps?</think>"]
REMARKS = ["", "\n\nThis answer is based on the first passage.", "\n\nNote: the answer is taken from passage 2."]
REMARKS += ["\n\nNote: the answer is not explicit.", "\n\nQuestion: Who built it?\nAnswer: Pell"]
TOOLS = [{"type": "function", "function": {"name": "search"}}]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(*map(st.sampled_from, (ANSWERS, FORMS, REASONING, REMARKS)))
def test_an_answer_is_found_in_the_forms_that_chat_models_use(answer, form, reasoning, remark):
    assert answer_in(reasoning + form.format(answer) + remark) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<answer>Orsk</answer>\nI put it in <answer> tags.", "Orsk"),
        ("<answer>Answer: Orsk</answer>", "Orsk"),
        ("The answer is Orsk. The answer is clear from the passage.", "Orsk"),
        ("Answer: Orsk. Hope this helps", "Orsk"),
        ("```\nOrsk\n```", "Orsk"),
        ("Orsk<|im_end|>", "Orsk"),
        ("Question: Where is it?\nAnswer: Orsk", "Orsk"),
        ("Answer: Pell\nQuestion: Where is Pell?\nFinal answer: Orsk", "Orsk"),
        ("Answer:\n- Red\n- Green", "Red, Green"),
    ],
)
def test_what_stands_around_an_answer_neither_replaces_nor_cuts_it(reply, answer):
    assert answer_in(reply) == answer


@pytest.mark.parametrize(
    "piece", [" ", "\n", "*", "answer is ", "<think>", "<answer>", "\\boxed{", '{"answer":', "no "]
)
def test_a_reply_that_repeats_itself_does_not_hang_the_run(piece):
    reply, start = "Answer:" + piece * (100_000 // len(piece)) + "x", time.process_time()
    Prompt().is_refusal(answer_in(Reply.of(Completion(reply), (), TOOLS).text))
    verdict_in(reply)
    assert time.process_time() - start < 20  # a pattern that is quadratic takes minutes


@pytest.mark.parametrize(
    ("answer", "refuses"),
    [
        ("I don’t know.", True),
        ("Unanswerable", True),
        ("None of the passages mentions this.", True),
        ("It is not possible to determine this from the passages.", True),
        ("The passages do not say who built it.", True),
        ("Sorry, I cannot answer that from the context.", True),
        ("I don't know, but probably Mara Lindt.", False),
        ("The passages do not say. However, it is Paris.", False),
        ("Unknown Pleasures", False),
        ("No", False),
    ],
)
def test_only_a_whole_refusal_is_one(answer, refuses):
    assert Prompt().is_refusal(answer) is refuses


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Yes.", True),
        ("**INCORRECT**", False),
        ("<think>No, wait.</think>yes", True),
        ("Both name one person.\nVerdict: correct", True),
        ("The names differ, so the answer is no.", False),
        ('{"correct": false}', False),
        ("No doubt they are the same", None),
        ("Yes, they look alike. On reflection: no.", None),
        ("It depends.", None),
        ("Incorrect. The correct answer is yes.", False),
        ("No, the reference answer is yes.", False),
        ("Yes. The reference answer is no, and so is the given one.", True),
        ("The given answer is correct.", True),
        ("It is hard to say whether it is correct", None),
    ],
)
def test_a_verdict_is_read_where_a_judge_puts_it(reply, verdict):
    assert verdict_in(reply) is verdict


@pytest.mark.parametrize(
    "written",
    [
        '<tool_call>{"name": "search", "arguments": {"text": "weir"}}</tool_call>',
        '<tool_call>[{"name": "search", "arguments": {"text": "weir"}}]</tool_call>',
        '{"name": "search", "parameters": {"text": "weir"}}',
        '[TOOL_CALLS]search[ARGS]{"text": "weir"}',
        "<tool_call>\n<function=search>\n<parameter=text>\nweir\n</parameter>\n</function>\n</tool_call>",
    ],
)
def test_a_tool_call_is_read_as_each_family_writes_it(written):
    reply = Reply.of(Completion(f"Let me look. {written}"), (), TOOLS)
    assert [call[1:] for call in reply.tool_calls] == [("search", {"text": "weir"})]
    assert (reply.stop_reason, reply.text.startswith("Let me look."), "weir" in reply.text) == (
        "tool_calls",
        True,
        False,
    )


@pytest.mark.parametrize(
    ("written", "name", "arguments"),
    [
        ('<tool_call>{"name": "Orsk Weir", "arguments": {"year": 1}}</tool_call>', "Orsk Weir", ["year"]),
        ('<tool_call>{"name": "search", "arguments": {"text": "weir"}</tool_call>', "search", [UNREADABLE]),
        ("<function=search><parameter=text>we", "search", [UNREADABLE]),
        ("[TOOL_CALLS] the weir", "unnamed", [UNREADABLE]),
    ],
)
def test_what_is_marked_as_a_call_is_one_however_it_is_written(written, name, arguments):
    reply = Reply.of(Completion(f"Let me look. {written}"), (), TOOLS)
    assert [(call.name, list(call.arguments)) for call in reply.tool_calls] == [(name, arguments)]
    assert reply.text == "Let me look."


def test_bare_json_that_names_no_tool_is_an_answer():
    reply = Reply.of(Completion('{"name": "Orsk Weir"}'), (), TOOLS)
    assert (reply.text, reply.tool_calls) == ('{"name": "Orsk Weir"}', [])


def test_the_first_step_of_some_reasoning_is_not_taken_for_its_answer():
    reply = "Step 1: Identify the information given.\nThe information is that she was born in 1920."
    assert answer_in(reply) == reply
