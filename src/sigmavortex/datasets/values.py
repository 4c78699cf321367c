"""How a value of a record becomes text, a list or a flag."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sigmavortex.datasets.limits import MAX_NESTING

_FLAGS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_WORDS = {"true": True, "false": False, "none": None, "null": None, "nan": None}
_CLOSING = {"[": "]", "(": ")", "{": "}"}
# The tokens of a list or an object as JSON, Python or NumPy prints it. NumPy leaves out commas and names types.
_TOKEN = re.compile(
    r"""(?P<string>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")
      | (?P<number>-?(?:0|[1-9]\d{0,30})(?:\.\d*)?(?:[eE][-+]?\d+)?(?![\w.-]))
      | (?P<word>(?i:true|false|none|null|nan)\b)
      | (?P<call>(?:array|list|np\.\w+)\()
      | (?P<opening>[\[({]) | (?P<closing>[\])}]) | (?P<colon>:)
      | (?P<filler>[\s,]++|dtype=(?:\w+|'[^']*'))
      | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or value != value or (isinstance(value, list | dict) and not value)


def as_text(value: Any) -> str:
    if isinstance(value, list | dict | bytes):
        raise ValueError(f"{str(value)[:40]} stands where text belongs")
    if is_blank(value):
        return ""
    # A Parquet column of whole numbers with gaps is stored as floats.
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    if not text.isascii():
        text.encode()  # half a surrogate pair fails here, where the line is known
    return text


def as_flag(value: Any, default: bool = False) -> bool:
    text = as_text(value).lower().removesuffix(".0")
    if text and text not in _FLAGS:
        raise ValueError(f"{text[:40]!r} is neither true nor false")
    return _FLAGS.get(text, default)


def as_list(value: Any) -> list[Any]:
    """The items of a list, or of a cell that holds one. Any other value is a list of one, and a blank one of none."""
    if isinstance(items := decoded(value), list):
        return items
    return [] if is_blank(value) else [value]


def flattened(value: Any) -> Iterator[Any]:
    """The items of a list of lists, at any depth."""
    for item in as_list(value):
        if isinstance(item, list):
            yield from flattened(item)
        else:
            yield item


def as_texts(value: Any) -> tuple[str, ...]:
    """The distinct texts of one value or several."""
    return tuple(dict.fromkeys(filter(None, map(as_text, flattened(value)))))


def id_spellings(name: str) -> tuple[str, ...]:
    """pandas writes the id 7 as `7.0` where its column has gaps."""
    return (name.removesuffix(".0"), name) if re.fullmatch(r"\d+\.0", name) else (name,)


def decoded(value: Any) -> Any:
    """The list or object that a cell holds as text. Any other value comes back unchanged."""
    if isinstance(value, str) and re.match(r"""\s*(?:[\[{]|\(['"].*,)""", value):
        with suppress(ValueError, TypeError, SyntaxError):
            return _parse_literal(value)
    return value


def _parse_literal(text: str) -> Any:
    # Each open bracket with the items read inside it. The first entry stands for the whole text.
    stack: list[tuple[str, list[Any]]] = [("", [])]
    for token in _TOKEN.finditer(text):
        kind, (opening, items) = token.lastgroup, stack[-1]
        if kind == "string":
            items.append(_unquoted(token[0]))
        elif kind == "number":
            items.append(int(token[0]) if token[0].isdigit() else token[0])
        elif kind == "word":
            items.append(_WORDS[token[0].lower()])
        elif kind in ("opening", "call") and len(stack) <= MAX_NESTING:
            stack.append((token[0], []))
        elif kind == "closing" and token[0] == _CLOSING.get(opening[-1:]):
            stack.pop()
            stack[-1][1].append(_closed(opening, items))
        elif not (kind == "filler" or (kind == "colon" and opening == "{")):
            raise ValueError("not a literal")
    ((_, (value,)),) = stack
    return value


def _closed(opening: str, items: list[Any]) -> Any:
    if opening == "{":
        return dict(zip(map(str, items[::2]), items[1::2], strict=True))
    if opening in _CLOSING:
        return items
    (argument,) = items  # of a call, such as array([...])
    return argument


def _unquoted(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    with suppress(ValueError):
        return json.loads(literal)
    with warnings.catch_warnings(action="ignore"):  # of unknown escapes, which Python keeps as they are
        return ast.literal_eval(literal.replace("\n", "\\n"))
