"""Run folders of seeded random rows, for tests and benchmarks of what reads them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from sigmavortex.results.stored import schemas
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.storage import Location


def config(system, label=None, skill=0.5, **columns):
    """`skill` is the chance of a right answer, and of keeping each gold passage."""
    gated = system in ("paper", "sigma_rag", "calibrated")
    return {
        "config_id": label or system,
        "system": system,
        "label": label or system,
        "swept": [],
        "baseline_id": None if system == "naive" else "naive",
        "prompted": system in ("crag", "self_rag"),
        "profile": "calibrated" if system == "calibrated" else "paper",
        "retriever": system if system in ("oracle", "bm25") else "dense",
        "sdc.enabled": system in ("paper", "calibrated"),
        "sigma.enabled": gated,
        "sigma.n": 2.0,
        "encoder.name": "an-encoder",
        "reader.name": "a-reader",
        "skill": skill,
    } | columns


def as_table(rows, schema):
    """Columns that the rows lack are null; those that the schema lacks follow."""
    frame = pd.DataFrame(rows)
    known = [
        pa.array(frame[field.name], field.type, from_pandas=True)
        if field.name in frame
        else pa.nulls(len(frame), field.type)
        for field in schema
    ]
    table = pa.table(known, schema=schema)
    for name in frame.columns.difference(schema.names, sort=False):
        table = table.append_column(name, pa.array(frame[name], from_pandas=True))
    return table


def write_run(folder, configs, queries, info=None, **tables):
    """A run of the given rows. `queries` is a list of parts."""
    place = Location.of(folder)
    (place / "configs" / "0.parquet").write_table(as_table(configs, schemas.CONFIGS))
    datasets = {}
    for number, part in enumerate(queries):
        frame = pd.DataFrame(part)
        frame = pd.DataFrame({"dataset": "hotpotqa", "variant": "original", "status": "answered"} | dict(frame))
        frame["system"] = frame["config_id"].map({each["config_id"]: each["system"] for each in configs})
        datasets |= {name: {"fingerprint": name, "scorer": name} for name in frame["dataset"].unique()}
        (place / "queries" / f"{number:05}.parquet").write_table(as_table(frame, schemas.QUERIES))
    for name, rows in tables.items():
        (place / name / "0.parquet").write_table(as_table(rows, getattr(schemas, name.upper())))
    record = {"format_version": 1, "name": place.name, "status": "finished", "datasets": datasets}
    (place / "run.json").write_json(record | (info or {}))
    return RunFolder(place)


def random_rows(own, dataset, variant, questions, random):
    original = variant == "original"
    sigma = random.normal(4 if original else 1, 1.2, questions)
    passed = (sigma >= own["sigma.n"]) | (not own["sigma.enabled"])
    kept = (random.random((questions, 2)) < own["skill"]) & passed[:, None] & original
    right = (random.random(questions) < own["skill"]) & passed & original
    gold = [[f"g{number}", f"h{number // 2}"] for number in range(questions)]
    noise = random.integers(0, 3, questions)
    context = [
        [*np.compress(mask, ids), *(f"n{each}" for each in range(start, start + 3))] if ok else []
        for ids, mask, start, ok in zip(gold, kept, noise, passed, strict=True)
    ]
    found = kept.mean(axis=1) if original else np.nan
    return pd.DataFrame(
        {
            "dataset": dataset,
            "config_id": own["config_id"],
            "variant": variant,
            "query_id": [f"q{number}" for number in range(questions)],
            "question": [f"Question number {number}?" for number in range(questions)],
            "question_type": np.resize(["bridge", "comparison"], questions),
            "hops": np.resize([2, 2, 3], questions),
            "status": np.where(passed, "answered", "abstained"),
            "gold_match": "passage",
            "gold_ids": gold if variant != "foreign" else [[]] * questions,
            "gold_dropped_by": np.where(kept, "kept", random.choice(["search", "sdc", "rfg"], kept.shape)).tolist(),
            "ranked_ids": context,
            "context_ids": context,
            "context_size": list(map(len, context)),
            "context_gold": kept.sum(axis=1),
            "sigma": sigma,
            "esr": random.lognormal(1, 1, questions),
            "confidence": np.where(passed, (0.3 * right + random.random(questions)) / 1.3, np.nan),
            "answer": np.where(passed, "an answer", None),
            "latency_ms": random.gamma(9, 50, questions),
        }
        | dict.fromkeys(["em", "f1"], right.astype(float))
        | dict.fromkeys(["faithfulness", "first_faithfulness", "sds", "delta_r"], random.random(questions))
        | dict.fromkeys(["recall_at_2", "recall_at_5", "recall_at_10", "ndcg_at_10", "mrr", "context_recall"], found)
        | {"context_precision": found * 0.4, "precision_at_5": found * 0.4}
    )


def random_run(folder, configs, datasets=("hotpotqa",), variants=("original",), questions=40, seed=0, **more):
    random = np.random.default_rng(seed)
    parts = (
        random_rows(own, dataset, variant, questions, random)
        for dataset in datasets
        for variant in variants
        for own in configs
    )
    return write_run(folder, configs, parts, **more)


def sweep(system, parameter, values, **columns):
    return [
        config(system, f"{system} {parameter}={value}", 0.8 - 0.6 * place / len(values), swept=[parameter], **columns)
        | {parameter: value}
        for place, value in enumerate(values)
    ]


def ablation(system, kind, steps):
    return [
        config(system, f"{system} {step}", 0.7 - 0.05 * place, ablation=kind, ablation_step=step)
        for place, step in enumerate(steps)
    ]


def gate_tables(config_id, datasets, variants, questions=40, passages=500):
    """Exceedance and noise rows for Gaussian noise, with gold passages near 4σ."""
    random = np.random.default_rng(0)
    grid = schemas.Z_START + schemas.Z_STEP * np.arange(160)
    exceedance = []
    for dataset in datasets:
        for variant in variants:
            for number in range(questions):
                gold = random.normal(4, 1.5, 2 * (variant == "original"))
                counts = (np.append(random.normal(size=passages), gold)[:, None] >= grid).sum(axis=0)
                key = {"dataset": dataset, "config_id": config_id, "variant": variant, "query_id": f"q{number}"}
                exceedance.append(key | {"counts": np.trim_zeros(counts, "b").tolist(), "gold_z": gold.tolist()})
    floor = {"config_id": config_id, "mean": 0.1, "std": 0.08, "ks_distance": 0.01}
    noise = [floor | {"dataset": name, "cosines": random.normal(0.1, 0.08, 2000).tolist()} for name in datasets]
    return {"exceedance": exceedance, "noise": noise}


def full_run(folder, datasets=("hotpotqa", "nq"), questions=40, **more):
    """A run with something for every table and figure."""
    configs = [
        *(config(*each) for each in [("naive",), ("oracle", None, 0.95), ("bm25", None, 0.4), ("crag", None, 0.8)]),
        *(config(*each) for each in [("paper", None, 0.2), ("calibrated", None, 0.9), ("sigma_rag",)]),
        *sweep("sigma_rag", "sigma.n", [0.0, 2.0, 4.0, 6.0]),
        *sweep("paper", "sdc.delta", [0.2, 0.5, 0.72]),
        *sweep("paper", "cpg.theta", [1.0, 3.5]),
        *sweep("paper", "domain", ["general", "legal"]),
        *ablation("paper", "cumulative", ["baseline", "+TVE", "+σ", "+FV"]),
        *ablation("calibrated", "leave_one_out", ["full", "−TVE", "−σ"]),
    ]
    variants = ("original", "gold_removed", "foreign")
    tables = gate_tables("sigma_rag", datasets, variants, questions)
    return random_run(folder, configs, datasets, variants, questions, **tables, **more)
