"""Users' text on its way to a terminal."""

import re

# Control characters other than tab and newline, and the marks that reverse the direction of a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: object) -> str:
    """The text with its control characters spelt out, so that it cannot steer the terminal."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))
