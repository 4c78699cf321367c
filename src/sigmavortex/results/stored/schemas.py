"""The Arrow schemas of a run's tables, which follow from `columns.py`. What was not computed is null, never 0."""

import pyarrow as pa

from sigmavortex.results.stored import columns

FORMAT_VERSION = 3

# `unanswerable` holds the questions that the data set itself marks as such.
VARIANTS = ("original", "gold_removed", "foreign", "unanswerable")
STAGES = ("tve", "vrc", "sigma", "sdc", "cpg", "rfg", "ccb", "fv")
# Where a passage can be lost, in order.
DROPPED_BY = ("search", "vrc", "sigma", "sdc", "cpg", "grade", "rfg", "ccb", "budget", "fv", "answer_check")
RANKED_LENGTH = 20
# Entry i of `exceedance.counts` is for z >= Z_START + i * Z_STEP.
Z_START, Z_STEP = -4.0, 0.1


def of_table(table: str) -> pa.Schema:
    fields = {column.name: column.type for column in columns.TABLES[table]}
    return pa.schema(fields, {"sigmavortex.format_version": str(FORMAT_VERSION)})


QUERIES = of_table("queries")
CANDIDATES = of_table("candidates")
TRACES = of_table("traces")
PASSAGES = of_table("passages")
CONFIGS = of_table("configs")
NOISE = of_table("noise")
EXCEEDANCE = of_table("exceedance")
SUMMARY = of_table("summary")
