"""The tables of a run folder. What was not computed is null, never 0."""

import pyarrow as pa

FORMAT_VERSION = 1
_VERSIONED = {"sigmavortex.format_version": str(FORMAT_VERSION)}

# `unanswerable` holds the questions that a data set marks so itself.
VARIANTS = ("original", "gold_removed", "foreign", "unanswerable")
STATUSES = ("answered", "abstained", "selected", "failed")
STAGES = ("tve", "vrc", "sigma", "sdc", "cpg", "rfg", "ccb", "fv")
# Where a passage can be lost, in order. `search`: never in the pool. `grade`: a baseline's own filter.
# `budget`: it did not fit the reader's prompt.
DROPPED_BY = ("search", "vrc", "sigma", "sdc", "cpg", "grade", "rfg", "ccb", "budget", "fv")
RANKED_LENGTH = 20
# Entry i of `exceedance.counts` is for z >= Z_START + i * Z_STEP.
Z_START, Z_STEP = -4.0, 0.1

_TEXT, _REAL, _COUNT = pa.string(), pa.float64(), pa.int32()
_TEXTS = pa.list_(_TEXT)
_ROW_KEY = {"dataset": _TEXT, "system": _TEXT, "config_id": _TEXT, "variant": _TEXT, "query_id": _TEXT}

QUERIES = pa.schema(
    _ROW_KEY
    | {
        "question": _TEXT,
        "question_type": _TEXT,
        "hops": _COUNT,
        "status": _TEXT,
        "error": _TEXT,
        "gold_answers": _TEXTS,
        "gold_match": _TEXT,  # `passage`, or `document`: then gold_ids holds titles
        "gold_ids": _TEXTS,
        "gold_dropped_by": _TEXTS,  # for each of gold_ids, one of DROPPED_BY, or `kept`
        "ranked_ids": _TEXTS,
        "context_ids": _TEXTS,
        "overflow_ids": _TEXTS,  # chosen, but over the reader's token budget
        "context_size": _COUNT,
        "context_gold": _COUNT,  # passages of the context that are gold
        "context_cut": pa.bool_(),  # a single passage over the budget was cut
        "sigma": _REAL,
        "p_value": _REAL,
        "sds": _REAL,
        "sdc_fallback": pa.bool_(),
        "esr": _REAL,
        "purge_rounds": _COUNT,
        "delta_r": _REAL,
        "rouge_l": _REAL,
        "nli": _REAL,
        "attempts": _COUNT,
        "faithfulness": _REAL,  # the judge's entailment probability for the final answer
        "first_faithfulness": _REAL,  # the same for the first attempt
        "support": pa.list_(pa.struct({"sentence": _TEXT, "passage_id": _TEXT, "delta_r": _REAL})),
        "citations": pa.list_(pa.struct({"sentence": _TEXT, "number": _COUNT, "passage_id": _TEXT})),
        "citations_valid": _REAL,  # the share of them that name a passage of the context
        "confidence": _REAL,
        "answer": _TEXT,
        "answer_logprob": _REAL,
        "em": _REAL,
        "f1": _REAL,
        "recall_at_2": _REAL,
        "recall_at_5": _REAL,
        "recall_at_10": _REAL,
        "precision_at_5": _REAL,
        "ndcg_at_10": _REAL,
        "mrr": _REAL,
        "context_precision": _REAL,
        "context_recall": _REAL,
        "answer_in_context": _REAL,
        "prompt_tokens": _COUNT,
        "answer_tokens": _COUNT,
        "latency_ms": _REAL,  # what its calls cost when they were first made, never a cache hit's time
        "choosing_ms": _REAL,  # the part of it before the reader is asked for the answer
    },
    _VERSIONED,
)

CANDIDATE_SCORES = (
    *("retrieval", "cos_sem", "cos_syn", "cos_cau", "tve", "radius", "spiral"),
    *("z", "drift", "sds", "purged_at_esr", "phi", "depth", "freshness"),
)
CANDIDATES = pa.schema(
    _ROW_KEY
    | {
        "passage_id": _TEXT,
        "rank": _COUNT,  # from 1, in the order of ranked_ids
        "position": _COUNT,  # from 1 in the context; null outside it
        "is_gold": pa.bool_(),
        "dropped_by": _TEXT,  # null in the context
    }
    | dict.fromkeys(CANDIDATE_SCORES, pa.float32()),
    _VERSIONED,
)

PASSAGES = pa.schema({"passage_id": _TEXT, "title": _TEXT, "text": _TEXT}, _VERSIONED)

# The parameters follow these, a column each under its dotted name.
CONFIGS = pa.schema(
    {
        "config_id": _TEXT,
        "system": _TEXT,
        "label": _TEXT,  # unique in the run, such as `paper sigma.n=3` or `paper −SDC`
        "ablation": _TEXT,  # `cumulative` or `leave_one_out`
        "ablation_step": _TEXT,  # `baseline`, `+TVE`, ... or `full`, `−TVE`, ...
        "swept": _TEXTS,  # the parameters that a sweep set
        "baseline_id": _TEXT,  # the configuration that paired tests compare it with
        "prompted": pa.bool_(),  # a prompted version of a method whose paper trains a model
    },
    _VERSIONED,
)

# The noise floor of a corpus under the configuration's encoder.
NOISE = pa.schema(
    {
        "dataset": _TEXT,
        "config_id": _TEXT,
        "mean": _REAL,
        "std": _REAL,
        "ks_distance": _REAL,  # Kolmogorov-Smirnov, from the Gaussian of that mean and deviation
        "cosines": pa.list_(pa.float32()),  # only in the first row that has this floor
    },
    _VERSIONED,
)

# Every passage that the question may see, not only its pool: σ curves with no cap on the window.
EXCEEDANCE = pa.schema(
    _ROW_KEY
    | {
        "counts": pa.list_(_COUNT),  # passages at or over each z of the grid, gold included; trailing zeros cut
        "gold_z": pa.list_(_REAL),  # the gold passages among them
    },
    _VERSIONED,
)

SUMMARY = pa.schema(
    {
        "dataset": _TEXT,
        "system": _TEXT,
        "config_id": _TEXT,
        "variant": _TEXT,
        "metric": _TEXT,
        "value": _REAL,
        "ci_low": _REAL,
        "ci_high": _REAL,
        "n": _COUNT,
    },
    _VERSIONED,
)
