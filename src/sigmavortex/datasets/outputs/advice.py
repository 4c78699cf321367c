"""What a user is told when another tool's file cannot be read: its fields, and the mapping that fits them.

A mapping is guessed from names and values. That is why it is only shown, and never applied.
"""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sigmavortex.datasets.fields import FIELDS, GOLD_ANSWER_COLUMNS, Record, column_key
from sigmavortex.datasets.outputs.rankings import is_prose
from sigmavortex.datasets.questions.examples import Example
from sigmavortex.datasets.survey import Survey, name_words, named_as_gold, overlap
from sigmavortex.datasets.values import as_text

# Field to column. None leaves the field unread.
Columns = Mapping[str, str | None]

_MOST_LISTED = 40
# No system gets so many answers in a row right, letter for letter.
_MOST_RIGHT_BY_CHANCE = 10
# How strongly a word of its name says that a field holds the system's answer.
_ANSWER_WORDS = {
    r"pred.*|generat.*|final|filtered|hyp(othesis)?": 3,
    r"resp.*|outputs?|out|completions?|repl(y|ies)|answers?|ans|llm|model": 2,
    r"content|text|message|result": 1,
}
_NO_ANSWER = re.compile(r"id|role|type|status|reason.*|think.*|prompt|error|refusal|name|object|fingerprint|url|tokens")
_QUESTION = re.compile(r"q|question|query|prompt|input")
_RANKING = re.compile(
    r"retriev.*|contexts?|ctxs?|doc.*|passages?|sources?|hits?|chunks?|rank(ed|ing)|nodes|results|top"
)
_LABELS = re.compile(r"gold.*|reference|relevant|positives?|negatives?|expected|supporting|truth|gt|metadata")
_PASSAGE_IDS = frozenset(FIELDS["passage_id"]) - frozenset(FIELDS["id"])


def question_key(text: str) -> str:
    """Tools change a question's case, its spaces and its question mark."""
    return " ".join(text.casefold().split()).rstrip("? ")


def refusal(cause: str, fields: Survey, given: Columns, questions: Sequence[Example], needs_gold: bool) -> str:
    plain = {path: held for path, held in fields.items() if not _holds_objects(held)}
    width = min(60, max(map(len, plain), default=0))
    listed = [f"  {path[:60]:<{width}}  {_first(held)!r:.44}" for path, held in plain.items()]
    lines = [cause, "Its fields, each with its first value:", *listed[:_MOST_LISTED]]
    if len(listed) > _MOST_LISTED:
        lines.append(f"  and {len(listed) - _MOST_LISTED:,} more")
    mapping = _likely_mapping(fields, questions, needs_gold)
    if mapping.keys() & {"prediction", "ranking"} and not mapping.items() <= given.items():
        lines.append("This mapping seems to fit. Check it against the values, and give it")
    else:
        lines.append("Name the fields that are not found by themselves, with dots for nested ones,")
        mapping = dict.fromkeys(["id", "question", "prediction", *["answers"] * needs_gold], "NAME")
    if "prediction" in mapping:
        options = [shlex.quote(f"{field}={column}") for field, column in mapping.items() if field != "ranking"]
        lines.append(f"  to `score`:     {' '.join(f'--column {option}' for option in options)}")
    mapping.pop("answers", None)
    return "\n".join([*lines, f"  beside `from`:  {as_yaml(mapping)}"])


def as_yaml(mapping: Mapping[str, str]) -> str:
    names = (name if re.fullmatch(r"[\w.-]+", name) else json.dumps(name) for name in mapping.values())
    return f"columns: {{{', '.join(f'{field}: {name}' for field, name in zip(mapping, names, strict=True))}}}"


def _likely_mapping(fields: Survey, questions: Sequence[Example], needs_gold: bool) -> dict[str, str]:
    single = _single_values(fields)
    question = question_column(fields, questions) or next(
        (path for path, texts in single.items() if _has_word(_last(path), _QUESTION) and " " in texts[0]), None
    )
    named_ids = [path for path in single if name_words(path)[-1:] in (["id"], ["qid"], ["topic"])]
    named_ids.sort(key=lambda path: column_key(path) not in FIELDS["id"])
    if questions:
        ids = {example.id for example in questions}
        # Row numbers meet ids by chance, so the texts are the better key where there are any.
        has_texts = question and question_key(single[question][0]) in {question_key(each.text) for each in questions}
        chosen = None if has_texts else _holding({path: single[path] for path in named_ids} | single, ids)
    else:
        chosen = None if question else next((path for path in named_ids if column_key(path) not in _PASSAGE_IDS), None)
    mapping = {"id": chosen, "question": question}
    gold = named_as_gold(fields)
    mapping["ranking"] = ranking_column(fields) or _passage_of_row(single, chosen or question)
    taken = [path for path in (*mapping.values(), *gold) if path]
    firsts = {f"{path}.0": texts for path, texts in _single_values(_firsts_of_lists(fields)).items()}
    answers = _answer_columns(single, taken, questions) or _answer_columns(firsts, [*taken, "answers"], questions)
    mapping["prediction"] = next(iter(answers), None)
    if needs_gold:
        plain = [path for path in fields if _last(path) in ("answer", "answers") and path != mapping["prediction"]]
        mapping["answers"] = next(iter(gold + plain), None)
    return {field: column for field, column in mapping.items() if column}


def _answer_columns(single: dict[str, list[str]], taken: list[str], questions: Sequence[Example]) -> list[str]:
    """The likeliest first. A plain `answer` that holds nothing but gold answers comes last, or is left out."""
    free = [path for path in single if _answer_weight(path) and not any(overlap(path, other) for other in taken)]
    is_gold = {path: _is_gold(path, single[path], questions) for path in free}
    free = [path for path in free if not is_gold[path] or len(single[path]) < _MOST_RIGHT_BY_CHANCE]
    return sorted(free, key=lambda path: (is_gold[path], -_answer_weight(path)))


def _firsts_of_lists(fields: Survey) -> Survey:
    """Where a record has several samples, the first of them."""
    return {path: [values[:1] for values in held] for path, held in fields.items() if len(held) > 1 and "." not in path}


def _is_gold(path: str, texts: list[str], questions: Sequence[Example]) -> bool:
    is_named = column_key(_last(path.removesuffix(".0"))) in FIELDS["answers"]
    return is_named and {answer for example in questions for answer in example.answers}.issuperset(texts)


def seems_to_hold_answers(fields: Survey, questions: Sequence[Example]) -> bool:
    """Whether a field has the name of a system's answer, and texts that are not gold, numbers or one constant."""
    single, taken = _single_values(fields), [ranking_column(fields) or "ranking", *named_as_gold(fields)]
    return any(
        _answer_weight(path) > 1
        and column_key(_last(path)) not in (*GOLD_ANSWER_COLUMNS, "answers")
        and not _is_gold(path, single[path], questions)
        and any(re.search(r"[^\W\d]", text) for text in single[path])
        and (len(set(single[path])) > 1 or len(single[path]) == 1)
        for path in _answer_columns(single, taken, questions)
    )


def question_column(fields: Survey, questions: Sequence[Example]) -> str | None:
    """The field that holds the texts of these questions, or else a prompt around each."""
    keys = {path: list(map(question_key, texts)) for path, texts in _single_values(fields).items()}
    asked = {question_key(example.text) for example in questions}
    prompts = (path for path in keys if _has_word(_last(path), _QUESTION) and len(set(keys[path])) > 1)
    around = (path for path in prompts if all(any(text in prompt for text in asked) for prompt in keys[path]))
    return _holding(keys, asked) or next(around, None)


def ranking_column(fields: Survey) -> str | None:
    """The field that lists passages. Those that are gold labels are no ranking."""

    def lists_passages(path: str) -> bool:
        items = [item for held in fields[path] for item in held]
        if not items or not _has_word(path, _RANKING) or _has_word(path, _LABELS):
            return False
        if _holds_objects(fields[path]):
            entry = Record(next(item for item in items if isinstance(item, dict)))
            return "role" not in entry and (isinstance(entry.pick("passage_text"), str) or entry.has("passage_id"))
        is_named = _has_word(_last(path), _RANKING) or column_key(_last(path)) in FIELDS["passage_text"]
        are_several = max(map(len, fields[path])) > 1 or name_words(path)[-1].endswith("s")
        return is_named and (are_several or ("." in path and is_prose(items[0])))

    return next(filter(lists_passages, fields), None)


def _passage_of_row(single: dict[str, list[str]], question: str | None) -> str | None:
    """Where a question has several rows, the field that names each row's passage: its text, or else its id."""
    if not question or (len(set(single[question])) == len(single[question]) and "rank" not in single):
        return None
    names = (*FIELDS["passage_text"], "docno", *(name for name in FIELDS["passage_id"] if name in _PASSAGE_IDS))
    named = [path for name in names for path in single if column_key(path) == name and path != question]
    return next(iter(named or (path for path in single if _has_word(path, _RANKING) and path != question)), None)


def _answer_weight(path: str) -> int:
    words = name_words(path)
    if not words or _has_word(_last(path), _NO_ANSWER) or _last(path) == "model":
        return 0
    return sum(weight for pattern, weight in _ANSWER_WORDS.items() if _has_word(path, re.compile(pattern)))


def _single_values(fields: Survey) -> dict[str, list[str]]:
    """The fields of which no record has more than one value."""
    plain = {path: held for path, held in fields.items() if any(held) and not _holds_objects(held)}
    return {
        path: [str(values[0]) if isinstance(values[0], bytes) else as_text(values[0]) for values in held if values]
        for path, held in plain.items()
        if max(map(len, held)) == 1
    }


def _holding(single: Mapping[str, list[str]], known: set[str]) -> str | None:
    """The first of the fields with the most known values, if those are at least half of its values."""
    counts = {path: len(known.intersection(texts)) for path, texts in single.items()}
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best and 2 * counts[best] >= len(set(single[best])) else None


def _holds_objects(held: Iterable[list[Any]]) -> bool:
    return any(isinstance(value, dict) for values in held for value in values)


def _first(held: Iterable[list[Any]]) -> Any:
    values = next(filter(None, held), [None])
    return values[0] if len(values) == 1 else values


def _last(path: str) -> str:
    return path.rpartition(".")[2]


def _has_word(path: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, name_words(path)))
