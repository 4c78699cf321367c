"""Cutting text into sentences and words."""

import re

from sigmavortex.alphabets import spaced_out

_BOUNDARY = re.compile(
    r"(?<=[.!?])[\"'”’)\]]*\s+(?=[\"'“‘(\[]?[^\Wa-z_])|(?<=[。！？])(?![。！？])[”’」』）]*\s*|\n\s*\n"
)
_ABBREVIATION = re.compile(r"(?:(?<!°)\b[A-Z]|\b(?:Mr|Mrs|Ms|Dr|Prof|St|Jr|Sr|No|Inc|Ltd|Co|Mt|Fig|vs|v|e\.g|i\.e))\.$")
_WORD = re.compile(r"\w+")


def sentences(text: str) -> list[str]:
    """Splits after a full stop that no lower-case letter follows, and at blank lines. Initials do not end one."""
    pieces, start = [], 0
    for boundary in _BOUNDARY.finditer(text):
        if boundary[0].count("\n") < 2 and _ABBREVIATION.search(
            text, max(start, boundary.start() - 6), boundary.start()
        ):
            continue
        pieces.append(text[start : boundary.end()].strip())
        start = boundary.end()
    pieces.append(text[start:].strip())
    return [piece for piece in pieces if piece]


def as_sentence(text: str) -> str:
    """With a full stop, unless it ends in a mark already."""
    text = text.strip()
    return text if text.rstrip("\"'”’)]").endswith(tuple(".!?:;,。！？")) else f"{text}."


def words(text: str) -> list[str]:
    """In lower case and in order. Each character of a script without spaces counts as a word."""
    return _WORD.findall(spaced_out(text.lower()))
