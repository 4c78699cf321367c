"""The passages and gold labels that a record lists in plain columns, under the names that the field's tools use."""

import re
from collections.abc import Iterator
from typing import Any

from sigmavortex.datasets.fields import FIELDS, GOLD_ANSWER_COLUMNS, Record, column_key
from sigmavortex.datasets.judgments.qrels import as_grade
from sigmavortex.datasets.questions.examples import Example, Label
from sigmavortex.datasets.values import as_flag, as_list, as_text, as_texts, decoded, flattened, is_blank

# A question's paragraphs join the pool in this order, on which the fingerprint of a pooled corpus depends.
_GOLD_LISTS = (
    *("positive_ctxs", "positive_passages", "gold_passages", "reference_contexts", "ground_truth_context"),
    *("ground_truth_contexts", "gold_contexts", "evidence_list", "positive", "positives", "entity_pages"),
)
_UNJUDGED_LISTS = ("paragraphs", "ctxs", "contexts", "passages")
_OTHER_LISTS = (
    *("hard_negative_ctxs", "negative_ctxs", "negative_passages", "negative", "negatives"),
    *("retrieved_contexts", "retrieved_context", "retrieval_context", "search_results"),
)
_GOLD_FLAGS = ("is_supporting", "isgold", "is_gold", "is_selected")
# MultiHop-RAG's `fact`, and the evidence in the hub's copy of TriviaQA.
_ENTRY_TEXTS = (*FIELDS["passage_text"], "fact", "wiki_context", "search_context", "context", "contexts")
# RAGAS starts each context of a multi-hop question with its number.
_HOP_TAG = re.compile(r"\A\s*<\d+-hop>")


def add_paragraphs(example: Example, record: Record) -> None:
    is_deepeval = example.format == "deepeval"
    # RAGAS's first generator wrote the passages that a question was made from under `contexts`.
    are_contexts_gold = "evolution_type" in record and "answer" not in record
    for key in record.filled((*_GOLD_LISTS, *_UNJUDGED_LISTS)):
        _add_entries(example, record[key], gold=key in _GOLD_LISTS or (key == "contexts" and are_contexts_gold))
    context = record.pick("context")
    entries = _split_at_bars(context) if is_deepeval else context
    is_list = isinstance(decoded(entries), list) or isinstance(entries, dict)
    if is_list:
        _add_entries(example, entries, _is_gold_list(example, record, entries), _titles(record))
    for key in record.filled(_OTHER_LISTS):
        _add_entries(example, _split_at_bars(record[key]) if is_deepeval else record[key], gold=False)
    if not is_list and isinstance(context, str):
        example.add(record.get("title"), context, gold=True)


def _split_at_bars(value: Any) -> Any:
    """DeepEval joins a list with bars when it writes a table."""
    return value.split("|") if isinstance(decoded(value), str) else value


def _is_gold_list(example: Example, record: Record, entries: Any) -> bool:
    """A list under `context` is gold as a single text is, unless the record looks like a system's retrieval."""
    if any(flag in entry for entry in _entries(entries) for flag in _GOLD_FLAGS):
        return False
    if "context" in record.mapped or example.format == "deepeval" or record.key_of("context") == "gold_passage":
        return True
    has_output = record.has("prediction") or ("answer" in record and bool(record.filled(GOLD_ANSWER_COLUMNS)))
    has_labels = bool(example.gold) or record.has("gold_ids") or record.has("gold_titles")
    is_one_passage = isinstance(entries, dict) and isinstance(_entry_text(entries), str)
    are_texts = all(isinstance(entry, str) for entry in flattened(entries))
    return (is_one_passage or are_texts) and not has_output and not has_labels


def _titles(record: Record) -> list[Any]:
    """The titles of a list of contexts, where the user has mapped them or the record lists them."""
    if "title" in record.mapped or isinstance(decoded(record.peek("title")), list):
        return as_list(record["title"])
    return []


def _add_entries(example: Example, value: Any, gold: bool, titles: list[Any] | None = None) -> None:
    entries = list(_entries(value))
    titles = titles * len(entries) if titles and len(titles) == 1 else titles
    for entry, listed_title in zip(entries, titles or [None] * len(entries), strict=True):
        is_gold = gold or any(as_flag(entry[flag]) for flag in _GOLD_FLAGS if flag in entry)
        title = as_text(entry.get("title", listed_title))
        source_id = next((as_text(entry[key]) for key in FIELDS["passage_id"] if key in entry), "")
        text = _entry_text(entry)
        text = " ".join(map(as_text, text)) if isinstance(text, list) else as_text(text)
        if text:
            example.add(title, _HOP_TAG.sub("", text), is_gold, source_id)
        elif is_gold and (source_id or title):
            example.gold.append(Label(references=(source_id,)) if source_id else Label(title))


def _entries(value: Any) -> Iterator[dict[str, Any]]:
    """Each paragraph under plain keys. The hub stores a list of objects as an object of lists."""
    columns = decoded(value)
    if isinstance(columns, dict):
        lists = {name: items for name, items in columns.items() if isinstance(items, list)}
        if len(lists) == len(columns):
            lists = {name: items for name, items in lists.items() if len(items) == len(_entry_text(lists) or items)}
            value = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    for entry in flattened(value):
        if isinstance(entry, dict):
            yield {column_key(name): member for name, member in entry.items()}
        elif isinstance(entry, str):
            yield {"text": entry}


def _entry_text(entry: dict[str, Any]) -> Any:
    keys = (*_ENTRY_TEXTS, *(key for key in entry if key.endswith("_text")))
    return next((entry[key] for key in keys if key in entry and not is_blank(entry[key])), None)


def named_gold(example: Example, record: Record) -> list[Label]:
    """The labels under `gold_ids`, or else under `gold_titles`."""
    prefers_titles = "gold_titles" in record.mapped and "gold_ids" not in record.mapped
    by_id = [] if prefers_titles else [_with_text(label, example) for label in _id_labels(record)]
    if by_id and "gold_titles" not in record.mapped:
        return by_id
    by_title = [Label(title) for title in as_texts(record.pick("gold_titles"))]
    return by_id or by_title


def _id_labels(record: Record) -> list[Label]:
    """Ids with their grades, or a list in which an inner list holds alternatives, as AutoRAG's does."""
    value = record.pick("gold_ids")
    if isinstance(graded := decoded(value), dict):
        labels = (Label.of_ids([name], as_grade(grade)) for name, grade in graded.items() if grade)
        return [label for label in labels if label.grade > 0]
    groups = as_list(value)
    if groups and not isinstance(groups[0], list) and record.column(str(record.key_of("gold_ids"))) == "retrieval_gt":
        groups = [groups]  # AutoRAG takes a flat list for one group
    return [Label.of_ids(ids) for ids in dict.fromkeys(map(as_texts, groups)) if ids]


def _with_text(label: Label, example: Example) -> Label:
    """An id of one of the record's own paragraphs means that paragraph."""
    paragraph = example.paragraphs_by_id.get(label.references[0]) if len(label.references) == 1 else None
    return Label(paragraph.title, paragraph.text, grade=label.grade) if paragraph else label
