"""Matching the outputs of systems that were run elsewhere to a data set's questions.

Their passages make a small corpus of their own, so each keeps its rank even if the data set's corpus lacks it.
"""

import filecmp
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sigmavortex.datasets.corpora.corpus import Corpus
from sigmavortex.datasets.loading import Dataset
from sigmavortex.datasets.outputs.advice import Columns
from sigmavortex.datasets.outputs.matching import check_own_gold, match_to_questions
from sigmavortex.datasets.outputs.passages import RankedPassages
from sigmavortex.datasets.outputs.reading import OutputFile, Prediction
from sigmavortex.datasets.questions.examples import Example
from sigmavortex.datasets.questions.question_files import read_question_file
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.jobs.stored_runs import Questions, StoredRun, StoredSystem
from sigmavortex.recipes.outside import Outputs
from sigmavortex.records import Output, Passage, Question
from sigmavortex.settings.outside import NOT_IN_FILE, Outside

# An index needs a passage, also where nothing is ever looked up in it.
NO_CORPUS = Corpus([Passage.of("", "This data set has no corpus.")])


class OutputsFile(NamedTuple):
    outside: Outside
    path: Path
    columns: Columns
    has_base: bool
    # Whether any model is to see the texts of its passages.
    is_read: bool


@dataclass(frozen=True)
class OutsideOutputs:
    # The data set over the ranked passages, with gold that knows them.
    dataset: Dataset
    # By the system's digest, and then by variant.
    outputs: dict[str, dict[str, Outputs]]
    notes: list[str]


def match_outputs(spec: DatasetSpec, dataset: Dataset, sources: Mapping[str, OutputsFile]) -> OutsideOutputs:
    """`sources` is by system. A file is matched to the whole question file, of which the job may take a sample."""
    examples, notes = read_question_file(spec).examples, []
    matched: dict[str, dict[str, Prediction]] = {}
    for system, source in sources.items():
        matched[system], oddities = _matched(spec, dataset, examples, source)
        notes += [f"{dataset.name}: the file of {system} {oddity}." for oddity in oddities]
    rankings = [
        (question, by_id[question.id].passages)
        for by_id in matched.values()
        for question in dataset.questions
        if question.id in by_id
    ]
    passages = RankedPassages(dataset, rankings)
    if passages.lacks_texts and any(source.is_read for source in sources.values()):
        raise InputError(
            f"Data set {dataset.name!r} has no corpus, and the rankings hold only ids, so no stage or reader can use "
            "them. Give it its `corpus`, or set reader=null to score the rankings alone."
        )
    notes += [f"{dataset.name}: {note}" for note in passages.notes()]
    questions: list[Question] = list(map(passages.with_their_gold, dataset.questions))
    example_of = {example.id: example for example in examples}
    outputs: dict[str, dict[str, Outputs]] = {}
    for system, source in sources.items():
        by_question = {}
        for question in questions:
            given = matched[system].get(question.id)
            output = Output(passages.ids_of(question, given.passages) if given else (), is_absent=not given)
            if source.outside.takes_answers:
                output = _with_answer(output, given, example_of[question.id], dataset.scorer)
            by_question[question.id] = output
        either = Outputs(by_question, has_texts=not passages.lacks_texts)
        outputs[source.outside.digest] = {"original": either, "unanswerable": either}
        if note := _never_judged(questions, matched[system], by_question):
            notes.append(f"{dataset.name}: the file of {system} {note}.")
    over_ranked = replace(
        dataset, corpus=passages.corpus() or NO_CORPUS, questions=questions, per_question=False, notes={}
    )
    return OutsideOutputs(over_ranked, outputs, notes)


def with_stored_runs(
    matched: OutsideOutputs | None,
    dataset: Dataset,
    questions: Questions,
    systems: Iterable[StoredSystem],
    is_only_dataset: bool,
    with_contexts: bool,
) -> OutsideOutputs:
    """What was `matched` of files, if anything, and the rows and passages of stored runs."""
    if matched is None:
        matched = OutsideOutputs(replace(dataset, corpus=NO_CORPUS, per_question=False, notes={}), {}, [])
    outputs, ranked = dict(matched.outputs), matched.dataset.corpus
    passages, source_ids = set(() if ranked is NO_CORPUS else ranked.held), dict(ranked.held_source_ids)
    by_run: dict[tuple[StoredRun, str], list[Outputs]] = defaultdict(list)
    for system in systems:
        name = system.name_in_run(dataset.name, is_only_dataset)
        outputs[system.outside.digest] = by_variant = {
            variant: system.outputs(name, variant, asked, with_contexts) for variant, asked in questions.items()
        }
        by_run[system.run, name] += by_variant.values()
    for (run, name), taken in by_run.items():
        for passage, source_id in run.passages(name, taken):
            passages.add(passage)
            source_ids[passage.id] = source_ids.get(passage.id) or source_id
    corpus = Corpus(sorted(passages), held_source_ids=source_ids) if passages else NO_CORPUS
    return OutsideOutputs(replace(matched.dataset, corpus=corpus), outputs, matched.notes)


def _matched(
    spec: DatasetSpec, dataset: Dataset, examples: list[Example], source: OutputsFile
) -> tuple[dict[str, Prediction], list[str]]:
    """The file's outputs by question, and what is odd about it."""
    file, outside = OutputFile(source.path, source.columns), source.outside
    predictions = file.read(examples, outside.takes_answers, outside.takes_rankings)
    if not (outside.takes_answers or source.has_base):
        file.check_lacks_answers(examples)
    if spec.path and spec.path.is_file() and filecmp.cmp(source.path, spec.path, shallow=False):
        check_own_gold(file, predictions, examples)
    matched = match_to_questions(file, predictions, examples, f"data set {dataset.name!r}")
    present = {name for name, given in matched.items() if given.spellings or not outside.takes_answers}
    missing = sum(question.id not in present for question in dataset.questions)
    surplus = len(predictions) - len(matched)
    if missing == len(dataset.questions):
        raise InputError(f"{source.path} has none of the questions that the job takes from data set {dataset.name!r}.")
    gaps = {
        f"lacks {missing:,} of the {len(dataset.questions):,} questions, which score 0": missing,
        f"has {surplus:,} question(s) that the data set lacks": surplus,
    }
    return matched, [gap for gap, count in gaps.items() if count] + file.notes


def _never_judged(
    questions: list[Question], matched: Mapping[str, Prediction], outputs: Mapping[str, Output]
) -> str | None:
    """Recall 0 on every question more often comes from two kinds of id than from a retriever."""
    judged = [question for question in questions if question.gold and outputs[question.id].ranking]
    gold = {key for question in judged for judgment in question.gold for key in judgment.passage_ids}
    if not judged or any(not gold.isdisjoint(outputs[question.id].ranking) for question in judged):
        return None
    ranked = matched[judged[0].id].passages[0]
    return (
        f"ranks no passage that is judged relevant. It names passages as {(ranked.source_id or ranked.text)[:40]!r}, "
        f"and the judgments as {judged[0].gold[0].name!r}. Check that both name the same units, such as chunks or pages"
    )


def _with_answer(output: Output, prediction: Prediction | None, example: Example, scorer: str) -> Output:
    if prediction is None or not prediction.spellings:
        # No answer is the right one to an unanswerable question, and a gap in the file must not earn that.
        return output._replace(is_absent=True, failure=None if example.answerable else NOT_IN_FILE)
    if prediction.answerable is False and not example.answerable:
        return output._replace(answer="")
    reply = prediction.text_for(scorer, example)
    return output._replace(answer=reply, reply=reply)
