"""A run of one question by two agents: one that grows a single message, and one that calls tools in two samples."""

import json

from results.synthetic_run import config, write_run

ASKED = {"role": "user", "content": "Which river flows through Paris?"}
GROWN = "<think>I should look.</think>\n<search>Paris</search>\n\n<information>Paris is on the Seine.</information>\n\n"
CALL = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": '{"text": "Paris"}'}}
CALLED = [
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": "Paris is on the Seine.", "tool_call_id": "c1"},
]
GIVEN = [ASKED, {"role": "assistant", "content": "As the method has it."}]
TOOLS = [{"type": "function", "function": {"name": "search", "parameters": {}}}]
SEARCH = {"kind": "search", "query": "Paris", "passage_ids": ["p"]}


def read(messages, reply, **more):
    prompt = "\n".join(message["content"] for message in messages)
    return {"kind": "read", "messages": json.dumps(messages), "prompt": prompt, "reply": reply} | more


def dialogue_run(folder):
    offered = {"tools": json.dumps(TOOLS)}
    traces = {
        "tags": [
            read([ASKED], "<search>Paris", reasoning="I should look."),
            SEARCH,
            read([ASKED, {"role": "assistant", "content": GROWN}], "<answer>Seine</answer>", reasoning="Found."),
        ],
        "tools": [
            read([ASKED], "", branch="0", tool_calls=json.dumps([CALL]), **offered),
            read([ASKED], "Seine river", branch="1", **offered),
            SEARCH | {"branch": "0.0"},
            read([ASKED, *CALLED], "the Seine", branch="0", **offered),
            {"kind": "answer", "branch": "0", "reply": "the Seine", "em": 1.0, "f1": 1.0},
            {
                "kind": "answer",
                "branch": "1",
                "reply": "Seine river",
                "em": 0.0,
                "f1": 0.5,
                "messages": json.dumps(GIVEN),
            },
        ],
    }
    key = {"dataset": "hotpotqa", "variant": "original", "query_id": "q"}
    query = key | {"question": ASKED["content"], "gold_answers": ["Seine"], "em": 1.0, "f1": 1.0, "accuracy": 1.0}
    queries = [query | {"config_id": "tags", "answer": "Seine"}, query | {"config_id": "tools", "answer": "the Seine"}]
    rows = [
        key | row | {"config_id": name, "step": step} for name in traces for step, row in enumerate(traces[name], 1)
    ]
    passages = [{"passage_id": "p", "title": "Paris", "text": "Paris is on the Seine."}]
    return write_run(folder, list(map(config, traces)), [queries], traces=rows, passages=passages)
