"""The text that Excel shows for a number or a date. The workbook holds only the value and its format's code."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|AM/PM|General|y+|m+|d+|h+|s+|E[-+]0+|.', re.I | re.S)
_DIGITS = {"0", "#", "?"}
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)


def shown_number(value: float, code: str) -> str:
    """A code has up to three sections: for numbers over 0, under 0, and 0 itself."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        sections.append([]) if token == ";" else sections[-1].append(token)
    place = 1 if value < 0 else 2 if value == 0 else 0
    tokens, sign = (sections[place], "") if 0 < place < len(sections) else (sections[0], "-" * (value < 0))
    places = [at for at, token in enumerate(tokens) if token in _DIGITS or token.lower() in ("general", "@")]
    if not places or re.search(r"\[[<>=]", code):  # a dash that stands for 0, or a condition
        return plain_number(value)
    start = places[0] - (tokens[: places[0]][-1:] == ["."])
    end = next((at for at in range(places[-1] + 1, len(tokens)) if not re.match(r",|E[-+]", tokens[at])), len(tokens))
    number = Decimal(f"{abs(value):.15g}") * 100 ** tokens.count("%")
    before, after = ("".join(map(_literal, part)) for part in (tokens[:start], tokens[end:]))
    return f"{sign}{before}{_digits(number, tokens[start:end])}{after}".strip()


def plain_number(value: float) -> str:
    return str(int(value)) if value == int(value) else f"{value:.15g}"


def _digits(number: Decimal, tokens: list[str]) -> str:
    pattern = "".join(tokens)
    if fraction := re.fullmatch(r"(#\\? )?\?+/(\?+)", pattern):
        nearest = Fraction(number).limit_denominator(10 ** len(fraction[2]) - 1)
        whole = int(nearest) if fraction[1] else 0
        return " ".join(str(part) for part in (whole, nearest - whole) if part) or "0"
    if not (found := re.fullmatch(r"([0#?,]*?)(?:\.([0#?]*))?(,*)(E[-+]0+)?", pattern)):
        if set(pattern) & set(".,/") or not _DIGITS.intersection(tokens):
            return plain_number(float(number))
        # Digits between literals, as in a telephone number. The first place takes all that are left over.
        digits = f"{number.quantize(1, context=_ROUNDING):f}".zfill(tokens.count("0"))
        shown = []
        for token in tokens[:0:-1]:
            shown.append(digits[-1:] if token in _DIGITS else _literal(token))
            digits = digits[:-1] if token in _DIGITS else digits
        return digits + "".join(reversed(shown))
    wholes, decimals, thousands, exponent = found.groups("")
    if exponent:
        return f"{float(number):.{len(decimals)}E}"
    rounded = (number / 1000 ** len(thousands)).quantize(Decimal(10) ** -len(decimals), context=_ROUNDING)
    left, _, right = f"{rounded:{',' * (',' in wholes)}f}".partition(".")
    right = right.rstrip("0").ljust(decimals.count("0"), "0")
    return left.zfill(wholes.count("0")) + f".{right}".rstrip(".")


def shown_time(value: date | time | timedelta, code: str) -> str:
    """A whole date is given in ISO form, since the order of its parts depends on the computer that shows it."""
    tokens = _TOKEN.findall(code.partition(";")[0])
    letters = [token.lower() for token in tokens if re.fullmatch(r"\[?([ymdhs])\1*\]?", token, re.I)]
    if isinstance(value, timedelta):
        hours, seconds = divmod(round(value.total_seconds()), 3600)
        return f"{hours}:{seconds // 60:02}" + (f":{seconds % 60:02}" if "ss" in letters else "")
    moment = datetime.combine(date(1900, 1, 1), value) if isinstance(value, time) else value
    if not isinstance(moment, datetime) or {"y", "d"} <= {token[0] for token in letters} or "." in tokens[-4:]:
        return str(value).removesuffix(" 00:00:00")
    hour = (moment.hour % 12 or 12) if "am/pm" in code.lower() else moment.hour
    names = {"yy": "%y", "yyyy": "%Y", "mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A", "am/pm": "%p"}
    # Beside hours or seconds, `m` is the minute.
    is_minute = any(token[0] in "hs" for token in letters)
    numbers = {"d": moment.day, "h": hour, "m": moment.minute if is_minute else moment.month, "s": moment.second}

    def shown(token: str) -> str:
        if token.lower() in names:
            return moment.strftime(names[token.lower()])
        return f"{numbers[token[0].lower()]:0{len(token)}}" if token[0].lower() in numbers else _literal(token)

    return "".join(map(shown, tokens)).strip()


def _literal(token: str) -> str:
    """Padding and colours show nothing. `[$€-407]` is a currency's sign with its locale."""
    if token.startswith("["):
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return "" if token[0] in "_*" else token[1:] if token[0] == "\\" else token.strip('"')
