"""What an answer claims, as a statement: NLI models are trained on those. The rules are for English."""

import re

from sigmavortex.alphabets import is_unspaced
from sigmavortex.index.lexical.word_forms import plain_words, stems_of

_AUXILIARY = r"is|are|was|were|has|have|had|do|does|did|can|could|will|would|should|must|may"
_QUESTION_WORD = r"\b(?:who|whom|whose|what|which|when|where|why|how)\b"
# "In which year did it open": a preposition, the question word, what it asks for, an auxiliary and the rest.
_FRONTED = re.compile(
    rf"(?:(in|on|at|to|for|from|by|of|with|during) )?({_QUESTION_WORD})((?: \S+){{0,4}}?) ({_AUXILIARY}) (.*)", re.I
)
_CHOICE = re.compile(r"(who|which|what)\b([^,]*), (.+?),? or (.+)", re.I)
_ENDS_OPEN = re.compile(r"\b(?:in|on|at|to|for|from|by|of|with|as|after|born|known|made|held|built|[a-z]+ed)$")
_PREPOSITIONS = {"when": "in", "where": "in", "why": "because of"}
_WORDS_OF_A_SENTENCE = 12


def is_yes_or_no(answer: str) -> bool:
    return plain_words(answer) in (["yes"], ["no"])


def is_polar(question: str) -> bool:
    """Whether it opens as a question for yes or no does."""
    return bool(re.match(rf"\s*(?:{_AUXILIARY}) ", question, re.I))


def stands_alone(question: str, answer: str) -> bool:
    """Whether the answer is a sentence of its own, and not a phrase that fills the question's gap."""
    length = len(plain_words(answer)) / (2 if is_unspaced(answer) else 1)
    has_verb = bool(re.search(rf" (?:{_AUXILIARY}) ", answer))
    asked, said = stems_of(question), stems_of(answer)
    restates = len(asked & said) >= 2 and bool(said - asked) and answer.endswith((".", "。"))
    return length >= _WORDS_OF_A_SENTENCE or (length >= 4 and (has_verb or restates)) or not asked


def statement(question: str, answer: str) -> str:
    """Yes and no both give the statement that yes affirms. Where no rule fits, the answer follows the question."""
    asked, answer = " ".join(question.split()).rstrip("? "), answer.strip().rstrip(".")
    if is_yes_or_no(answer):
        return re.sub(rf"^(?:{_AUXILIARY}) ", "", asked, flags=re.I) + "."
    if choice := _CHOICE.fullmatch(asked):
        word, quality, one, other = choice.groups()
        is_predicate = word.lower() == "who" or re.match(rf" (?:{_AUXILIARY})\b", quality)
        return f"Of {one} and {other}, {answer} is the{' one that' if is_predicate else ''}{quality}."
    if fronted := _FRONTED.fullmatch(asked):
        return _from_fronted(answer, *fronted.groups(""))
    if words := list(re.finditer(_QUESTION_WORD, asked, re.I)):
        # A question word that neither opens the question nor asks "what" or "which" is more often a relative pronoun.
        asking = [word for word in words if word[0].lower() == "what"] or words
        word = words[0] if words[0].start() == 0 else asking[-1]
        return _in_place(answer, asked[: word.start()], word[0].lower(), asked[word.end() :])
    return f"{question.strip()} {answer}"


def _from_fronted(answer: str, preposition: str, word: str, kind: str, auxiliary: str, rest: str) -> str:
    word = word.lower()
    if counted := re.match(" (?:many|much)(.*)", kind):
        answer += counted[1]
    preposition = preposition or _PREPOSITIONS.get(word, "")
    ending = f"{preposition} {answer}" if preposition and not rest.endswith((" in", " at", " from", " to")) else answer
    if auxiliary.lower() in ("do", "does", "did"):
        return f"{rest} {ending}."
    if _ENDS_OPEN.search(rest):
        subject, _, last = rest.rpartition(" ")
        return f"{subject} {auxiliary} {last} {ending}."
    if preposition:
        return f"{rest} {auxiliary} {ending}."
    if kind and word in ("what", "which"):
        return f"{answer} is the{kind} that {auxiliary} {rest}."
    return f"{answer} {auxiliary} {rest}."


def _in_place(answer: str, before: str, word: str, after: str) -> str:
    if word in ("what", "which") and after and not re.match(rf" (?:{_AUXILIARY})\b", after):
        return f"{before}the{after}, {answer}." if before else f"{answer} is the{after}."
    filler = f"{_PREPOSITIONS[word]} {answer}" if word in _PREPOSITIONS else answer
    return f"{before}{filler}{re.sub('^ (many|much)', '', after)}."
