"""Every column of a run's tables, declared once.

The schemas, the summary, the report's tables, `explain` and the manual follow from these declarations. After a change,
`python tests/results/manual_tables.py` brings the manual up to date.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from sigmavortex.results.stored.column_type import PERCENT, Column, Topic

TEXT, REAL, COUNT, FLAG = pa.string(), pa.float64(), pa.int32(), pa.bool_()
TEXTS = pa.list_(TEXT)
# A stage's score for one candidate. There are many of them, so they take half the room.
SCORE = pa.float32()
ANSWERS, RANKING, CONTEXT = Topic.ANSWERS, Topic.RANKING, Topic.CONTEXT


def _score(name: str, title: str, topic: Topic, meaning: str, **details: Any) -> Column:
    """A share that is printed as a percentage, and of which more is better."""
    return Column(name, REAL, meaning, title=title, scale=PERCENT, higher_is_better=True, topic=topic, **details)


def _amount(name: str, kind: pa.DataType, meaning: str, **details: Any) -> Column:
    return Column(name, kind, meaning, is_amount=True, **details)


def _cost(name: str, title: str, kind: pa.DataType, meaning: str, digits: int = 0, **details: Any) -> Column:
    """What a question takes. It stands in the table of the answers, and less is better."""
    return _amount(name, kind, meaning, title=title, digits=digits, higher_is_better=False, topic=ANSWERS, **details)


_QUOTES = pa.list_(pa.struct({"passage_id": TEXT, "text": TEXT}))
_DATASET = Column("dataset", TEXT, "This is the data set's name in the job.")
_SYSTEM = Column("system", TEXT, "This is the system's name in the job.")
_CONFIG_ID = Column("config_id", TEXT, "This identifies the configuration, which is a row of `configs`.")
_VARIANT = Column(
    "variant",
    TEXT,
    "The question is `original`, `gold_removed` or `foreign`, or `unanswerable` where the data set says so.",
)
_PASSAGE_ID = Column("passage_id", TEXT, "This identifies the passage, which is a row of `passages`.", title="passage")
ROW_KEY = (_DATASET, _SYSTEM, _CONFIG_ID, _VARIANT, Column("query_id", TEXT, "This is the question's id."))

QUERIES = (
    *ROW_KEY,
    Column("question", TEXT, "This is the question's text."),
    Column("question_type", TEXT, "The data set gives the question this type."),
    Column("hops", COUNT, "The data set says that the question takes this many hops.", statistic=None),
    Column("status", TEXT, "The question was `answered`, `abstained`, `selected` (there is no reader) or `failed`."),
    Column(
        "error",
        TEXT,
        "This says why the question failed, or why one of its measurements did.",
        title="Error",
        in_explain=True,
    ),
    Column("gold_answers", TEXTS, "The data set accepts these answers."),
    Column("gold_match", TEXT, "Gold is matched by `passage` or by `document`."),
    Column("gold_ids", TEXTS, "These are the gold passages or, where gold is matched by document, their titles."),
    Column(
        "judgments",
        pa.list_(pa.struct({"name": TEXT, "passage_ids": TEXTS, "grade": REAL})),
        "These are what recall counts and nDCG grades. It is null where each of `gold_ids` simply counts once.",
    ),
    Column(
        "gold_dropped_by",
        TEXTS,
        "Each judgment, or else each gold id, was `kept`, or was lost at `search` (it was no candidate), `vrc`, "
        "`sigma`, `sdc`, `cpg`, `grade` (a built-in method left it out), `rfg`, `ccb`, `budget` (it did not fit the "
        "prompt), `fv`, `answer_check`, or a plug-in's name.",
    ),
    Column(
        "ranked_ids",
        TEXTS,
        "These are up to 20 passages, best first. The context comes first, by rank, and then the dropped passages, "
        "starting with those that lasted longest.",
    ),
    Column("context_ids", TEXTS, "The reader saw these passages, in this order."),
    Column("overflow_ids", TEXTS, "These passages were chosen, but did not fit the reader's token budget."),
    _amount(
        "context_size",
        COUNT,
        "The context holds this many passages.",
        title="Context size",
        digits=1,
        topic=CONTEXT,
        terminal_title="Context\nsize",
    ),
    _amount("context_gold", COUNT, "This many passages of the context are gold.", higher_is_better=True),
    Column(
        "context_cut", FLAG, "A single passage was over the token budget, and was cut to fit.", higher_is_better=False
    ),
    Column(
        "evidence",
        REAL,
        "The `calibrated` profile computes `sigma` from this raw score of the question's evidence. It is −100 where "
        "the search found nothing, and null under other profiles.",
        title="Evidence",
        statistic="median",  # one search that finds nothing would decide the mean
        in_explain=True,
    ),
    Column("relevance", REAL, "The answer check's cross-encoder gave the best passage this score.", in_explain=True),
    Column(
        "p_answerable",
        REAL,
        "By the [answer check](calibrated.md#the-answer-check), the corpus holds the answer with this probability.",
        in_explain=True,
    ),
    Column(
        "sigma",
        REAL,
        "Under the `calibrated` profile this is the question's significance, in standard deviations. Under `paper` it "
        "is the largest `z` among the candidates that reach the σ gate, and so describes one passage.",
        title="σ",
        in_explain=True,
    ),
    Column(
        "p_value",
        REAL,
        "This is Φ(−`sigma`). It is a p-value for the question only under `calibrated`. Under `paper` it is the "
        "nominal chance that one unrelated passage scores as high, and the best of a whole corpus often does.",
        title="p",
        in_explain=True,
    ),
    Column(
        "sds",
        REAL,
        "This is the mean SDS of the context's passages.",
        title="SDS",
        higher_is_better=True,
        topic=CONTEXT,
        in_explain=True,
    ),
    Column(
        "sdc_fallback",
        FLAG,
        "Too few passages passed SDC, so it kept those with the highest SDS.",
        title="SDC fallback",
        scale=PERCENT,
        higher_is_better=False,
    ),
    Column(
        "esr",
        REAL,
        "This is the context's ESR.",
        title="ESR",
        statistic="median",  # ESR is unbounded, so one clean context would decide the mean
        higher_is_better=True,
        topic=CONTEXT,
        in_explain=True,
    ),
    _amount("purge_rounds", COUNT, "CPG dropped a passage in each of this many rounds."),
    Column(
        "delta_r",
        REAL,
        "The answer scores ΔR = 1 − `rouge_l` · `nli`. Near 0 the context supports it, and near 1 it does not.",
        title="ΔR",
        is_probability=True,
        higher_is_better=False,
        in_explain=True,
    ),
    Column(
        "rouge_l",
        REAL,
        "This is FV's ROUGE-L of the answer against the context.",
        title="ROUGE-L",
        is_probability=True,
        higher_is_better=True,
        in_explain=True,
    ),
    Column(
        "nli",
        REAL,
        "This is the judge's support for the answer. Under `paper`'s FV it is instead the `nli` model's probability "
        "that the context entails the question followed by the answer.",
        title="NLI",
        is_probability=True,
        higher_is_better=True,
        in_explain=True,
    ),
    _amount(
        "attempts",
        COUNT,
        "The reader answered this many times, counting FV's retries.",
        title="Attempts",
        higher_is_better=False,
        in_explain=True,
    ),
    Column(
        "faithfulness",
        REAL,
        "This is the judge's [support](calibrated.md#support) for the final answer, measured alike for every system.",
        title="Faithfulness, final",
        is_probability=True,
        higher_is_better=True,
        topic=ANSWERS,
    ),
    Column(
        "first_faithfulness",
        REAL,
        "This is the judge's support for the first answer.",
        title="Faithfulness, first",
        is_probability=True,
        higher_is_better=True,
        topic=ANSWERS,
    ),
    Column(
        "support",
        pa.list_(pa.struct({"sentence": TEXT, "passage_id": TEXT, "delta_r": REAL, "quotes": _QUOTES})),
        "Each `sentence` of the answer has the `passage_id` that supports it best, and its own `delta_r`. `quotes` "
        "are the sentences of the context that the judge weighed, and are null under `paper`'s FV.",
    ),
    Column(
        "citations",
        pa.list_(pa.struct({"sentence": TEXT, "number": COUNT, "passage_id": TEXT})),
        "Where the reader was [asked to cite](stages.md#citations), each citation has its `sentence`, the `number` "
        "that was cited and that number's `passage_id`.",
    ),
    Column(
        "citations_valid",
        REAL,
        "This share of the citations names a passage of the context.",
        is_probability=True,
        higher_is_better=True,
    ),
    Column(
        "confidence",
        REAL,
        "This is the system's own estimate that its answer is right.",
        title="Confidence",
        in_explain=True,
    ),
    Column("answer", TEXT, "This is the system's answer.", title="Answer", in_explain=True),
    Column("reply", TEXT, "This is the whole reply that the answer was taken from, without its reasoning."),
    Column("reasoning", TEXT, "A reasoning model wrote this before its reply."),
    Column(
        "truncated",
        FLAG,
        "The reply was cut off at its budget of new tokens.",
        title="Truncated",
        scale=PERCENT,
        higher_is_better=False,
    ),
    Column("answer_logprob", REAL, "This is the reader's log-probability for its answer."),
    _score(
        "em",
        "EM",
        ANSWERS,
        "This is exact match, by the data set's official scorer. Abstained and failed questions stay in the mean.",
        terminal_title="EM",
        in_explain=True,
    ),
    _score(
        "f1",
        "F1",
        ANSWERS,
        "This is token F1, by the data set's official scorer. Abstained and failed questions stay in the mean.",
        terminal_title="F1",
        in_explain=True,
    ),
    _score(
        "accuracy",
        "Accuracy",
        ANSWERS,
        "This is 1 if a gold answer stands in the answer as whole words, after the scorer's normalisation.",
    ),
    _score(
        "judged_correct",
        "Judged correct",
        ANSWERS,
        "This is 1 if the answer is an exact match, or if the job's `grader` takes it to mean the same as a gold one.",
        terminal_title="Judged",
        in_explain=True,
    ),
    _score("recall_at_2", "Recall@2", RANKING, "This share of the gold is in the first 2 of `ranked_ids`."),
    _score(
        "recall_at_5",
        "Recall@5",
        RANKING,
        "This share of the gold is in the first 5 of `ranked_ids`.",
        terminal_title="Recall\n@5",
    ),
    _score("recall_at_10", "Recall@10", RANKING, "This share of the gold is in the first 10 of `ranked_ids`."),
    _score("precision_at_5", "Precision@5", RANKING, "This share of the first 5 places of `ranked_ids` holds gold."),
    _score("ndcg_at_10", "nDCG@10", RANKING, "This is the nDCG of the first 10 of `ranked_ids`, with grades as gains."),
    _score("mrr", "MRR", RANKING, "This is 1 over the rank of the first gold in `ranked_ids`, or 0 if there is none."),
    _score("context_precision", "Context precision", CONTEXT, "This share of the context's passages is gold."),
    _score(
        "context_recall",
        "Context recall",
        CONTEXT,
        "This share of the gold is in the context.",
        terminal_title="Context\nrecall",
        in_explain=True,
    ),
    _score(
        "answer_in_context",
        "Answer in context",
        CONTEXT,
        "This is 1 if a passage of the context contains a gold answer, as DPR defines that, and otherwise 0.",
        terminal_title="Answer in\ncontext",
    ),
    _cost("prompt_tokens", "Prompt tokens", COUNT, "The prompt of the answer that was kept has this many tokens."),
    _amount("answer_tokens", COUNT, "The answer that was kept has this many tokens."),
    _cost(
        "searches",
        "Searches",
        COUNT,
        "The question made this many searches, over all its samples.",
        digits=1,
        in_explain=True,
    ),
    _cost(
        "cost_usd",
        "Cost, $",
        REAL,
        "Its reader calls cost this many dollars at the job's prices, cached or not. It is null without prices.",
        digits=5,
        in_explain=True,
    ),
    _cost(
        "reader_calls",
        "Reader calls",
        COUNT,
        "The question needed this many calls of the reader, cached or not.",
        digits=1,
        in_explain=True,
    ),
    _cost("total_prompt_tokens", "All prompt tokens", COUNT, "The prompts of all those calls have this many tokens."),
    _cost(
        "total_answer_tokens", "All answer tokens", COUNT, "Their replies have this many tokens, reasoning included."
    ),
    _cost(
        "latency_ms",
        "Latency (ms)",
        REAL,
        "The question costs this much when nothing is cached or shared. On a CPU it is processor time, summed over "
        "cores, and on a GPU or server it is waiting time. A batch's time is shared out by input size. Indexing and "
        "the judge are left out.",
    ),
    _amount(
        "choosing_ms",
        REAL,
        "This part of `latency_ms` is spent on choosing the context. It is null for a method.",
        higher_is_better=False,
    ),
)

# These are metrics of `queries` too, but are not stored: each is 1 for a row with that `status`, and otherwise 0.
STATUS_SHARES = (
    Column(
        "abstained", REAL, "The system refused the question.", title="Abstained", scale=PERCENT, terminal_title="Abst."
    ),
    Column(
        "failed", REAL, "A model could not serve the question.", title="Failed", scale=PERCENT, higher_is_better=False
    ),
)

CANDIDATES = (
    *ROW_KEY,
    _PASSAGE_ID,
    Column("rank", COUNT, "This is its place in the order of `ranked_ids`, from 1."),
    Column("position", COUNT, "This is its place in the context, from 1. It is null outside the context."),
    Column("is_gold", FLAG, "The passage is gold.", title="gold"),
    Column("dropped_by", TEXT, "This stage dropped it, as in `gold_dropped_by`. It is null in the context."),
    Column("retrieval", SCORE, "The retriever gave it this score."),
    Column("cos_sem", SCORE, "This is the cosine of its semantic vector with the question's.", title="cosine"),
    Column("cos_syn", SCORE, "This is the cosine of its syntactic vector with the question's."),
    Column("cos_cau", SCORE, "This is the cosine of its causal vector with the question's."),
    Column("tve", SCORE, "TVE gave it this score."),
    Column("radius", SCORE, "It lies this far from the centroid of the candidates."),
    Column("spiral", SCORE, "VRC gave it this score.", in_explain=True),
    Column("z", SCORE, "Its `cos_sem` is this many standard deviations over the noise floor's mean.", in_explain=True),
    Column("drift", SCORE, "Its causal vector lies this far from the question's."),
    Column("sds", SCORE, "SDC gave it this score.", in_explain=True),
    Column("purged_at_esr", SCORE, "The context had this ESR when CPG dropped the passage."),
    Column("phi", SCORE, "RFG gave it this score, Φ.", title="Φ"),
    Column("depth", SCORE, "CCB puts it this many steps from the question.", in_explain=True),
    Column("freshness", SCORE, "With `staleness`, its SDS was multiplied by this factor."),
)

TRACES = (
    *ROW_KEY,
    Column("step", COUNT, "This is its place among the question's searches and reader calls, from 1."),
    Column("kind", TEXT, "It is a `search`, a `read`, or the `answer` of one sample or dialogue."),
    Column("branch", TEXT, "This says which sample, or item of `query.map`, made it: `2`, or `2.0` within that."),
    Column("query", TEXT, "A search looked for this text."),
    Column("prompt", TEXT, "The reader was sent this. Where there are several messages, each follows its role."),
    Column("messages", TEXT, "This is the same as JSON. For an `answer`, it is the whole dialogue."),
    Column("tools", TEXT, "The reader was offered these tools, as JSON."),
    Column("tool_calls", TEXT, "Its reply made these calls, as JSON."),
    Column("em", REAL, "This is the exact match of an `answer`."),
    Column("f1", REAL, "This is its F1."),
    Column("passage_ids", TEXTS, "A search found these passages, or a prompt held them."),
    Column("reply", TEXT, "This is the reader's reply, without its reasoning, or the answer."),
    Column("reasoning", TEXT, "A reasoning model wrote this before its reply."),
    Column("truncated", FLAG, "The reply was cut off at its budget of new tokens."),
    Column("prompt_tokens", COUNT, "The prompt has this many tokens."),
    Column("answer_tokens", COUNT, "The reply has this many tokens, reasoning included."),
)

PASSAGES = (
    _PASSAGE_ID,
    Column("title", TEXT, "This is the passage's title."),
    Column("text", TEXT, "This is the passage's text."),
    Column("source_id", TEXT, "This is the corpus's own id for it, if it has one. The chunks of a row share it."),
    Column("source_dataset", TEXT, "The `source_id` is from the corpus of this data set."),
)

# The parameters follow these, a column each under its dotted name.
CONFIGS = (
    _CONFIG_ID,
    _SYSTEM,
    Column("label", TEXT, "This name is unique in the run, such as `paper sigma.n=3` or `paper −SDC`."),
    Column("ablation", TEXT, "It is a step of a `cumulative`, a `leave_one_out` or a `named` ablation."),
    Column(
        "ablation_step",
        TEXT,
        "The step is `baseline`, `+TVE` and so on, or `full`, `−TVE` and so on, or a variant's name.",
    ),
    Column("swept", TEXTS, "A sweep set these parameters."),
    Column("baseline_id", TEXT, "Paired tests compare it with this configuration."),
    Column("prompted", FLAG, "It is a prompted version of a method whose paper trains a model."),
    Column("swept_defaults", TEXTS, "Without the sweep, the parameters in `swept` would have these values."),
)

NOISE = (
    _DATASET,
    _CONFIG_ID,
    Column("mean", REAL, "This is the mean cosine of unrelated passages under the configuration's encoder."),
    Column("std", REAL, "This is the standard deviation of those cosines."),
    Column(
        "ks_distance", REAL, "This is their Kolmogorov-Smirnov distance from a Gaussian of that mean and deviation."
    ),
    Column("cosines", pa.list_(SCORE), "These are the cosines. Only the first row with this floor has them."),
)

# It covers every passage that the question may see, not only its pool, so its curves have no cap on the context.
EXCEEDANCE = (
    *ROW_KEY,
    Column(
        "counts",
        pa.list_(COUNT),
        "This many passages of the whole corpus, gold included, are at or over z = −4, −3.9 and so on. Trailing zeros "
        "are cut.",
    ),
    Column("gold_z", pa.list_(REAL), "The gold passages among them have these values of z."),
)

SUMMARY = (
    _DATASET,
    _SYSTEM,
    _CONFIG_ID,
    _VARIANT,
    Column("metric", TEXT, "This names a numeric column of `queries`, or the share `abstained` or `failed`."),
    Column("value", REAL, "This is the metric's mean or median."),
    Column("ci_low", REAL, "The 95% interval starts here."),
    Column("ci_high", REAL, "The 95% interval ends here."),
    Column("n", COUNT, "This many questions have a value."),
)

TABLES = {
    "queries": QUERIES,
    "candidates": CANDIDATES,
    "traces": TRACES,
    "passages": PASSAGES,
    "configs": CONFIGS,
    "noise": NOISE,
    "exceedance": EXCEEDANCE,
    "summary": SUMMARY,
}


def declared(table: str) -> dict[str, Column]:
    return {column.name: column for column in TABLES[table]}


def declared_metrics() -> dict[str, Column]:
    """The columns of `queries` that are summarised, and the shares of its statuses."""
    return {column.name: column for column in (*TABLES["queries"], *STATUS_SHARES) if column.is_metric}


def user_metric(name: str) -> Column:
    """Stands in for the declaration that a user's own metric lacks."""
    return Column(name, REAL, "A user's plug-in computes it.", digits=3)


def of_topic(topic: Topic, first: Sequence[str] = ()) -> list[str]:
    """The metrics of one of the report's tables: those named `first`, then the topic's others as they are declared."""
    return _leading_with(first, (name for name, column in declared_metrics().items() if column.topic is topic))


def of_terminal(first: Sequence[str] = ()) -> list[str]:
    """The metrics of the summary that ends a run, in the same order."""
    return _leading_with(first, (name for name, column in declared_metrics().items() if column.terminal_title))


def _leading_with(first: Sequence[str], names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*first, *names]))
