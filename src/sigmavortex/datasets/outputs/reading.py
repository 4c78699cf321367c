"""The one reader of other tools' outputs, for `score` and for `from`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from sigmavortex.datasets.containers.files import read_file
from sigmavortex.datasets.corpora.passage_files import has_title_lines
from sigmavortex.datasets.fields import FIELDS, ColumnUse, Record, blame
from sigmavortex.datasets.limits import check_question_count
from sigmavortex.datasets.outputs import advice, rankings
from sigmavortex.datasets.outputs.advice import Columns
from sigmavortex.datasets.outputs.rankings import Ranked, RankedPassage
from sigmavortex.datasets.questions.answers import answer_key, answers_in, check_gold_is_sure
from sigmavortex.datasets.questions.examples import Example, question_text
from sigmavortex.datasets.questions.layouts import examples_of
from sigmavortex.datasets.scorers import SCORERS, score_answer
from sigmavortex.datasets.survey import RECORDS_SURVEYED, named_as_gold, overlap, survey
from sigmavortex.datasets.values import as_flag, as_text, decoded, flattened, is_blank
from sigmavortex.errors import InputError

OUTPUT_FIELDS = ("id", "question", "prediction", "ranking", "score", "rank")


class Prediction(NamedTuple):
    """What a file has for one question."""

    id: str
    # The answer: one text, or two for a boolean, `yes` and `true`. None at all where the record lacks it.
    spellings: tuple[str, ...] = ()
    question: str = ""
    answerable: bool | None = None
    passages: tuple[Ranked, ...] = ()
    # The question as this file gives it, with any gold answers.
    example: Example | None = None

    def text_for(self, scorer: str, example: Example) -> str:
        """The spelling that scores best. A choice may be predicted by its letter or its position."""
        choices = example.choices.by_key if example.choices else {}
        texts = [text if text in choices.values() else choices.get(text.upper(), text) for text in self.spellings]
        scorer = scorer if scorer in SCORERS else "general"  # a user's own is called only when the rows are scored
        return texts[0] if len(texts) == 1 else max(texts, key=lambda text: score_answer(scorer, text, example.answers))


class OutputFile:
    def __init__(self, path: Path, columns: Columns, with_gold: bool = False) -> None:
        """With `with_gold`, each record is also read as a question, and `columns` may map a question's fields."""
        self.path, self._columns, self._with_gold = path, dict(columns), with_gold
        self._mapped = {field: column for field, column in columns.items() if column}
        self._is_trec = rankings.is_trec_run(path)
        with closing(self._sources()) as sources:
            self._head = [] if self._is_trec else [source for _, source in islice(sources, RECORDS_SURVEYED)]
        self.fields = survey(_keyed_records(self._head) or self._head)
        self._records = [self._record(source) for source in self._head if isinstance(source, dict)]
        self._rivals = named_as_gold(self.fields)
        self._title_lines: bool | None = None
        # These are known once it has been read: the columns that gave answers, and what was odd.
        self.prediction_columns: set[str] = set()
        self.notes: list[str] = []

    @property
    def has_rankings(self) -> bool:
        is_run = self._is_trec or any(map(rankings.is_by_query, self._head))
        return is_run or "ranking" in self._mapped or any(map(self._ranking_key, self._records))

    @property
    def has_answers(self) -> bool:
        """A file without rankings is read for answers, so that its refusal can say what it lacks."""
        return not self.has_rankings or any(map(self._prediction_key, self._records))

    def check_lacks_answers(self, questions: Sequence[Example]) -> None:
        """Where its answers are overlooked, the job's reader would answer in the system's name."""
        if "prediction" not in self._columns and advice.seems_to_hold_answers(self.fields, questions):
            raise self.refusal(
                f"{self.path} has rankings, and seems to have answers under a name that is not known. Map "
                "`prediction`, or take the rankings alone with `columns: {prediction: null}`.",
                questions,
            )

    def refusal(self, cause: str, questions: Sequence[Example] = ()) -> InputError:
        if not self.fields:
            return InputError(cause)
        return InputError(advice.refusal(cause, self.fields, self._columns, questions, self._with_gold))

    def read(self, questions: Sequence[Example] = (), answers: bool = True, ranked: bool = False) -> list[Prediction]:
        """Its `answers`, its `ranked` passages or both. `questions` are those that it is said to be about."""
        if ranked and not self.has_rankings:
            cause = f"{self.path} has no rankings to feed the system's `base`. Map `ranking`, or remove `base`."
            raise self.refusal(cause, questions)
        # Texts are what shows that ids are wrong, so they are found under any name.
        if "question" not in self._columns and (column := advice.question_column(self.fields, questions)):
            self._mapped["question"] = column
        try:
            predictions = self._from_trec() if self._is_trec else self._from_records(answers, ranked)
        except InputError as error:
            raise self.refusal(str(error), questions) from error
        if not predictions:
            raise InputError(f"{self.path} holds no predictions.")
        if answers and not any(prediction.spellings for prediction in predictions):
            raise self.refusal(f"{self.path} has no `prediction` field.", questions)
        if not ranked and "ranking" not in self._columns and (column := advice.ranking_column(self.fields)):
            mapping = advice.as_yaml(self._mapped | {"ranking": column})
            self.notes.append(f"seems to list passages that were not read. To score them, give it `{mapping}`")
        return predictions

    def _sources(self) -> Any:
        named = [self._mapped[field] for field in ("prediction", "ranking") if field in self._mapped]
        return read_file(self.path, named or (*FIELDS["prediction"], *rankings.LISTS))

    def _record(self, source: Any) -> Record:
        record = Record(source, self._mapped)
        record.lift("output")  # FlashRAG keeps `pred` and `retrieval_result` there
        return record

    def _is_unread(self, field: str) -> bool:
        return self._columns.get(field, "") is None

    def _from_trec(self) -> list[Prediction]:
        return self._gathered((Prediction(query_id), hit) for query_id, hit in rankings.trec_hits(self.path))

    def _from_records(self, answers: bool, ranked: bool) -> list[Prediction]:
        # A mapped ranking that is no list names the one passage of each row.
        cells = [decoded(record.peek("ranking")) for record in self._records if "ranking" in self._mapped]
        has_row_per_passage = bool(cells) and not any(isinstance(cell, list | dict) for cell in cells)
        predictions: list[Prediction] = []
        hits: list[RankedPassage] = []
        column_use = ColumnUse()
        for place, source in self._sources():
            with blame(place):
                if rankings.is_by_query(source):
                    predictions += [Prediction(name, passages=rankings.by_score(by)) for name, by in source.items()]
                elif self._is_by_id(record := self._record(source)):
                    predictions += _by_id(source)
                else:
                    predictions.append(self._prediction(place, record, answers, ranked))
                    if ranked and has_row_per_passage:
                        hits.append(
                            RankedPassage.of(next(iter(predictions[-1].passages), Ranked("")), *self._order_of(record))
                        )
                    column_use.add(record)
            check_question_count(len(predictions) * (not hits), place)
        unread = {"prediction": not answers, "ranking": not ranked, "score": not hits, "rank": not hits}
        for field, column in self._mapped.items():
            if predictions and not unread.get(field) and not column_use.gave(field):
                raise InputError(f"{self.path} has no column {column!r} that gives any `{field}`.")
        return self._gathered(zip(predictions, hits, strict=True)) if hits else predictions

    def _order_of(self, record: Record) -> list[Any]:
        return [None if self._is_unread(field) else record.get(field) for field in ("score", "rank")]

    def _gathered(self, rows: Iterable[tuple[Prediction, RankedPassage]]) -> list[Prediction]:
        """From a row for each passage to a prediction for each question. Any of its rows may hold the answer."""
        hits: dict[tuple[str, str], list[RankedPassage]] = defaultdict(list)
        said: dict[tuple[str, str], dict[tuple[str, ...], Prediction]] = defaultdict(dict)
        for row, hit in rows:
            said[row.id, row.question].setdefault(row.spellings, row)
            if any(hit.passage):
                hits[row.id, row.question].append(hit._replace(score=None) if self._is_unread("score") else hit)
        if count := sum(map(rankings.scores_contradict_ranks, hits.values())):
            self.notes.append(
                f"has scores that do not fall with its ranks for {count:,} of {len(hits):,} question(s). The order is "
                "by falling score, as trec_eval's. If they are distances, `columns: {score: null}` orders by rank"
            )
        return [
            row._replace(passages=rankings.in_order(hits[question]))
            for question, by_answer in said.items()
            for row in [row for answer, row in by_answer.items() if any(answer)] or list(by_answer.values())[:1]
        ]

    def _is_by_id(self, record: Record) -> bool:
        """The official formats are one object from ids to answers. Records share their fields, and those do not."""
        shares_fields = len(self._records) > 1 and not self._records[0].keys().isdisjoint(self._records[1])
        has_fields = any(name in record for field in ("id", "question", "prediction") for name in FIELDS[field])
        return not (shares_fields or has_fields or self._prediction_key(record) or self._ranking_key(record))

    def _prediction(self, place: str, record: Record, answers: bool, ranked: bool) -> Prediction:
        name, question = (None if self._is_unread(field) else record.pick(field) for field in ("id", "question"))
        prediction = Prediction(as_text(name), question=question_text(question))
        if ranked and (key := self._ranking_key(record)):
            entries = rankings.listed_passages(record[key], are_texts=key in rankings.TEXT_LISTS)
            if entries and self._title_lines is None:
                self._title_lines = has_title_lines(entries)
            passages = (rankings.ranked_passage(place, entry, bool(self._title_lines)) for entry in entries)
            prediction = prediction._replace(passages=tuple(passages))
        if answers and (key := self._prediction_key(record)) and record.column(key) not in record.absent_columns:
            verdict = record.get("predicted_answerable")
            prediction = prediction._replace(
                spellings=_spellings(record.column(key), record[key]),
                answerable=None if verdict is None else as_flag(verdict),
            )
            self.prediction_columns.add(record.column(key))
        if self._with_gold:
            example = examples_of(record)[0]
            check_gold_is_sure(record, example.answer_column, example.answers, self._rivals)
            prediction = prediction._replace(example=example)
        return prediction

    def _ranking_key(self, record: Record) -> str | None:
        keys = ["ranking"] if "ranking" in self._columns else rankings.LISTS
        return None if self._is_unread("ranking") else next(iter(record.filled(keys)), None)

    def _prediction_key(self, record: Record) -> str | None:
        if "prediction" in self._columns:
            return "prediction" if "prediction" in self._mapped else None
        # A blank prediction is an abstention, so the first of these columns counts even where it is blank.
        for key in FIELDS["prediction"]:
            if key in record and not any(overlap(record.column(key), column) for column in self._mapped.values()):
                return key
        return "answer" if "answer" in record and _has_other_gold(record) else None


def _keyed_records(head: list[Any]) -> list[dict[str, Any]]:
    """The first records of one object from ids to records. The file is read so once one of their fields is mapped."""
    members = list(head[0].items()) if len(head) == 1 and isinstance(head[0], dict) else []
    if len(members) < 2 or not all(
        isinstance(value, dict) and value.keys() == members[0][1].keys() for _, value in members
    ):
        return []
    return [{"id": key} | value for key, value in members[:RECORDS_SURVEYED]]


def _has_other_gold(record: Record) -> bool:
    """In RAGAS's first layout, `answer` is the prediction and another column is the gold."""
    try:
        return answer_key(record) not in ("answer", "answers", None) or "answers" in record.mapped
    except ValueError:
        return False  # the gold is in doubt, so `answer` may be it


def _by_id(source: Mapping[str, Any]) -> Iterator[Prediction]:
    """HotpotQA's and 2Wiki's answers are under `answer`, and SQuAD's are the whole object."""
    answers = source["answer"] if isinstance(source.get("answer"), dict) else source
    return (Prediction(name, _spellings(name, answer)) for name, answer in answers.items())


def _spellings(column: str, value: Any) -> tuple[str, ...]:
    """A list of one is its item, also where a table's cell holds it as text."""
    is_listed = isinstance(value, list) or (isinstance(value, str) and value.startswith(("['", '["')))
    items = [item for item in flattened(value) if not is_blank(item)] if is_listed else [value]
    if len(items) > 1 and isinstance(value, str):
        return (as_text(value),)
    if len(items) > 1 or any(isinstance(item, dict) for item in items):
        raise ValueError(f"{column!r} holds {'several values' if len(items) > 1 else 'an object'}, and not an answer")
    answer = next(iter(items), None)
    return answers_in(answer) if isinstance(answer, bool) else (as_text(answer),)
