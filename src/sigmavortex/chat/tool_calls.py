"""Tool calls as text: for a reader whose chat template knows no tools, and for one that runs here."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sigmavortex.chat.messages import Message, Messages, ToolSchemas, from_user, with_content

_INSTRUCTION = """You have these tools:
{tools}

To call one, write nothing but this, and its result will follow:
<tool_call>{{"name": "{name}", "arguments": {arguments}}}</tool_call>"""

# The one argument of a call that cannot be read. Servers refuse a dialogue in which arguments are not valid JSON.
UNREADABLE = "unreadable_arguments"

# A JSON object that may be a call. Llama writes it bare, Qwen between tags, and Mistral after `[TOOL_CALLS]`.
_OBJECT = re.compile(r'\{\s*"(?:name|arguments|type)"\s*:')
# Newer models of Qwen write <function=NAME><parameter=KEY>VALUE</parameter></function>, and of Mistral NAME[ARGS]{...}.
_TAGGED = re.compile(r"<function=(\w+)>((?:(?!<function=).)*?)</function>", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=(\w+)>(.*?)</parameter>", re.DOTALL)
_NAME_FIRST = re.compile(r"\b(\w+)\[ARGS\]")
_MARK = re.compile(r"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|(?=<function=)")
_OPENING = re.compile(rf"(?:{_MARK.pattern}|```(?:json)?)?\s?\[?\s?\Z")
_NAME = re.compile(r'(?:"name"\s*:\s*"|<function=)([^">]+)')


def with_tools_as_text(messages: Messages, tools: ToolSchemas) -> Messages:
    """The tools are described in the system message, and calls and their results become ordinary messages."""
    written = list(map(_as_text, messages))
    if not tools:
        return written
    first = tools[0]["function"]
    arguments = dict.fromkeys(first.get("parameters", {}).get("required", ()), "...")
    instruction = _INSTRUCTION.format(
        tools="\n".join(map(_described, tools)), name=first["name"], arguments=json.dumps(arguments)
    )
    if written[0]["role"] == "system":
        return [with_content(written[0], f"{written[0]['content']}\n\n{instruction}"), *written[1:]]
    return [{"role": "system", "content": instruction}, *written]


def _described(tool: Mapping[str, Any]) -> str:
    """Not as its schema, whose outer keys a small model would copy into its arguments."""
    function = tool["function"]
    parameters = function.get("parameters", {}).get("properties", {}).items()
    listed = (
        f"{name} ({about['type'] if about.keys() == {'type'} else json.dumps(about)})" for name, about in parameters
    )
    return f"- {function['name']}: {function.get('description', '')} Its arguments: {', '.join(listed) or 'none'}."


def _as_text(message: Message) -> Message:
    if message["role"] == "tool":
        return from_user(f"<tool_response>\n{message['content']}\n</tool_response>")
    functions = [call["function"] for call in with_arguments_parsed(message).get("tool_calls", ())]
    calls = [f"<tool_call>{json.dumps(function, ensure_ascii=False)}</tool_call>" for function in functions]
    return {"role": message["role"], "content": "\n".join(filter(None, [message["content"], *calls]))}


def with_arguments_parsed(message: Message) -> Message:
    """The protocol holds a call's arguments as JSON text, and chat templates expect them as a mapping."""
    if "tool_calls" not in message:
        return message
    calls = [
        call | {"function": {"name": call["function"]["name"], "arguments": arguments_of(call)}}
        for call in message["tool_calls"]
    ]
    return {**message, "tool_calls": calls}


def arguments_of(call: dict[str, Any]) -> Any:
    """They stay text where the model did not write valid JSON."""
    try:
        return json.loads(call["function"]["arguments"] or "{}")
    except (ValueError, RecursionError):
        return call["function"]["arguments"]


def split_tool_calls(text: str, names: Collection[str]) -> tuple[str, list[dict[str, str]]]:
    """What the model said before its first call, and each call's `name` and `arguments`.

    Bare JSON is a call only if it names one of these tools. What is marked as a call is one however it is written, so
    that the model is told of its mistake and the markup is not taken for its answer.
    """
    mark = _MARK.search(text)
    found = sorted(_written_calls(text), key=lambda call: call[0])
    written = [(start, name, given) for start, name, given in found if name in names or (mark and start >= mark.end())]
    if mark and not written:
        named = _NAME.search(text, mark.end())
        written = [(mark.start(), named[1] if named else "unnamed", {UNREADABLE: text[mark.end() :]})]
    if not written:
        return text, []
    functions = [
        {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)}
        for _, name, given in written
    ]
    return _OPENING.sub("", text[: written[0][0]], count=1), functions


def _written_calls(text: str) -> Iterator[tuple[int, str, Any]]:
    """Where each starts, its name and its arguments."""
    for call in _TAGGED.finditer(text):
        yield call.start(), call[1], {key: value.strip() for key, value in _PARAMETER.findall(call[2])}
    for call in _NAME_FIRST.finditer(text):
        yield call.start(), call[1], json_at(text, call.end())
    for start in _OBJECT.finditer(text):
        if isinstance(found := json_at(text, start.start()), dict) and isinstance(found.get("name"), str):
            yield start.start(), found["name"], found.get("arguments", found.get("parameters", {}))


def json_at(text: str, start: int) -> Any:
    """The JSON value that starts there, or None."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        return None
