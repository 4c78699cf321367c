"""A plan and its size, in words."""

from sigmavortex.indexing.building import parts_for
from sigmavortex.indexing.estimate import estimate
from sigmavortex.jobs.plan import Plan

_MOST_LABELS = 40
# A stored passage's id, document key and offsets.
_BYTES_BESIDE_TEXT = 40


def index_sizes(plan: Plan) -> list[str]:
    """A line for each data set. It streams through the corpus."""
    parts, options, lines = parts_for(config.settings for config in plan.configs), plan.job.index, []
    for dataset in plan.datasets:
        passages = text_bytes = 0
        for passage in dataset.passages():
            passages += 1
            text_bytes += len(passage.content.encode()) + _BYTES_BESIDE_TEXT
        shard_size = -(-passages // options.shards) if options.shards else options.shard_size
        lines.append(f"{dataset.name}: {estimate(parts, passages, text_bytes, shard_size)}.")
    return lines


def describe(plan: Plan) -> str:
    lines = ["Data sets"]
    for dataset in plan.datasets:
        counts = ", ".join(f"{len(own):,} {variant}" for variant, own in plan.questions[dataset.name].items())
        lines.append(f"  {dataset.name}: {counts} questions")
    lines += ["Indices", *(f"  {line}" for line in index_sizes(plan))]
    lines += ["Models", *(f"  {model.label}" for model in plan.models), f"Configurations: {len(plan.configs):,}"]
    lines += [f"  {config.label}" for config in plan.configs[:_MOST_LABELS]]
    if len(plan.configs) > _MOST_LABELS:
        lines.append(f"  and {len(plan.configs) - _MOST_LABELS:,} more")
    lines.append(f"Rows: {plan.rows:,}, in {sum(1 for _ in plan.pieces()):,} tasks")
    if reading := sum(config.settings.reader is not None for config in plan.configs):
        lines.append(
            f"Rows with a reader: {plan.rows * reading // len(plan.configs):,}. Identical prompts are read once."
        )
    return "\n".join(lines + plan.notes)
