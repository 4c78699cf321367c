"""A plan and its size, in words."""

from sigmavortex.jobs.plan import Plan

_MOST_LABELS = 40


def describe(plan: Plan) -> str:
    lines = ["Data sets"]
    for dataset in plan.datasets:
        counts = ", ".join(f"{len(own):,} {variant}" for variant, own in plan.questions[dataset.name].items())
        lines.append(f"  {dataset.name}: {counts} questions; {sum(1 for _ in dataset.passages()):,} passages")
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
