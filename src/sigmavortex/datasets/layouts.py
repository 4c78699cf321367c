"""One function per published layout, from a record to examples. Each record is recognised by its own fields."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sigmavortex.datasets.fields import FIELDS, Record, as_flag, as_text, as_texts, pick
from sigmavortex.datasets.json_records import DECODER
from sigmavortex.records import Passage

PLAIN = "questions"
_PARAGRAPH_LISTS = ("paragraphs", "ctxs", "contexts", "passages", "context")
_GOLD_LISTS = ("positive_ctxs", "positive_passages", "gold_passages", "reference_contexts")
_NEGATIVE_LISTS = ("hard_negative_ctxs", "negative_ctxs", "negative_passages")
_GOLD_FLAGS = ("is_supporting", "isgold", "is_gold")


class Label(NamedTuple):
    """A gold passage as the file names it: by title and text, by title alone, or by the corpus's own id."""

    title: str = ""
    text: str = ""
    reference: str = ""


@dataclass(slots=True)
class Example:
    """A question as its file gives it, before its labels are looked up in a corpus."""

    format: str
    id: str
    text: str
    answers: tuple[str, ...]
    answerable: bool
    type: str | None
    hops: int | None
    # The official scorer, where the layout shows which data set this is.
    scorer: str | None = None
    paragraphs: list[Passage] = field(default_factory=list)
    gold: list[Label] = field(default_factory=list)
    hidden: list[Label] = field(default_factory=list)
    # MuSiQue: the paragraph that supports each single-hop question, or None where it was taken away.
    steps: dict[str, Label | None] = field(default_factory=dict)
    # 2Wiki: the key into its alias file.
    answer_id: str = ""

    def add(self, title: Any, text: Any, gold: bool) -> Label | None:
        passage = Passage.of(as_text(title), as_text(text))
        if not passage.text:
            return None
        self.paragraphs.append(passage)
        label = Label(passage.title, passage.text)
        if gold:
            self.gold.append(label)
        return label


def holds_questions(record: Record) -> bool:
    return any(name in record for name in FIELDS["question"]) or _is_squad(record) or _is_beir(record)


def examples_of(record: Record) -> list[Example]:
    if _is_squad(record):
        return list(_squad(record))
    if _is_beir(record):
        return [_example("beir", {"id": record["_id"], "question": record["text"]})]
    if "input" in record and isinstance(record.get("output"), list):
        return [_kilt(record)]
    if "golden_answers" in record:
        metadata = record.get("metadata")
        example = _by_paragraphs((metadata if isinstance(metadata, dict) else {}) | record)
        example.format = "flashrag"
        return [example]
    return [_by_paragraphs(record)]


def _is_squad(record: Record) -> bool:
    paragraphs = record.get("paragraphs")
    first = paragraphs[0] if isinstance(paragraphs, list) and paragraphs else None
    return isinstance(first, dict) and "qas" in first


def _is_beir(record: Record) -> bool:
    return "_id" in record and "text" in record and record.keys() <= {"_id", "text", "metadata"}


def _by_paragraphs(record: Record) -> Example:
    context = record.get("context")
    first = context[0] if isinstance(context, list) and context else None
    if "supporting_facts" in record or isinstance(context, dict) or isinstance(first, list):
        return _hotpot(record)
    if "question_decomposition" in record or ("paragraphs" in record and _hops_in_id(record)):
        return _musique(record)
    if "answers_objects" in record:
        return _ircot(record)
    return _plain(record)


def _example(format: str, record: Record) -> Example:
    """The fields that all layouts share."""
    text = as_text(pick(record, "question"))
    if not text:
        raise ValueError("it has no question")
    answers = pick(record, "answers")
    answerable = as_flag(record.get("answerable"), True) and not as_flag(record.get("is_impossible"))
    if isinstance(answers, dict):  # SQuAD on the hub
        answers = answers["text"]
        answerable = answerable and bool(as_texts(answers))
    elif isinstance(answers, list):
        answers = [answer["text"] if isinstance(answer, dict) else answer for answer in answers]
    hops = as_text(record.get("hops")).removesuffix(".0")
    if hops and not re.fullmatch(r"\d{1,3}", hops):
        raise ValueError(f"hops is {hops[:40]!r}, not a small whole number")
    return Example(
        format,
        id=as_text(pick(record, "id")),
        text=text,
        answers=tuple(dict.fromkeys(as_texts(answers) + as_texts(record.get("answer_aliases")))),
        answerable=answerable,
        type=as_text(pick(record, "type")) or None,
        hops=int(hops) if hops else _hops_in_id(record),
    )


def _hops_in_id(record: Record) -> int | None:
    found = re.match(r"(\d)hop\d?__", as_text(pick(record, "id")))
    return int(found[1]) if found else None


def _hotpot(record: Record) -> Example:
    """HotpotQA and 2Wiki: as pairs in the native files, column-wise on the hub and in FlashRAG's."""
    context, facts = (_decoded(record.get(name)) or [] for name in ("context", "supporting_facts"))
    is_2wiki = bool({"evidences", "answer_id"} & record.keys()) or (isinstance(context, dict) and "content" in context)
    name = "2wiki" if is_2wiki else "hotpotqa"
    example = _example(f"hf_{name}" if isinstance(context, dict) else name, record)
    if isinstance(context, dict):
        context = zip(context["title"], context["content" if "content" in context else "sentences"], strict=True)
    titles = as_texts(facts["title"] if isinstance(facts, dict) else [title for title, _ in facts])
    for title, sentences in context:
        example.add(title, _joined(sentences), gold=as_text(title) in titles)
    found = {label.title for label in example.gold}
    example.gold += [Label(title) for title in titles if title not in found]
    example.scorer, example.answer_id = name, as_text(record.get("answer_id"))
    example.hops = example.hops or len(titles) or None
    return example


def _decoded(value: Any) -> Any:
    """Some hub copies hold nested fields as JSON text."""
    return DECODER.decode(value) if isinstance(value, str) and value else value


def _joined(sentences: list[str] | str) -> str:
    """HotpotQA's sentences carry their own leading space, and 2Wiki's do not."""
    if isinstance(sentences, str):
        return sentences
    spaced = any(sentence[:1].isspace() for sentence in sentences[1:])
    return ("" if spaced else " ").join(sentences)


def _musique(record: Record) -> Example:
    example = _example("musique", record)
    example.scorer = "musique"
    example.type = example.type or (example.id.partition("__")[0] if _hops_in_id(record) else None)
    steps = record.get("question_decomposition") or []
    example.hops = example.hops or len(steps) or None
    supports = [as_text(step.get("paragraph_support_idx")) for step in steps]
    # FlashRAG keeps only the supporting paragraphs, inside the steps.
    paragraphs = record.get("paragraphs") or filter(None, (step.get("support_paragraph") for step in steps))
    labels = {}
    for position, paragraph in enumerate(paragraphs):
        index = as_text(paragraph.get("idx", position))
        gold = as_flag(paragraph.get("is_supporting"), index in supports)
        labels[index] = example.add(paragraph.get("title"), pick(paragraph, "passage_text"), gold)
    example.steps = {
        as_text(step["id"]): labels.get(index) for step, index in zip(steps, supports, strict=True) if "id" in step
    }
    if record.get("answerable") is None:
        example.answerable = all(step.get("paragraph_support_idx", 0) is not None for step in steps)
    return example


def _ircot(record: Record) -> Example:
    answers = [
        answer
        for entry in record["answers_objects"]
        for answer in entry.get("spans") or [entry.get("number") or " ".join(entry.get("date", {}).values())]
    ]
    example = _plain(record | {"answers": answers})
    example.format = "ircot"
    return example


def _kilt(record: Record) -> Example:
    outputs = [output if isinstance(output, dict) else {"answer": output} for output in record["output"]]
    example = _example("kilt", record | {"answers": [output.get("answer") for output in outputs]})
    titles = [page.get("title") for output in outputs for page in output.get("provenance") or []]
    example.gold = [Label(title) for title in as_texts(titles)]
    return example


def _squad(article: Record) -> Iterable[Example]:
    for paragraph in article["paragraphs"]:
        for entry in paragraph["qas"]:
            example = _example("squad", entry)
            example.add(article.get("title"), paragraph["context"], gold=True)
            yield example


def _plain(record: Record) -> Example:
    """NQ-open, DPR, HippoRAG's NQ and users' own files: a question, with or without passages."""
    example = _example(PLAIN, record)
    if "positive_ctxs" in record or "ctxs" in record:
        example.format, example.scorer = "dpr", "nq"
    elif record.keys() <= {"question", "answer", "prediction"} and isinstance(record.get("answer"), list):
        example.format, example.scorer = "nq_open", "nq"
    for name in (*_GOLD_LISTS, *_PARAGRAPH_LISTS, *_NEGATIVE_LISTS):
        entries = record.get(name)
        if isinstance(entries, str) and name != "context":
            entries = list(as_texts(entries))
        for entry in entries if isinstance(entries, list) else []:
            fields = entry if isinstance(entry, dict) else {"text": entry}
            gold = name in _GOLD_LISTS or any(as_flag(fields.get(flag)) for flag in _GOLD_FLAGS)
            example.add(fields.get("title"), pick(fields, "passage_text"), gold)
    if isinstance(context := pick(record, "context"), str):
        example.add(record.get("title"), context, gold=True)
    if not example.gold:
        references = [Label(reference=reference) for reference in as_texts(pick(record, "gold_ids"))]
        example.gold = references or [Label(title) for title in as_texts(pick(record, "gold_titles"))]
    return example
