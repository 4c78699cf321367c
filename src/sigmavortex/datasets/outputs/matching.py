"""Which question each of a file's outputs belongs to. Where that is in doubt, the file is refused."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from sigmavortex.datasets.outputs.advice import question_key
from sigmavortex.datasets.outputs.rankings import spellings_of
from sigmavortex.datasets.outputs.reading import OutputFile, Prediction
from sigmavortex.datasets.questions.examples import Example
from sigmavortex.datasets.questions.question_files import distinct_ids
from sigmavortex.datasets.survey import named_as_gold, overlap
from sigmavortex.errors import InputError
from sigmavortex.text import words

# Published data sets ask a few questions twice. A file with more repeats than this has several rows for each question.
_SHARE_OF_CHANCE_REPEATS = 0.05


def match_to_questions(
    file: OutputFile, predictions: Sequence[Prediction], examples: Sequence[Example], source: str
) -> dict[str, Prediction]:
    """By question id. `source` names the questions. Those that it repeats pair up in the order of the two files."""
    known = {example.id for example in examples}
    ids = [next(filter(known.__contains__, spellings_of(given.id)), given.id) for given in predictions]
    texts = [question_key(given.question) for given in predictions]
    keys = [question_key(example.text) for example in examples]
    by_id = _places(ids, [example.id for example in examples], examples)
    by_text = _places(texts, distinct_ids(keys), examples)
    asked = set(keys)
    contradicted = [
        example
        for example, key in zip(examples, keys, strict=True)
        if example.id in by_id and not _is_same_question(texts[by_id[example.id]], key, asked)
    ]
    if contradicted and len(by_text) < min(len(examples), len(predictions)):
        first = contradicted[0]
        raise InputError(
            f"The ids and the texts of {file.path} disagree about {len(contradicted):,} question(s) of {source}. Its "
            f"{first.id!r} asks {predictions[by_id[first.id]].question[:80]!r}, and theirs {first.text[:80]!r}. "
            f"By text, {len(by_text):,} of the {len(examples):,} questions are in it. It may be the output for another "
            "data set. If its ids only number its rows, match by text with `columns: {id: null}` or `--column id=`. If "
            "the questions were reworded, match by id with `columns: {question: null}` or `--column question=`."
        )
    places = by_text if contradicted or len(by_text) > len(by_id) else by_id
    if not places:
        raise file.refusal(f"{file.path} has neither the id nor the text of any question of {source}.", examples)
    names: Sequence[object] = texts if places is by_text else list(zip(ids, texts, strict=True))
    matched, taken = {names[place] for place in places.values()}, set(places.values())
    if repeats := [given for place, given in enumerate(predictions) if place not in taken and names[place] in matched]:
        raise file.refusal(_repeated(file, repeats[0].question or repeats[0].id, len(repeats)), examples)
    return {name: predictions[place] for name, place in places.items()}


def _places(given: Iterable[str], wanted: Iterable[str], examples: Sequence[Example]) -> dict[str, int]:
    place_of = {name: place for place, name in enumerate(distinct_ids(given))}
    return {example.id: place_of[name] for example, name in zip(examples, wanted, strict=True) if name in place_of}


def _is_same_question(given: str, own: str, asked: Collection[str]) -> bool:
    """A tool may wrap a question in its prompt, or change its punctuation."""
    if not given or given == own or given in asked:
        return not given or given == own
    return f" {' '.join(words(own))} " in f" {' '.join(words(given))} "


def _repeated(file: OutputFile, question: str, count: int) -> str:
    return (
        f"{file.path} has several rows for one question, such as {question[:80]!r}: {count:,} row(s) too many. "
        "If they are samples, or several systems' outputs, give each a file of its own. If each is a retrieved "
        "passage, map `ranking` to its column, and give the data set a file that has each question once."
    )


def check_own_gold(file: OutputFile, predictions: Sequence[Prediction], examples: Sequence[Example]) -> None:
    """For a file that holds both the outputs and the questions. No answer is its own gold, or counts twice."""
    gold_columns = {example.answer_column for example in examples} - {""}
    for column in sorted(file.prediction_columns):
        if any(overlap(column, gold) for gold in gold_columns):
            likely = next((name for name in named_as_gold(file.fields) if not overlap(name, column)), "NAME")
            raise file.refusal(
                f"{column!r} of {file.path} would be both the system's answer and the gold answer. Name the gold with "
                f"`columns: {{answers: {likely}}}` in the data set's entry, or with `--column answers={likely}`."
            )
    golds: dict[tuple[str, str, bool], list[tuple[str, ...]]] = defaultdict(list)
    for example in examples:
        if example.id or example.text:
            golds[re.sub(r"#\d+$", "", example.id), example.text, example.answerable].append(example.answers)
    # One text with other gold answers is another question, as where each is about its own passage.
    repeats = {key: len(answers) - max(1, len(set(answers) - {()})) for key, answers in golds.items()}
    allowed = 0 if any(given.id for given in predictions) else _SHARE_OF_CHANCE_REPEATS * len(examples)
    if sum(repeats.values()) > allowed:
        name, text, _ = max(repeats, key=repeats.__getitem__)
        raise file.refusal(_repeated(file, text or name, sum(repeats.values())), examples)
