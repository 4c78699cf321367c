"""The aliases of an answer, which 2Wiki's official scorer accepts and keeps in a file of their own."""

from collections import defaultdict
from pathlib import Path

from sigmavortex.datasets.containers.files import read_file, with_fields
from sigmavortex.datasets.fields import blame
from sigmavortex.datasets.questions.examples import Example
from sigmavortex.datasets.values import as_texts


def add_aliases(examples: list[Example], path: Path) -> None:
    """By `answer_id`. A copy without ids, as the hub's is, gets the aliases of the one entity that has its answer."""
    wanted_ids = {example.answer_id for example in examples} - {""}
    wanted_texts = set() if wanted_ids else {answer for example in examples for answer in example.answers}
    by_id: dict[str, tuple[str, ...]] = {}
    by_text: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    for place, entry in with_fields(read_file(path), {}):
        with blame(place):
            names = as_texts(entry.get("aliases"))
            aliases = names + as_texts(entry.get("demonyms"))
            if entry["q_id"] in wanted_ids:
                by_id[entry["q_id"]] = aliases
        for name in wanted_texts.intersection(names) - {"yes", "no"}:
            by_text[name].append(aliases)
    for example in examples:
        entities = [aliases for answer in example.answers for aliases in by_text.get(answer, ())]
        aliases = entities[0] if len(entities) == 1 else by_id.get(example.answer_id, ())
        example.answers = tuple(dict.fromkeys(example.answers + aliases))


def alias_caveat(examples: list[Example], path: Path | None) -> str | None:
    """Why scores under 2Wiki's rules are not the official ones, if they are not."""
    if not path:
        return "2Wiki's answer aliases (id_aliases.json) are missing, so EM and F1 can be lower than the official ones."
    if not any(example.answer_id for example in examples):
        return (
            "This copy of 2Wiki has no answer ids. Aliases are matched by text, so EM and F1 are not the official ones."
        )
    return None
