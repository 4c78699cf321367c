"""One function per published layout, from a record to examples. Each record is recognised by its own fields."""

from collections.abc import Iterator
from typing import Any

from sigmavortex.datasets.fields import Record, column_key
from sigmavortex.datasets.questions.answers import combined_parts
from sigmavortex.datasets.questions.examples import Example, Label, hops_in_id
from sigmavortex.datasets.questions.paragraphs import add_paragraphs, named_gold
from sigmavortex.datasets.values import as_flag, as_list, as_text, as_texts, decoded
from sigmavortex.records import Passage

PLAIN = "questions"
# Layouts of plain columns, each known by a record that has all the columns of one of its sets.
_TOOLS = {
    "dpr": [{"positive_ctxs"}, {"ctxs"}],
    "ragas": [{"user_input"}, {"evolution_type"}, {"contexts", "ground_truth"}, {"contexts", "ground_truths"}],
    "deepeval": [{"input", "expected_output"}, {"input", "actual_output"}, {"input", "retrieval_context"}],
    "llamaindex": [{"query", "reference_answer"}, {"query", "reference_contexts"}],
    "autorag": [{"retrieval_gt"}, {"generation_gt"}],
    "multihop_rag": [{"evidence_list"}],
    "rgb": [{"query", "answer", "positive", "negative"}],
    "triviaqa": [{"entity_pages"}, {"search_results", "question_id"}],
    "popqa": [{"possible_answers", "prop"}],
}
# The layouts that only benchmarks use, with the scorers of their published figures.
_SCORERS = {"dpr": "nq", "nq_open": "nq", "triviaqa": "triviaqa"} | dict.fromkeys(("popqa", "kilt", "ircot"), "squad")


def holds_questions(record: Record) -> bool:
    return record.has("question") or _is_squad(record)


def is_id_and_text(record: Record) -> bool:
    """BEIR and MS MARCO store queries and untitled passages alike, so only its use tells which a file holds."""
    id_key = record.key_of("id")
    return bool(id_key) and "text" in record and set(record.filled(record)) <= {id_key, "text", "metadata"}


def examples_of(record: Record) -> list[Example]:
    if _is_squad(record):
        return list(_squad(record))
    if _is_llamaindex_pairs(record):
        return list(_llamaindex_pairs(record))
    if "input" in record and isinstance(record.peek("output"), list) and record.filled(["output"]):
        example = _kilt(record)
    elif "golden_answers" in record:
        record.lift("metadata")
        example = _by_paragraphs(record)
        example.format = "flashrag"
    else:
        example = _by_paragraphs(record)
    example.scorer = example.scorer or _SCORERS.get(example.format)
    # Labels that the user has mapped replace those of the layout.
    if not example.gold or "gold_ids" in record.mapped or "gold_titles" in record.mapped:
        example.gold = named_gold(example, record)
    return [example]


def shared_paragraphs(record: Record) -> dict[str, Passage]:
    """By id, the corpus that a record holds for all its questions."""
    corpus = (record.get("corpus") or {}) if _is_llamaindex_pairs(record) else {}
    return {name: Passage.of("", as_text(text)) for name, text in corpus.items() if as_text(text)}


def _by_paragraphs(record: Record) -> Example:
    if record.filled(["supporting_facts"]) or _is_hotpot_context(decoded(record.peek("context"))):
        return _hotpot(record)
    if record.filled(["question_decomposition"]) or ("paragraphs" in record and hops_in_id(record)):
        return _musique(record)
    if record.filled(["answers_objects"]):
        return _ircot(record)
    return _plain(record)


def _is_hotpot_context(context: Any) -> bool:
    if isinstance(context, dict):
        return isinstance(context.get("title"), list) and ("sentences" in context or "content" in context)
    first = context[0] if isinstance(context, list) and context else None
    return isinstance(first, list) and len(first) == 2


def _hotpot(record: Record) -> Example:
    """HotpotQA and 2Wiki: as pairs in the native files, column-wise on the hub and in FlashRAG's."""
    context, facts = (decoded(record.get(key)) or [] for key in ("context", "supporting_facts"))
    is_2wiki = "evidences" in record or "answer_id" in record or (isinstance(context, dict) and "content" in context)
    name = "2wiki" if is_2wiki else "hotpotqa"
    example = Example.of(f"hf_{name}" if isinstance(context, dict) else name, record)
    if isinstance(context, dict):
        context = zip(context["title"], context["content" if "content" in context else "sentences"], strict=True)
    titles = as_texts(facts["title"] if isinstance(facts, dict) else [title for title, _ in facts])
    are_all_gold = "context" in record.mapped and "supporting_facts" not in record
    for title, sentences in context:
        example.add(title, _joined(sentences), gold=are_all_gold or as_text(title) in titles)
    present = {label.title for label in example.gold}
    example.gold += [Label(title) for title in titles if title not in present]
    example.scorer, example.answer_id = name, as_text(record.get("answer_id"))
    example.hops = example.hops or len(titles) or None
    return example


def _joined(sentences: list[str] | str) -> str:
    """HotpotQA's sentences carry their own leading space, and 2Wiki's do not."""
    if isinstance(sentences, str):
        return sentences
    spaced = any(sentence[:1].isspace() for sentence in sentences[1:])
    return ("" if spaced else " ").join(sentences)


def _musique(record: Record) -> Example:
    example = Example.of("musique", record)
    example.scorer = "musique"
    example.type = example.type or (example.id.partition("__")[0] if hops_in_id(record) else None)
    steps = as_list(record.get("question_decomposition"))
    example.hops = example.hops or len(steps) or None
    supports = [as_text(step.get("paragraph_support_idx")) for step in steps]
    # FlashRAG keeps only the supporting paragraphs, inside the steps.
    paragraphs = as_list(record.get("paragraphs")) or filter(None, (step.get("support_paragraph") for step in steps))
    labels = {}
    for position, paragraph in enumerate(map(Record, paragraphs)):
        index = as_text(paragraph.get("idx", position))
        gold = as_flag(paragraph.get("is_supporting"), index in supports)
        labels[index] = example.add(paragraph.get("title"), paragraph.pick("passage_text"), gold)
    example.steps = {
        as_text(step["id"]): labels.get(index) for step, index in zip(steps, supports, strict=True) if "id" in step
    }
    if record.get("answerable") is None:
        example.answerable = all(step.get("paragraph_support_idx", 0) is not None for step in steps)
    return example


def _ircot(record: Record) -> Example:
    answers = [
        entry.get("spans") or as_text(entry.get("number")) or " ".join(map(as_text, entry.get("date", {}).values()))
        for entry in as_list(record["answers_objects"])
    ]
    example = Example.of("ircot", record, answers)
    add_paragraphs(example, record)
    return example


def _kilt(record: Record) -> Example:
    outputs = [output if isinstance(output, dict) else {"answer": output} for output in record["output"]]
    example = Example.of("kilt", record, [output.get("answer") for output in outputs])
    example.answer_column = example.answer_column or record.column("output")
    titles = [page.get("title") for output in outputs for page in output.get("provenance") or []]
    example.gold = [Label(title) for title in as_texts(titles)]
    return example


def _is_squad(record: Record) -> bool:
    paragraphs = record.peek("paragraphs")
    first = paragraphs[0] if isinstance(paragraphs, list) and paragraphs else None
    return isinstance(first, dict) and "qas" in first


def _squad(article: Record) -> Iterator[Example]:
    for paragraph in article["paragraphs"]:
        for entry in paragraph["qas"]:
            example = Example.of("squad", Record(entry))
            example.scorer = "squad"
            example.add(article.get("title"), paragraph["context"], gold=True)
            yield example


def _is_llamaindex_pairs(record: Record) -> bool:
    return isinstance(record.peek("queries"), dict) and isinstance(record.peek("relevant_docs"), dict)


def _llamaindex_pairs(record: Record) -> Iterator[Example]:
    """`queries`, `corpus` and `relevant_docs`, each an object keyed by id. Some files add `responses`."""
    corpus, answers = record.get("corpus") or {}, record.get("responses") or {}
    for query_id, text in record["queries"].items():
        example = Example.of("llamaindex", Record({"id": query_id, "question": text}), answers.get(query_id))
        for node_id in as_texts(record["relevant_docs"].get(query_id)):
            if not example.add("", corpus.get(node_id), gold=True, source_id=node_id):
                example.gold.append(Label(references=(node_id,)))
        yield example


def _plain(record: Record) -> Example:
    """A question with or without passages: the tools above, NQ-open, HippoRAG's NQ and users' own files."""
    columns = {column_key(record.column(key)) for key in record}
    format = next((tool for tool, marks in _TOOLS.items() if any(mark <= columns for mark in marks)), PLAIN)
    is_nq_open = set(record.filled(record)) <= {"question", "answer", "prediction"}
    if is_nq_open and isinstance(record.peek("answer"), list):
        format = "nq_open"
    example = Example.of(format, record)
    if isinstance(answers := decoded(record.peek("answers")), dict) and "answer_start" in answers:
        example.scorer = "squad"  # as the hub stores it
    if format == "rgb" and "answers" not in record.mapped:
        example.answers = combined_parts(record["answer"])
    add_paragraphs(example, record)
    return example
