"""Users' names, made fit for one cell or label in any medium."""

import re
import textwrap

from sigmavortex.terminal import plain


def one_line(text: str) -> str:
    return plain(" ".join(text.split()))


def figure_label(text: str, width: int) -> str:
    """On up to three lines. A plug-in's parameter goes by its own name, without `plugins.NAME.` before it."""
    brief = re.sub(r"(?<= )plugins\.\w+\.(?=\S+=)", "", one_line(text))
    return textwrap.fill(shortened(brief, 2 * width), width)


def shortened(text: str, length: int = 44) -> str:
    """On one line, with its middle left out if it is longer."""
    text = one_line(text)
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"
