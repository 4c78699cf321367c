"""Users' names, made fit for one cell or label in any medium."""

from sigmavortex.terminal import plain


def one_line(text: str) -> str:
    return plain(" ".join(text.split()))


def shortened(text: str, length: int = 44) -> str:
    """On one line, with its middle left out if it is longer."""
    text = one_line(text)
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"
