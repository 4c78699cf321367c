"""Finding the answer, the refusal or the verdict in a reply.

Every pattern here is bounded, so the time grows only in step with the reply's length.
"""

import re
from collections import deque
from collections.abc import Iterator
from itertools import takewhile

from sigmavortex.chat.reasoning import split_reasoning
from sigmavortex.chat.tool_calls import json_at
from sigmavortex.text import sentences

# An answer of more words than this is prose, and its further sentences belong to it.
_SHORT_ANSWER_WORDS = 10
# Only so many of a reply's last marks are read, since a model that repeats itself may write thousands.
_MOST_MARKS = 50
# Markdown's emphasis, and the spaces around it.
_MARKS = r"[*_`\t ]{0,6}"
_LINE_START = r"^[#>*_`\t -]{0,12}(?:\d{1,2}[.)][*_ ]{1,4})?"
_ANSWER_NAMES, _VERDICT_NAMES = "answer", "answer|verdict|judge?ment|grade|decision|conclusion|result|reply|correct"

# What follows "the answer is" where the sentence is about the answer, and does not give it.
_COMMENT = re.compile(
    r"(?:\w+ly )?(?:(?:[a-z]+ed|taken|given|drawn|found|shown|known|written) "
    r"(?:on|upon|from|by|in|to|with|because)\b"
    r"|(?:in|from|within) (?:the |this )?(?:\w+ )?(?:passage|context|text|document|paragraph)"
    r"|(?:correct|right|accurate|consistent)(?: because| since| as| with|,)|as follows\b"
    r"|(?:not|clear|evident|obvious|explicit|implicit|unclear)\b)"
)
# A base model goes on to ask itself the next question.
_NEXT_QUESTION = re.compile(rf"{_LINE_START}(?:Q|Question){_MARKS}:", re.MULTILINE)
# A judge that quotes a yes or a no, or wonders about one, gives no verdict by that.
_NO_VERDICT = re.compile(
    r"\b(?:(?:reference|given|correct|right|true|gold|expected|predicted|candidate|provided) answer(?: is| was)?"
    r"\W{1,8}(?:yes|no|true|false)\b(?! \w)|(?:whether|if) (?:it|this|the (?:\w+ )?answer) is \w+)",
    re.IGNORECASE,
)
_LIST_ITEM = re.compile(r"(?:[-*•]|\d{1,2}[.)]) +(.+)")
_END_OF_TURN = re.compile(r"(?:</s>|<eos>|<end_of_turn>|<\|(?:im_end|eot_id|endoftext|end_of_text)\|>)\Z")
# A line about the answer or its sources, or a courtesy.
_REMARK = re.compile(
    rf"{_LINE_START}\(?(?:(?:explanation|reasoning|reason|rationale|justification|notes?|sources?|references?|evidence"
    rf"|citations?|confidence){_MARKS}(?::|$)"
    r"|(?:this|the|my) (?:answer|information) |let me know|(?:i )?hope (?:this|that)"
    r"|feel free|if you (?:have|need|want|would)|would you like|is there anything|do you (?:want|need))",
    re.IGNORECASE,
)
# A short first line that only leads to the answer.
_LEAD_IN = re.compile(
    rf"{_LINE_START}(?:sure|certainly|of course|ok(?:ay)?|well|great question|let(?:'s| me| us)|step\b|first\b|i\b"
    r"|here\b|reasoning|analysis|thoughts?|solution|explanation|summary|question)",
    re.IGNORECASE,
)
_YES_OR_NO = re.compile(r"(yes|no)(?:[.,;:!]\s|\s[-–—(])", re.IGNORECASE)
_WRAPPINGS = (("**", "**"), ("__", "__"), ("*", "*"), ("`", "`"), ('"', '"'), ("“", "”"), ("$", "$"), ("\\(", "\\)"))
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|textit|mathrm|mathbf)\{([^{}]*)\}")

_SOURCES = (
    r"(?:the |these |those |this )?(?:(?:given|provided|above|retrieved) )?(?:passages?|context|texts?|documents?)"
)
_NOT = r"(?:n't| not|not)"
# The whole of the answer's first sentence must match. A sentence that goes on to a guess is no refusal.
REFUSAL = (
    rf"(?i)(?:(?:i'm |i am )?sorry|unfortunately|i apologi[sz]e|(?:based on|according to|from) [\w ]{{1,40}})?"
    r",? ?(?:but )?(?:"
    r"unanswerable|unknown|no answer|not (?:specified|mentioned|stated|provided)"
    rf"|(?:i (?:do{_NOT} know|do{_NOT} have (?:enough|sufficient|any|that|the) information|have no (?:idea|information)"
    rf"|(?:can'?t|cannot|could{_NOT}|am (?:unable|not able) to) (?:answer|determine|find|tell|say))"
    r"|(?:i'm|i am) not sure|(?:i'm (?:unable|not able)|it is (?:not possible|impossible)) to (?:answer|determine|find)"
    r"|(?:there is |there's )?(?:no|not enough|insufficient) (?:relevant )?information"
    r"|(?:it |(?:this|the) (?:question|answer) )?(?:cannot|can't) be (?:determined|answered|found)"
    rf"|(?:(?:the|this) (?:answer|information) is |it is )?not (?:\w+ )?in {_SOURCES}"
    rf"|(?:none of {_SOURCES}|(?:{_SOURCES}|the information)(?: provided| given)? (?:do|does){_NOT})"
    r" (?:\w+ly )?(?:say|mention|contain|provide|specify|state|give)s?"
    r")(?: (?!but\b|however\b|although\b|though\b)[^\s;]+){0,40})[.!]?"
)
_GOES_ON = re.compile(r"(?:but|however|although|though|still|that said|it (?:is|may|might|could))\b", re.IGNORECASE)

_NO = r"no|incorrect|false|wrong|unacceptable|not[ _](?:correct|acceptable|equivalent|attempted)"
_YES = r"yes|correct|true|acceptable|equivalent"
_VERDICT = rf"(?:(?P<no>{_NO})|{_YES})"
# "No doubt" and "Correct answer: Paris" open with such a word, and are no verdicts.
_OPENING_VERDICT = re.compile(
    rf"\W{{0,6}}{_VERDICT}{_MARKS}(?:[^\w\s?/]|\n|\Z| (?:the|it|they|this|both|because|since)\b)", re.IGNORECASE
)
_CLOSING_VERDICT = re.compile(
    rf"(?:^|[.:,!\n]|\b(?:answer|response|prediction|candidate|it) is(?: therefore)?)"
    rf"\W{{0,6}}{_VERDICT}[^\w?]{{0,6}}\Z",
    re.IGNORECASE,
)


def answer_in(reply: str) -> str:
    """The answer that a reply marks or labels as such, or else the reply without its closing remarks."""
    text = _END_OF_TURN.sub("", split_reasoning(reply)[1].strip()).strip()
    if text.startswith("```") and text.count("```") == 2 and text.endswith("\n```"):
        text = text.partition("\n")[2].removesuffix("```").strip()
    if "Q" in text and (question := _NEXT_QUESTION.search(text)) and (before := text[: question.start()].strip()):
        is_answer = marked_answer(before) or ("\n" not in before and _is_bare(before) and not _LEAD_IN.match(before))
        text = before if is_answer and "final answer" not in text[question.start() :].lower() else text
    return marked_answer(text) or _without_remarks(text)


def marked_answer(text: str, names: str = _ANSWER_NAMES) -> str | None:
    """The surest mark wins: tags, a box or JSON, then a label, then "the answer is". Among equals the last does."""
    # Every mark but a box stands on a line that has one of the names, and the patterns are slow to scan with.
    name = re.search(rf"{names}|\\boxed", lower := text.lower())
    if not name:
        return None
    if len(lower) == len(text) and "{" not in text[: name.start()]:
        text = text[text.rfind("\n", 0, name.start()) + 1 :]
    for found in (
        _enclosed(text, names) if "<" in text or "{" in text else (),
        _labelled(text, names, "final") if "final" in lower else (),
        _labelled(text, names),
        _stated(text, names),
    ):
        if answers := [answer for answer in map(_unwrapped, found) if answer]:
            return answers[-1]
    return None


def is_refusal(answer: str, pattern: str) -> bool:
    """Whether the answer's first sentence is a refusal, and no guess follows it."""
    first, *rest = sentences(answer[:2000].replace("’", "'")) or [""]
    return bool(re.fullmatch(pattern, first.strip("*_\"' "))) and not any(map(_GOES_ON.match, rest))


def verdict_in(reply: str, is_cut: bool = False) -> bool | None:
    """A judge's yes or no: under a label, or else at the reply's start or end. None if it gives none, or both."""
    text = _NO_VERDICT.sub("it", split_reasoning(reply)[1].strip())
    if match := _OPENING_VERDICT.match(marked_answer(text, _VERDICT_NAMES) or ""):
        return not match["no"]
    matches = [_OPENING_VERDICT.match(text), None if is_cut else _CLOSING_VERDICT.search(text)]
    verdicts = {not match["no"] for match in matches if match}
    return verdicts.pop() if len(verdicts) == 1 else None


def _enclosed(text: str, names: str) -> Iterator[str]:
    """A stop string may have taken the closing tag. Beside a closed pair, an open tag is only a mention of it."""
    opened = re.split(rf"<(?:final[_ ])?(?:{names})>", text, flags=re.IGNORECASE)[1:][-_MOST_MARKS:]
    tagged = [re.split(rf"</(?:final[_ ])?(?:{names})>", each, maxsplit=1, flags=re.IGNORECASE) for each in opened]
    for inner, *_ in [parts for parts in tagged if len(parts) == 2] or tagged:
        yield next(_labelled(inner.strip(), names), inner)
    for boxed in re.split(r"\\boxed ?\{", text)[1:]:
        plain = _LATEX_TEXT.sub(r"\1", _until_closing_brace(boxed))
        yield plain.replace("\\ ", " ").replace("\\%", "%").replace("{,}", ",")
    for quoted in _last_matches(rf"[{{,] ?'(?:final_?)?(?:{names})': ?'([^\n]{{0,1000}}?)' ?[,}}]", text):
        yield quoted[1]  # as Python prints a mapping
    for key in _last_matches(rf'[{{,]\s{{0,40}}"(?:final_?|short_?|is_?)?(?:{names})"\s?:\s{{0,40}}', text):
        value = json_at(text[key.end() : key.end() + 10_000], 0)
        if isinstance(value, bool):
            yield "yes" if value else "no"
        elif isinstance(value, str | int | float | list):
            yield ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _until_closing_brace(text: str) -> str:
    depth = 1
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[: brace.start()]
    return ""


def _labelled(text: str, names: str, kind: str = "(?:final|short|correct|my|the)?") -> Iterator[str]:
    """After a label that opens a line or a sentence, as in `**Answer:** Paris`, or that is a heading."""
    label = rf"(?:{_LINE_START}|[.!?,] {_MARKS})(?:so )?(?:the )?{kind} ?(?:{names}){_MARKS}(?:[:：]|(?<= )[-–—] |\r?$)"
    return (_value_at(text, match.end()) for match in _last_matches(label, text))


def _stated(text: str, names: str) -> Iterator[str]:
    """After "the answer is", unless the sentence only comments on the answer."""
    phrase = (
        rf"(?:^|\b(?:the|my|our) (?:\w+ )?)(?:{names})(?: to (?:the|this|your) question)?"
        rf"{_MARKS} (?:is|would be)\b(?:{_MARKS}:)?"
    )
    values = (_value_at(text, match.end()) for match in _last_matches(phrase, text))
    return (value for value in values if not _COMMENT.match(value))


def _last_matches(pattern: str, text: str) -> deque[re.Match[str]]:
    return deque(re.finditer(f"(?im){pattern}", text), _MOST_MARKS)


def _value_at(text: str, start: int) -> str:
    """The rest of the line, or else the next line. A short answer ends with its sentence, or with its bold type."""
    rest = re.sub(r"\A[*_]{1,3}(?=\s|\Z)", "", text[start : start + 10_000]).strip()
    line = rest.partition("\n")[0].strip()
    items = [item[1] for item in takewhile(bool, map(_LIST_ITEM.match, rest.splitlines())) if item]
    if len(items) > 1 and all(map(_is_bare, items)):
        return ", ".join(map(_unwrapped, items))
    line = line.removeprefix("- ")
    if bold := re.match(r"\*\*([^*]+)\*\*(?![ ,]*(?:and|or)?[ ,]*\*\*)", line):
        return bold[1]
    if verdict := _YES_OR_NO.match(line):
        return line if re.match(r"No\. \d|\w+, (?!I\b)[A-Z]\w*(?:,? [A-Z]\w*)*\W*$", line) else verdict[1]  # a title
    # What follows a full stop is a sentence only if it reads like one. `Gen. Robert E. Lee` is whole.
    first, *later = sentences(line) or [""]
    more = takewhile(lambda piece: sum(word[0].islower() for word in piece.split()) < 2, later)
    first = " ".join([first, *more])
    return first if len(first.split()) <= _SHORT_ANSWER_WORDS else line


def _unwrapped(answer: str) -> str:
    """Without the emphasis, the quotation marks and the full stop around it."""
    answer = answer.strip().rstrip(".")
    for opening, closing in _WRAPPINGS:
        inner = answer.removeprefix(opening).removesuffix(closing)
        if len(inner) == len(answer) - len(opening + closing) and closing not in inner:
            answer = inner.strip().rstrip(".")
    # The emphasis may have opened before the label.
    return answer.removesuffix("**").rstrip(".") if answer.count("**") == 1 else answer


def _is_bare(line: str) -> bool:
    """Whether it could be a short answer by itself, and is no heading, list item or lead to what follows."""
    return len(line.split()) <= _SHORT_ANSWER_WORDS and not re.search(r"[:?!,][*_ ]{0,4}$|^#|^[-*\d]\.? ", line)


def _without_remarks(text: str) -> str:
    first, *later = text.splitlines() or [""]
    is_bare = _is_bare(first)
    has_prose_below = len(later) > 1 and not later[0].strip() and later[1].rstrip().endswith(".")
    if is_bare and has_prose_below and not first.rstrip().endswith(".") and not _LEAD_IN.match(first):
        return _unwrapped(first)
    remarks = [place for place, line in enumerate(later) if _REMARK.match(line)]
    kept = text
    if remarks and is_bare and not first.startswith("Step "):  # a step of reasoning is no answer
        kept = "\n".join([first, *later[: remarks[0]]]).strip().removesuffix("\n---").strip()
    return _unwrapped(kept) if kept.startswith("**") and kept.count("**") == 2 else kept
